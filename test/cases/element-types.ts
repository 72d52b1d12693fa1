/** The 8-bit floats, and products of every type that has a tensor core of its own. Nearly all the sums here are exact. */
import {
  B,
  blockKernel,
  type Device,
  type DType,
  f8e4m3,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f16,
  f32,
  i8,
  i32,
  kernel,
  T,
  Tensor,
  u8,
} from "tilewright";
import { assertValues, type Case, reader, sumOver, tensorOf } from "./case.ts";

/** The value of a code, by the formulas of the OCP's "8-bit Floating Point Specification", and of ONNX for the FNUZ kinds. */
function meaning(dtype: DType, code: number): number {
  const isFnuz = dtype.name.endsWith("fnuz");
  const [fractionBits, bias] = dtype.name.startsWith("f8e4m3") ? [3, isFnuz ? 8 : 7] : [2, isFnuz ? 16 : 15];
  const [exponent, fraction] = [(code & 127) >> fractionBits, (code % 2 ** fractionBits) / 2 ** fractionBits];
  const sign = code & 128 ? -1 : 1;
  if (isFnuz ? code === 128 : dtype === f8e4m3 && (code & 127) === 127) return Number.NaN;
  if (exponent === 31 && !isFnuz) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  return sign * (exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias));
}

/** The finite values from zero up, whose positions are their codes. */
const ladderOf = (dtype: DType): number[] =>
  Array.from({ length: 128 }, (_, code) => meaning(dtype, code)).filter(Number.isFinite);

/** By search: the nearest finite value, or of two, the one with the even code. */
function nearest(dtype: DType, value: number): number {
  if (Number.isNaN(value) || (dtype === f8e5m2 && !Number.isFinite(value))) return value;
  const ladder = ladderOf(dtype);
  const magnitude = Math.min(Math.abs(value), Math.max(...ladder));
  const distances = ladder.map((rung) => Math.abs(rung - magnitude));
  const first = distances.indexOf(Math.min(...distances));
  return Math.sign(value) * ladder[first % 2 === 1 && distances[first + 1] === distances[first] ? first + 1 : first];
}

const float8Cases = (dtype: DType): Case[] => [
  {
    name: `every code of ${dtype.name} widens to its value, and survives a copy and a select`,
    run(device) {
      const parameters = {
        codes: T.input(u8, [256]),
        ...{ wide: T.output(f32, [256]), half: T.output(f16, [256]), same: T.output(dtype, [256]) },
      };
      const widen = kernel("widen", parameters, ({ codes, wide, half, same }) => {
        for (const _ of T.grid([1], { warps: 1 })) {
          const values = codes.bitcast(dtype);
          for (const output of [wide, half]) T.copy(values, output);
          T.copy(codes.ne(1).select(values, meaning(dtype, 1)), same);
        }
      });
      const outputs = widen({ codes: tensorOf(u8, [256], (code) => code, device) });
      for (const output of Object.values(outputs)) assertValues(output, (code) => meaning(dtype, code));
    },
  },
  {
    name: `f32 rounds to the nearest ${dtype.name}, with ties to even, and saturates`,
    run(device) {
      const ladder = ladderOf(dtype);
      const around = ladder.flatMap((rung, code) => {
        const tie = (rung + (ladder[code + 1] ?? 2 * rung - ladder[code - 1])) / 2;
        return [rung, tie * (1 - 2 ** -23), tie, tie * (1 + 2 ** -23)];
      });
      const extremes = [1e-40, 1e6, 3e38, Number.POSITIVE_INFINITY, Number.NaN];
      const values = [...around, ...extremes].flatMap((value) => [value, -value]).map(Math.fround);
      const narrow = kernel("narrow", { x: T.input(f32, ["N"]), y: T.output(dtype, ["N"]) }, ({ x, y }, { N }) => {
        for (const [at] of T.grid([N.ceilDiv(512)], { warps: 2 })) T.copy(x.tile([at], [512]), y.tile([at], [512]));
      });
      const { y } = narrow({ x: Tensor.from(f32, [values.length], values, device) });
      assertValues(y, (at) => nearest(dtype, values[at]));
    },
  },
  {
    name: `arithmetic on ${dtype.name} rounds after each op, folded or not`,
    run(device) {
      const parameters = {
        x: T.input(dtype, [256]),
        scale: T.scalar(dtype),
        y: T.output(dtype, [256]),
        folded: T.output(dtype, [1]),
      };
      const compute = kernel("compute", parameters, ({ x, scale, y, folded }) => {
        for (const _ of T.grid([1])) {
          T.copy(x.mul(scale).add(1), y);
          T.copy(T.full(dtype, [1], 192).mul(192).mul(2), folded);
        }
      });
      const { y, folded } = compute({ x: tensorOf(dtype, [256], (code) => meaning(dtype, code), device), scale: 1.5 });
      assertValues(y, (code) => nearest(dtype, nearest(dtype, meaning(dtype, code) * 1.5) + 1));
      assertValues(folded, () => Math.max(...ladderOf(dtype)));
    },
  },
];

interface Factors {
  readonly dtype: DType;
  readonly precision?: "tf32";
  /** The cases worth running, for a type that takes the same roads as i8 in the others. */
  readonly only?: RegExp;
  /** An element, from a scrambled number, for the left factor or the right. */
  element(hash: number, side: number): number;
}

/** Small enough that even Hopper's short sums of fp8 are exact. */
const small = (hash: number): number => (hash % 7) - 3;

const factorTypes: readonly Factors[] = [
  // The left factors need tf32's last bit, and both have more below it, enough to round up if that were done.
  {
    dtype: f32,
    precision: "tf32",
    element: (hash, side) => ((hash % 5) - 2) * (1 + (side ? 0.875 : 1.875) * 2 ** -10),
  },
  { dtype: i8, element: (hash) => (hash % 256) - 128 },
  { dtype: u8, element: (hash) => hash % 256, only: /both K/ },
  { dtype: f8e4m3, element: small, only: /both [Kr]|two warps|short|registers/ },
  { dtype: f8e5m2, element: small, only: /both K/ },
  { dtype: f8e4m3fnuz, element: small, only: /both [Kr]/ },
  { dtype: f8e5m2fnuz, element: small, only: /both K/ },
];

/** Toward zero, to 10 bits of fraction. */
function asTf32(value: number): number {
  const step = 2 ** (Math.floor(Math.log2(Math.abs(value))) - 10);
  return value === 0 ? 0 : Math.trunc(value / step) * step;
}

function operandsOf(
  { dtype, precision, element }: Factors,
  [M, N, K]: readonly number[],
  flips: readonly boolean[],
  device: Device,
) {
  const [left, right] = [0, 1].map(
    (side) => (i: number, j: number) => element(Math.imul(i * 1021 + j + side * 77 + 1, 0x9e3779b1) >>> 12, side),
  );
  const stored = (rows: number, columns: number, at: typeof left, isFlipped: boolean): Tensor =>
    isFlipped
      ? tensorOf(dtype, [columns, rows], (j, i) => at(i, j), device).transposed
      : tensorOf(dtype, [rows, columns], at, device);
  const taken = precision ? asTf32 : Number;
  return {
    inputs: { a: stored(M, K, left, flips[0]), b: stored(K, N, right, flips[1]) },
    expected: (i: number, j: number) => sumOver(K, (k) => taken(left(i, k)) * taken(right(k, j))),
  };
}

const sumTypeOf = ({ class: kind }: DType): DType => (kind === "float" ? f32 : i32);

/** A tiled product that steps `bytes` along K. */
export const typedMatmul = (
  { dtype, precision }: Omit<Factors, "element">,
  { bytes = 128, bm = 64, bn = 64, warps = 4 } = {},
) =>
  kernel(
    "typed_matmul",
    { a: T.input(dtype, ["M", "K"]), b: T.input(dtype, ["K", "N"]), c: T.output(sumTypeOf(dtype), ["M", "N"]) },
    ({ a, b, c }, { M, N, K }) => {
      const bk = (8 * bytes) / dtype.bits;
      for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps })) {
        const sum = T.fragment(c.dtype, [bm, bn], 0);
        for (const k of T.pipelined(K.ceilDiv(bk), { stages: 2 }))
          sum.set(T.gemm(a.tile([m, k], [bm, bk]), b.tile([k, n], [bk, bn]), { add: sum, precision }));
        T.copy(sum, c.tile([m, n], [bm, bn]));
      }
    },
  );

function productCases(factors: Factors): Case[] {
  const { dtype, precision } = factors;
  const type = precision ?? dtype.name;
  const tiled = (what: string, sizes: number[], flips: boolean[], tile = {}): Case => ({
    name: `a product of ${type}, ${what}`,
    run(device) {
      const { inputs, expected } = operandsOf(factors, sizes, flips, device);
      assertValues(typedMatmul(factors, tile)(inputs).c, expected);
    },
  });
  const depth = 2176 / dtype.bits;
  return [
    tiled("both K-major", [80, 48, depth], [false, true]),
    tiled("both row-major", [48, 80, depth], [false, false], { bytes: 64 }),
    tiled("both column-major", [48, 32, depth], [true, true], { bytes: 32, bn: 32 }),
    tiled("neither K-major, on eight warps", [80, 48, 96], [true, false], { bm: 128, bn: 48, warps: 8 }),
    tiled("of odd sizes", [37, 21, 75], [false, true], { bytes: 64, bn: 32 }),
    tiled("on two warps", [32, 32, 96], [false, true], { bytes: 64, bm: 32, bn: 32, warps: 2 }),
    tiled("in steps too short for its unit", [16, 16, 48], [false, true], { bytes: 16, bn: 16 }),
    {
      name: `a product of ${type}, of one buffer's halves, and of that buffer by itself`,
      run(device) {
        const side = 64;
        const parameters = { a: T.input(dtype, [side, side]), c: T.output(sumTypeOf(dtype), [side, side]) };
        const square = kernel("square", parameters, ({ a, c }) => {
          for (const _ of T.grid([1])) {
            const buffer = T.shared(dtype, [side, side]);
            buffer.set(a.maximum(0));
            const sum = T.fragment(T.gemm(buffer, buffer, { precision }));
            for (const k of T.serial(2)) {
              const half = buffer.tile([0, k], [side, side / 2]);
              sum.set(T.gemm(half, half.transposed, { add: sum, precision }));
            }
            T.copy(sum, c);
          }
        });
        const { a } = operandsOf(factors, [side, 1, side], [false, false], device).inputs;
        const [given, taken] = [reader(a), precision ? asTf32 : Number];
        const held = (i: number, j: number): number => taken(Math.max(given(i, j), 0));
        // Here both factors of tf32 have all their bits, so the sum is rounded.
        assertValues(
          square({ a }).c,
          (i, j) => sumOver(side, (k) => held(i, k) * (held(k, j) + held(j, k))),
          precision && { rtol: 1e-5, atol: 1e-4 },
        );
      },
    },
    {
      name: `a product of ${type}, with both factors in registers`,
      run(device) {
        const parameters = {
          a: B.input(dtype, [64, 64]),
          b: B.input(dtype, [64, 32]),
          c: B.output(sumTypeOf(dtype), [64, 32]),
        };
        const multiply = blockKernel("multiply", parameters, ({ a, b, c }) => {
          for (const _ of B.grid([1])) {
            const offsets = (columns: number) =>
              B.iota([64, columns], 0)
                .mul(columns)
                .add(B.iota([64, columns], 1));
            const [left, right] = [B.load(a.add(offsets(64))), B.load(b.add(offsets(32)))];
            B.store(c.add(offsets(32)), B.dot(left.maximum(left), right.maximum(right), { precision }));
          }
        });
        const { inputs, expected } = operandsOf(factors, [64, 32, 64], [false, false], device);
        assertValues(multiply(inputs).c, expected);
      },
    },
  ];
}

export const elementTypeCases: readonly Case[] = [
  ...[f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz].flatMap(float8Cases),
  ...factorTypes.flatMap((factors) => productCases(factors).filter(({ name }) => factors.only?.test(name) ?? true)),
];
