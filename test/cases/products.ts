/** Products with block scales, with a sparse factor, and over a batch axis. */
import {
  bf16,
  type DType,
  f4e2m1,
  f8e4m3,
  f8e5m2,
  f8e8m0,
  f16,
  f32,
  i8,
  i32,
  kernel,
  T,
  type Traced,
  u16,
  type View,
} from "tilewright";
import { assertValues, type Case, clusterOf, sumOver, tensorOf } from "./case.ts";

/** The OCP's Microscaling Formats, "FP4": every value of e2m1, each of which the wider types hold too. */
const codes = [0, 0.5, 1, 1.5, 2, 3, 4, 6].flatMap((size) => [size, -size]);
const code = (i: number, k: number): number => codes[(5 * i + k * k + (k >> 3)) % 16];

interface Side {
  readonly dtype: DType;
  readonly scales?: DType;
}

interface Tiling {
  readonly tile?: readonly [bm: number, bn: number, bk: number];
  readonly warps?: number;
  readonly cluster?: 1 | 2;
  /** Whether the factors come from tensors to registers, and not to shared memory. */
  readonly inRegisters?: boolean;
  /** Set to make some scales of f8e4m3 negative, and to say whether the product is to ignore that. */
  readonly unsignedScales?: boolean;
}

const scaledProduct = (name: string, left: Side, right: Side, group: number, tiling: Tiling = {}): Case => ({
  name: `a product of ${name}`,
  run(device) {
    const { tile: [bm, bn, bk] = [32, 64, 64], warps, cluster = 1, inRegisters, unsignedScales } = tiling;
    const [M, N, K] = [bm - 12, bn + 6, 2 * bk + 32];
    const sign = (i: number, g: number): number => (unsignedScales !== undefined && (i + g) % 3 === 0 ? -1 : 1);
    const stored = ({ scales }: Side, i: number, g: number): number =>
      !scales ? 1 : scales === f8e8m0 ? 2 ** (((i + 3 * g) % 5) - 2) : sign(i, g) * (0.875 + ((i + g) % 5) / 8);
    const scale = (side: Side, i: number, g: number): number =>
      unsignedScales ? Math.abs(stored(side, i, g)) : stored(side, i, g);
    const onChip = (view: View): Traced => (inRegisters ? view.bitcast(view.dtype) : T.shared(view));
    const parameters = {
      ...{ a: T.input(left.dtype, [M, K]), aScales: T.input(left.scales ?? f16, [M, K / group]) },
      ...{
        b: T.input(right.dtype, [N, K]),
        bScales: T.input(right.scales ?? f16, [N, K / group]),
        c: T.output(f32, [M, N]),
      },
    };
    const multiply = kernel("scaled", parameters, ({ a, aScales, b, bScales, c }) => {
      for (const [n] of T.grid([2], { warps, cluster: clusterOf(cluster, T.target) })) {
        const sum = T.fragment(f32, [bm, bn], 1);
        for (const k of T.pipelined(Math.ceil(K / bk))) {
          const scales = {
            aScales: left.scales && onChip(aScales.tile([0, k], [bm, bk / group])),
            bScales: right.scales && onChip(bScales.tile([n, k], [bn, bk / group])).transposed,
          };
          sum.set(
            T.scaledGemm(onChip(a.tile([0, k], [bm, bk])), onChip(b.tile([n, k], [bn, bk])).transposed, {
              ...scales,
              unsignedScales,
              add: sum,
            }),
          );
        }
        T.copy(sum, c.tile([0, n], [bm, bn]));
      }
    });
    const scalesOf = (side: Side, rows: number) =>
      tensorOf(side.scales ?? f16, [rows, K / group], (i, g) => stored(side, i, g), device);
    const { c } = multiply({
      ...{ a: tensorOf(left.dtype, [M, K], (i, k) => code(i + 1, 3 * k), device), aScales: scalesOf(left, M) },
      ...{ b: tensorOf(right.dtype, [N, K], code, device), bScales: scalesOf(right, N) },
    });
    const scaled = (side: Side, lines: number, codeOf: typeof code): number[][] =>
      Array.from({ length: lines }, (_, i) =>
        Array.from({ length: K }, (_, k) => codeOf(i, k) * scale(side, i, Math.floor(k / group))),
      );
    const [rows, columns] = [scaled(left, M, (i, k) => code(i + 1, 3 * k)), scaled(right, N, code)];
    assertValues(c, (i, j) => 1 + sumOver(K, (k) => rows[i][k] * columns[j][k]));
  },
});

const pairs = [
  [0, 1],
  [0, 2],
  [0, 3],
  [1, 2],
  [1, 3],
  [2, 3],
];
const pairOf = (i: number, four: number): number[] =>
  pairs[(i + 5 * (i >> 3) + four * four + (four >> 1) * (i % 5)) % 6];
const small = (i: number, k: number): number => ((3 * i + k * k + (k >> 2)) % 7) - 3;

interface SparseWay {
  readonly warps: number;
  readonly inRegisters?: boolean;
  /** Whether the right factor's neighbours lie along N. */
  readonly isRowMajor?: boolean;
  readonly cluster?: 1 | 2;
}

/** The tiles reach past the factors' edges. */
const sparseProduct = (dtype: DType, [bm, bn, bk]: readonly number[], way: SparseWay): Case => ({
  name: `a sparse product of ${dtype.name} in tiles of ${bm}×${bn}×${bk}, with ${JSON.stringify(way)}`,
  run(device) {
    const { warps, inRegisters, isRowMajor, cluster = 1 } = way;
    const [M, N, K] = [bm - 3, bn - 8, 2 * bk + 32];
    const parameters = {
      ...{ values: T.input(dtype, [M, K / 2]), positions: T.input(u16, [M, K / 16]) },
      ...{ b: T.input(dtype, isRowMajor ? [K, N] : [N, K]), c: T.output(f32, [M, N]) },
    };
    const multiply = kernel("sparse", parameters, ({ values, positions, b, c }) => {
      for (const _ of T.grid([1], { warps, cluster: clusterOf(cluster, T.target) })) {
        const sum = T.fragment(dtype === i8 ? i32 : f32, [bm, bn], 1);
        for (const k of T.pipelined(Math.ceil(K / bk))) {
          const kept = T.shared(values.tile([0, k], [bm, bk / 2]));
          const a = T.sparse(inRegisters ? kept.neg() : kept, positions.tile([0, k], [bm, bk / 16]));
          sum.set(T.gemm(a, (isRowMajor ? b : b.transposed).tile([k, 0], [bk, bn]), { add: sum }));
        }
        T.copy(sum, c.tile([0, 0], [bm, bn]));
      }
    });
    const nibble = ([first, second]: number[]): number => first + 4 * second;
    const { c } = multiply({
      values: tensorOf(dtype, [M, K / 2], (i, at) => (inRegisters ? -small(i, at) : small(i, at)), device),
      positions: tensorOf(
        u16,
        [M, K / 16],
        (i, w) => sumOver(4, (at) => nibble(pairOf(i, 4 * w + at)) * 16 ** at),
        device,
      ),
      b: isRowMajor
        ? tensorOf(dtype, [K, N], (k, j) => small(k, j), device)
        : tensorOf(dtype, [N, K], (j, k) => small(k, j), device),
    });
    const column = (i: number, at: number): number => 4 * (at >> 1) + pairOf(i, at >> 1)[at & 1];
    assertValues(c, (i, j) => 1 + sumOver(K / 2, (at) => small(i, at) * small(column(i, at), j)));
  },
});

const [mxfp4, mxfp8, nvfp4] = [
  { dtype: f4e2m1, scales: f8e8m0 },
  { dtype: f8e4m3, scales: f8e8m0 },
  { dtype: f4e2m1, scales: f8e4m3 },
];

const wideMxfp8 = { dtype: f8e5m2, scales: f8e8m0 };

/** Tensor cores that have instructions for block scales take these as they are. */
export const scaledFactorCases: readonly Case[] = [
  scaledProduct("MXFP8 by MXFP4, in tall tiles", wideMxfp8, mxfp4, 32, { tile: [128, 32, 32] }),
  scaledProduct("MXFP4 by MXFP4, in a cluster", mxfp4, mxfp4, 32, { tile: [128, 64, 128], cluster: 2 }),
  scaledProduct("NVFP4 by NVFP4, whose signs it ignores", nvfp4, nvfp4, 16, {
    ...{ tile: [128, 64, 128], warps: 8 },
    ...{ inRegisters: true, unsignedScales: true },
  }),
];

export const signedScalesCase: Case = scaledProduct("e2m1 with negative scales", nvfp4, nvfp4, 16, {
  unsignedScales: false,
});

export const productCases: readonly Case[] = [
  scaledProduct("bf16 by MXFP4", { dtype: bf16 }, mxfp4, 32),
  scaledProduct("MXFP8 by MXFP4", mxfp8, mxfp4, 32),
  scaledProduct("NVFP4 by f16", nvfp4, { dtype: f16 }, 16),
  ...scaledFactorCases,
  signedScalesCase,
  sparseProduct(f16, [128, 32, 64], { warps: 4, cluster: 2 }),
  sparseProduct(bf16, [64, 48, 32], { warps: 4, inRegisters: true, isRowMajor: true }),
  sparseProduct(i8, [64, 32, 128], { warps: 4 }),
  sparseProduct(f8e4m3, [64, 16, 64], { warps: 4 }),
  sparseProduct(f16, [16, 24, 48], { warps: 1 }),
  {
    name: "the least scale and the greatest count, and one that is NaN spoils its column",
    run(device) {
      const parameters = {
        a: T.input(bf16, [16, 32]),
        b: T.input(f4e2m1, [16, 32]),
        scales: T.input(f8e8m0, [1, 16]),
        c: T.output(f32, [16, 16]),
      };
      const multiply = kernel("extremes", parameters, ({ a, b, scales, c }) => {
        for (const _ of T.grid([1], { warps: 1 })) c.set(T.scaledGemm(a, b.transposed, { bScales: scales }));
      });
      const [scale, value] = [(j: number) => [2 ** -127, 2 ** 127, NaN][j] ?? 1, (j: number) => (j === 0 ? 4 : 0.5)];
      const { c } = multiply({
        ...{
          a: tensorOf(bf16, [16, 32], (i, k) => Number(i === k), device),
          b: tensorOf(f4e2m1, [16, 32], value, device),
        },
        scales: tensorOf(f8e8m0, [1, 16], (_, j) => scale(j), device),
      });
      assertValues(c, (_, j) => value(j) * scale(j));
    },
  },
  {
    name: "a batch of products is summed in a loop, with one factor that all share",
    run(device) {
      const parameters = { a: T.input(f16, [3, 64, 64]), b: T.input(f16, [3, 64, 16]), c: T.output(f32, [3, 64, 16]) };
      const multiply = kernel("batched", parameters, ({ a, b, c }) => {
        for (const _ of T.grid([1])) {
          const sum = T.fragment(T.gemm(a, b.at(0)));
          for (const k of T.pipelined(2))
            sum.set(
              T.gemm(T.shared(a.tile([0, 0, k], [3, 64, 32])), T.shared(b.tile([0, k, 0], [3, 32, 16])), { add: sum }),
            );
          c.set(sum);
        }
      });
      const [left, right] = [
        (n: number, i: number, k: number) => code(i + n, k),
        (n: number, k: number, j: number) => code(j, k + 7 * n),
      ];
      const { c } = multiply({
        a: tensorOf(f16, [3, 64, 64], left, device),
        b: tensorOf(f16, [3, 64, 16], right, device),
      });
      assertValues(c, (n, i, j) => sumOver(64, (k) => left(n, i, k) * (right(0, k, j) + right(n, k, j))) + 0);
    },
  },
];
