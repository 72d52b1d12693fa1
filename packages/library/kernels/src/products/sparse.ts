/** Weights with 2:4 sparsity. Their positions are stored transposed, so that a tile of them has long rows. */
import {
  bf16,
  callerLocation,
  type DType,
  f8e4m3,
  f8e5m2,
  f16,
  f32,
  i8,
  i32,
  isFloat,
  onBehalfOf,
  u16,
} from "@core/ir";
import { type Device, type TargetInfo, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type HostArray, option, type Tile, type Traced, type View } from "@frontend/tracer";
import { fitted } from "../extents.ts";
import { clusterField, factory, tileFields } from "../factory.ts";
import { type Half, type HalfOptions, roundings } from "../halves.ts";
import { elementsOf, type Formula, scattered, sumOver, tabulate } from "../reference.ts";
import { eightBitInputs } from "./checks.ts";
import { type Byte, scalingFields } from "./eight-bit.ts";
import { accumulatorType } from "./sum.ts";
import type { Tiling } from "./tiling.ts";

type Sizes = Readonly<Record<"M" | "N" | "K", number>>;

/** One of the six ways to keep two of four. */
const nibbleOf = (n: number, four: number): number => [4, 8, 12, 9, 13, 14][Math.floor(6 * scattered(four, 7919 * n))];
const wordOf = (n: number, word: number): number => sumOver(4, (at) => nibbleOf(n, 4 * word + at) << (4 * at));
/** The column of a row's value with this number, by its nibble. */
const columnOf = (value: number, nibble: number): number => 4 * (value >> 1) + ((nibble >> (2 * (value & 1))) & 3);

type Stored = Readonly<Record<"a" | "values" | "positions", HostArray>>;

const positionsFor = ({ N, K }: Sizes, device: Device): Tensor<typeof u16> =>
  Tensor.from(u16, [K / 16, N], (at) => wordOf(at % N, Math.floor(at / N)), device);

function productOf({ a, values, positions }: Stored, { M, N, K }: Sizes, scale: Formula): { c: Float64Array } {
  const [left, value, word] = [a, values, positions].map(elementsOf);
  const column = (n: number, at: number): number => columnOf(at, word(at >> 3, n) >> (4 * ((at >> 1) & 3)));
  const sum = (m: number, n: number): number => sumOver(K / 2, (at) => left(m, column(n, at)) * value(n, at));
  return { c: tabulate([M, N], (m, n) => scale(m, n) * sum(m, n)) };
}

const productChecks = (dtype: Half) => ({
  examples: [
    { M: 130, N: 136, K: 272 },
    { M: 20, N: 72, K: 80 },
  ],
  flops: ({ M, N, K }: Sizes) => 2 * M * N * K,
  tolerance: roundings(2, dtype),
  inputs: (sizes: Sizes, device: Device) => ({ positions: positionsFor(sizes, device) }),
  reference: (inputs: Stored, sizes: Sizes) => productOf(inputs, sizes, () => 1),
});

const scaledChecks = <F extends Byte>(dtype: Half, factors: F, byRows: boolean) => ({
  ...productChecks(dtype),
  examples: [
    { M: 70, N: 136, K: 288 },
    { M: 20, N: 72, K: 80 },
  ],
  tolerance: roundings(2, dtype, 4),
  inputs(sizes: Sizes, device: Device) {
    const scaleShapes = byRows ? [[sizes.M], [sizes.N]] : [[1], [1]];
    const { b: _, ...others } = eightBitInputs(factors, sizes, scaleShapes, device);
    const values = eightBitInputs(factors, { ...sizes, K: sizes.K / 2 }, scaleShapes, device).b;
    return { ...others, values, positions: positionsFor(sizes, device) };
  },
  reference(inputs: Stored & Readonly<Record<"aScale" | "bScale", HostArray>>, sizes: Sizes) {
    const [aScale, bScale] = [inputs.aScale, inputs.bScale].map(elementsOf);
    return productOf(inputs, sizes, (m, n) => aScale(byRows ? m : 0) * bScale(byRows ? n : 0));
  },
});

type SparseTiling = Partial<Tiling> & { readonly cluster?: 1 | 2 | 4 };
type SparseOptions<D extends Half> = HalfOptions<D> & SparseTiling;

const fields = { ...tileFields, bk: option.count, cluster: clusterField };

const parametersOf = <F extends DType, D extends Half>(factors: F, dtype: D) => ({
  a: T.input(factors, ["M", "K"]),
  values: T.input(factors, ["N", "K/2"]),
  positions: T.input(u16, ["K/16", "N"]),
  c: T.output(dtype, ["M", "N"]),
});

/** A tensor core sums 8-bit floats in fewer bits than f32 has, so each step's product is added apart. */
const isSummedApart = (factors: DType): boolean => factors.bits === 8 && isFloat(factors);

/** Only a left factor can be sparse, so this computes cᵀ. `finish` is given each tile of that, and its place in the grid. */
function multiply(
  { a, values, positions, c }: Record<"a" | "values" | "positions" | "c", View>,
  { M, N, K }: Record<keyof Sizes, Tile>,
  tiling: SparseTiling,
  finish: (sum: Traced, m: Tile, n: Tile) => Traced = (sum) => sum,
): void {
  const { bm = 64, bn = 64, bk = 1024 / a.dtype.bits, cluster = 1, stages } = tiling;
  const { warps = fitted(bn / cluster / 16, 4, 8) } = tiling;
  T.require(bk % 16 === 0, "bk is a multiple of 16");
  for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps, cluster, persistent: true })) {
    const sum = T.fragment(accumulatorType(a.dtype), [bn, bm]).named("sum");
    for (const k of T.pipelined(K.ceilDiv(bk), { stages })) {
      const kept = T.shared(values.tile([n, k], [bn, bk / 2]));
      const words = T.shared(positions.tile([k, n], [bk / 16, bn]));
      const [weights, inputs] = [T.sparse(kept, words.transposed), T.shared(a.tile([m, k], [bm, bk])).transposed];
      sum.set(isSummedApart(a.dtype) ? T.gemm(weights, inputs).add(sum) : T.gemm(weights, inputs, { add: sum }));
    }
    T.copy(finish(sum, m, n), c.transposed.tile([n, m], [bn, bm]));
  }
}

function tilingFor({ M, N }: Omit<Sizes, "K">, target: TargetInfo, factors: DType): SparseTiling {
  const { hasAsyncTensorCores, hasMulticast, multiprocessors } = target;
  const tallest = (hasAsyncTensorCores ? 256 : 128) / (isSummedApart(factors) ? 2 : 1);
  const bm = fitted(M, 16, tallest);
  const bn = fitted((N * Math.ceil(M / bm)) / multiprocessors, 64, hasAsyncTensorCores ? 128 : 64);
  // The products are twice as fast as dense ones, and the dense factor is most of what they wait for. So pairs of blocks share it.
  return hasMulticast && bm === tallest && bn === 128 ? { bm, bn: 256, cluster: 2 } : { bm, bn };
}

const statedOr = (options: SparseTiling, chosen?: SparseTiling): SparseTiling =>
  options.bm || options.bn || options.cluster ? options : { ...chosen, ...options };

function makeProduct<D extends Half = typeof f16>({ dtype = f16 as D, ...stated }: SparseOptions<D> = {}) {
  return adaptive(
    ({ M, N }, target) => tilingFor({ M, N }, target, dtype),
    (chosen?: SparseTiling) =>
      kernel("sparse_matmul", parametersOf(dtype, dtype), (views, sizes) =>
        multiply(views, sizes, statedOr(stated, chosen)),
      ).withOptions({ earlyLaunch: true, ...productChecks(dtype) }),
  );
}

/** c = a · wᵀ, for weights w [N, K] as `compressSparse` stores them. */
export const sparseMatmul = factory("sparseMatmul", fields, makeProduct);

function makeScaledProduct<D extends Half = typeof f16, F extends Byte = typeof f8e4m3>(
  options: SparseOptions<D> & { readonly factors?: F; readonly scales?: "tensors" | "rows" } = {},
) {
  const { dtype = f16 as D, factors = f8e4m3 as F, scales, ...stated } = options;
  const byRows = scales === "rows";
  const parameters = {
    ...parametersOf(factors, dtype),
    aScale: T.input(f32, [byRows ? "M" : 1]),
    bScale: T.input(f32, [byRows ? "N" : 1]),
  };
  return adaptive(
    ({ M, N }, target) => tilingFor({ M, N }, target, factors),
    (chosen?: SparseTiling) =>
      kernel("scaled_sparse_matmul", parameters, ({ aScale, bScale, ...views }, sizes) =>
        multiply(views, sizes, statedOr(stated, chosen), (sum, m, n) =>
          byRows
            ? sum
                .to(f32)
                .mul(aScale.tile([m], [sum.shape[1]]))
                .mul(bScale.tile([n], [sum.shape[0]]).expand(1))
            : sum.to(f32).mul(aScale.at(0).mul(bScale.at(0))),
        ),
      ).withOptions({ earlyLaunch: true, ...scaledChecks(dtype, factors, byRows) }),
  );
}

/** The same for 8-bit factors, with scales as `scaledMatmul` takes them. */
export const scaledSparseMatmul = factory("scaledSparseMatmul", { ...fields, ...scalingFields }, makeScaledProduct);

const compressionChecks = <D extends DType>(dtype: D) => ({
  examples: [{ N: 21, K: 144 }],
  inputs({ N, K }: Omit<Sizes, "M">, device: Device) {
    const isKept = (n: number, k: number): boolean => [0, 1].some((at) => columnOf(at, nibbleOf(n, k >> 2)) === k % 4);
    // Some fours have fewer than two.
    const weights = tabulate([N, K], (n, k) => (isKept(n, k) ? Math.floor(7 * scattered(k, n)) - 3 : 0));
    return { weights: Tensor.from(dtype, [N, K], weights, device) };
  },
  reference({ weights }: { weights: HostArray }, { N, K }: Omit<Sizes, "M">) {
    const weight = elementsOf(weights);
    function placesOf(n: number, four: number): number[] {
      const [first = 2, second = 3] = [0, 1, 2, 3].filter((at) => weight(n, 4 * four + at) !== 0);
      return [Math.min(first, 2), second];
    }
    const nibble = ([first, second]: number[]): number => first + 4 * second;
    return {
      values: tabulate([N, K / 2], (n, at) => weight(n, 4 * (at >> 1) + placesOf(n, at >> 1)[at & 1])),
      positions: tabulate([K / 16, N], (word, n) => sumOver(4, (at) => nibble(placesOf(n, 4 * word + at)) << (4 * at))),
    };
  },
});

function makeCompression<D extends DType = typeof f16>({ dtype = f16 as D }: { readonly dtype?: D } = {}) {
  const parameters = {
    weights: T.input(dtype, ["N", "K"]),
    values: T.output(dtype, ["N", "K/2"]),
    positions: T.output(u16, ["K/16", "N"]),
  };
  const caller = callerLocation();
  return kernel("compress_sparse", parameters, ({ weights, values, positions }, { N, K }) => {
    const [rows, words] = [32, 8];
    for (const [k, n] of T.grid([K.ceilDiv(16 * words), N.ceilDiv(rows)])) {
      const fours = T.reshape(weights.tile([n, k], [rows, 16 * words]).to(f32), [rows, 4 * words, 4]);
      const [isUsed, place] = [fours.ne(0), T.iota([4]).to(i32)];
      const message = "the weights are not 2:4 sparse: of four neighbours, more than two are not zero";
      const isSparse = isUsed.to(i32).sum(2).le(2);
      onBehalfOf(caller, () => T.assert(isSparse, message));
      const first = isUsed.select(place, 2).min(2).minimum(2);
      const second = isUsed.and(place.gt(first)).select(place, 3).min(2);
      const [low, high] = [first, second].map((at) =>
        T.reshape(place.eq(at).select(fours, 0).sum(2), [rows, 4 * words]),
      );
      values.tile([n, k], [rows, 8 * words]).set(T.reshape(T.join(low, high), [rows, 8 * words]));
      const nibbles = T.reshape(first.add(second.mul(4)), [rows, words, 4]).shiftLeft(place.mul(4));
      positions.transposed.tile([n, k], [rows, words]).set(T.reshape(nibbles.sum(2), [rows, words]));
    }
  }).withOptions(compressionChecks(dtype));
}

const compressionFields = { dtype: option.oneOf([f16, bf16, i8, f8e4m3, f8e5m2], "f16, bf16, i8, f8e4m3 or f8e5m2") };

/** Stores weights as `T.sparse` takes them, with the positions transposed. Weights that are not 2:4 sparse are refused. */
export const compressSparse = factory("compressSparse", compressionFields, makeCompression);
