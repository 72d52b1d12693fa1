/** Every arithmetic op and cast, on each element type, over all pairs of that type's awkward values. */
import assert from "node:assert/strict";
import { arith } from "@core/ir";
import { here, Tile } from "@frontend/tracer";
import {
  bf16,
  bool,
  cpu,
  type Device,
  type DType,
  f16,
  f32,
  f64,
  i8,
  i16,
  i32,
  i64,
  index,
  kernel,
  T,
  Tensor,
  type Traced,
  u8,
  u16,
  u32,
  u64,
} from "tilewright";
import { assertValues, type Case, type Element } from "./case.ts";

const integerTypes = [i8, u8, i16, u16, i32, u32, i64, u64];
const floatTypes = [f16, bf16, f32, f64];
const significandBits: Record<string, number> = { f16: 11, bf16: 8, f32: 24, f64: 53 };

/** An op as a kernel writes it, and as plain JavaScript computes it. */
type Rule<V> = readonly [traced: (a: Traced, b: Traced) => Traced, expected: (a: V, b: V) => Element | boolean];
type Rules<V> = Readonly<Record<string, Rule<V>>>;

const nearest = (value: number, dtype: DType): number => Number(Tensor.from(dtype, [], [value], cpu).toArray()[0]);
const wrap = (value: bigint, { class: kind, bits }: DType): bigint =>
  (kind === "signed" ? BigInt.asIntN : BigInt.asUintN)(bits, value);

function limitsOf({ class: kind, bits }: DType): [bigint, bigint] {
  const count = 1n << BigInt(bits);
  return kind === "signed" ? [-count / 2n, count / 2n - 1n] : [0n, count - 1n];
}

function integerEdges(dtype: DType): bigint[] {
  const [least, greatest] = limitsOf(dtype);
  const values = [0n, 1n, 2n, 4n, 7n, 37n, -1n, -4n, -7n, least, greatest, greatest / 3n];
  return [...new Set(values.map((value) => wrap(value, dtype)))];
}

function floatEdges(dtype: DType): number[] {
  const [tiny, huge] = dtype === f16 ? [2 ** -24, 65504] : [2 ** -130, 2 ** 127];
  const values = [0, -0, 1, -1, 0.1, 0.5, 2.5, -3.5, 4, -7, 300.7, tiny, huge, Infinity, -Infinity, Number.NaN];
  return values.map((value) => nearest(value, dtype));
}

interface Table<V> {
  readonly dtype: DType;
  readonly edges: readonly V[];
  readonly rules: Rules<V>;
  /** The type in which results are stored, if it is not `dtype`. */
  readonly result?: DType;
  /** How many units in the last place a result may be off. */
  readonly ulps?: number;
}

/** Runs all the rules in one kernel, each on every pair of edges. */
function checkTable<V extends Element>({ dtype, edges, rules, result = dtype, ulps }: Table<V>, device: Device): void {
  const entries = Object.entries(rules);
  const pairs = edges.flatMap((a) => edges.map((b) => [a, b]));
  const operand = T.input(dtype, [pairs.length]);
  const parameters = { a: operand, b: operand, out: T.output(result, [entries.length, pairs.length]) };
  const run = kernel("arithmetic", parameters, ({ a, b, out }) => {
    for (const _ of T.grid([1])) {
      const [left, right] = [a, b].map((view) => view.tile([0], [256]));
      for (const [row, [, [traced]]] of entries.entries()) out.at(row).tile([0], [256]).set(traced(left, right));
    }
  });
  const [a, b] = [0, 1].map((side) => Tensor.from(dtype, [pairs.length], (at) => pairs[at][side], device));
  const found = run({ a, b }).out.toArray();
  const wrong = entries.flatMap(([name, [, formula]], row) =>
    pairs.flatMap(([left, right], at) => {
      const [actual, exact] = [found[row * pairs.length + at], formula(left, right)];
      return matches(actual, exact, result, ulps) ? [] : `${name}(${left}, ${right}) is ${actual}, not ${exact}`;
    }),
  );
  assert.ok(wrong.length === 0, `${wrong.length} wrong results:\n${wrong.slice(0, 12).join("\n")}`);
}

function matches(actual: Element, exact: Element | boolean, dtype: DType, ulps?: number): boolean {
  if (dtype.class !== "float") return BigInt(actual) === wrap(BigInt(exact), dtype);
  const expected = nearest(Number(exact), dtype);
  if (Object.is(actual, expected)) return true;
  if (ulps === undefined || !Number.isFinite(expected)) return false;
  const leastNormal = 2 ** (dtype === f16 ? -14 : dtype === f64 ? -1022 : -126);
  const ulp = Math.max(Math.abs(expected), leastNormal) * 2 ** (1 - significandBits[dtype.name]);
  return Math.abs(Number(actual) - expected) <= ulps * ulp;
}

const comparisons: Rules<Element> = {
  eq: [(a, b) => a.eq(b), (a, b) => a === b],
  ne: [(a, b) => a.ne(b), (a, b) => a !== b],
  lt: [(a, b) => a.lt(b), (a, b) => a < b],
  le: [(a, b) => a.le(b), (a, b) => a <= b],
  gt: [(a, b) => a.gt(b), (a, b) => a > b],
  ge: [(a, b) => a.ge(b), (a, b) => a >= b],
};

const floored = (a: bigint, b: bigint): bigint => (a - (((a % b) + b) % b)) / b;

const integerRules = (bits: bigint): Rules<bigint> => ({
  add: [(a, b) => a.add(b), (a, b) => a + b],
  sub: [(a, b) => a.sub(b), (a, b) => a - b],
  mul: [(a, b) => a.mul(b), (a, b) => a * b],
  div: [(a, b) => a.div(b), (a, b) => (b ? a / b : 0)],
  rem: [(a, b) => a.rem(b), (a, b) => (b ? a % b : a)],
  floorDiv: [(a, b) => a.floorDiv(b), (a, b) => (b ? floored(a, b) : 0)],
  mod: [(a, b) => a.mod(b), (a, b) => (b ? a - floored(a, b) * b : a)],
  ceilDiv: [(a, b) => a.ceilDiv(b), (a, b) => (b ? -floored(-a, b) : 0)],
  minimum: [(a, b) => a.minimum(b), (a, b) => (a - b < 0 ? a : b)],
  maximum: [(a, b) => a.maximum(b), (a, b) => (a - b > 0 ? a : b)],
  and: [(a, b) => a.and(b), (a, b) => a & b],
  or: [(a, b) => a.or(b), (a, b) => a | b],
  xor: [(a, b) => a.xor(b), (a, b) => a ^ b],
  not: [(a) => a.not(), (a) => ~a],
  neg: [(a) => a.neg(), (a) => -a],
  abs: [(a) => a.abs(), (a) => (a < 0 ? -a : a)],
  shiftLeft: [(a, b) => a.shiftLeft(b), (a, b) => a << (b & (bits - 1n))],
  shiftRight: [(a, b) => a.shiftRight(b), (a, b) => a >> (b & (bits - 1n))],
  select: [(a, b) => a.lt(b).select(b, 3), (a, b) => (a < b ? b : 3)],
  divByConstant: [(a) => a.div(4), (a) => a / 4n],
  remByConstant: [(a) => a.rem(4), (a) => a % 4n],
});

const roundToEven = (a: number): number => (Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a));

const exactFloatRules: Rules<number> = {
  add: [(a, b) => a.add(b), (a, b) => a + b],
  sub: [(a, b) => a.sub(b), (a, b) => a - b],
  mul: [(a, b) => a.mul(b), (a, b) => a * b],
  div: [(a, b) => a.div(b), (a, b) => a / b],
  rem: [(a, b) => a.rem(b), (a, b) => a % b],
  minimum: [(a, b) => a.minimum(b), Math.min],
  maximum: [(a, b) => a.maximum(b), Math.max],
  neg: [(a) => a.neg(), (a) => -a],
  abs: [(a) => a.abs(), Math.abs],
  reciprocal: [(a) => a.reciprocal(), (a) => 1 / a],
  sqrt: [(a) => a.sqrt(), Math.sqrt],
  floor: [(a) => a.floor(), Math.floor],
  ceil: [(a) => a.ceil(), Math.ceil],
  round: [(a) => a.round(), roundToEven],
  trunc: [(a) => a.trunc(), Math.trunc],
  select: [(a, b) => a.lt(b).select(b, 0.5), (a, b) => (a < b ? b : 0.5)],
};

/** By Simpson's rule, which shares nothing with the series that the devices use. */
function erf(x: number): number {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  const steps = 4096;
  let sum = 0;
  for (let at = 0; at <= steps; at++)
    sum += (at % steps === 0 ? 1 : at % 2 ? 4 : 2) * Math.exp(-(((x * at) / steps) ** 2));
  return ((2 / Math.sqrt(Math.PI)) * sum * x) / (3 * steps);
}

const power = (a: number, b: number): number => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b);

const functionRules: Rules<number> = {
  exp: [(a) => a.exp(), Math.exp],
  exp2: [(a) => a.exp2(), (a) => 2 ** a],
  log: [(a) => a.log(), Math.log],
  log2: [(a) => a.log2(), Math.log2],
  rsqrt: [(a) => a.rsqrt(), (a) => 1 / Math.sqrt(a)],
  sin: [(a) => a.sin(), Math.sin],
  cos: [(a) => a.cos(), Math.cos],
  tanh: [(a) => a.tanh(), Math.tanh],
  erf: [(a) => a.erf(), erf],
  pow: [(a, b) => a.pow(b), power],
};

function converted(value: Element, from: DType, to: DType): Element | boolean {
  if (to === bool) return Number(value) !== 0;
  // The 16-bit floats are reached through f32.
  if (to.class === "float") return to === f64 ? value : Math.fround(Number(value));
  if (from.class !== "float") return value;
  const [least, greatest] = limitsOf(to);
  return Number.isNaN(value) ? 0 : value <= least ? least : value >= greatest ? greatest : Math.trunc(Number(value));
}

/** Each result is stored in the widest type of its class, so that two kernels cover all casts from one type. */
function checkCasts(dtype: DType, edges: readonly Element[], device: Device): void {
  const casts = (targets: readonly DType[], round: (value: Element | boolean, to: DType) => Element): Rules<Element> =>
    Object.fromEntries(
      targets.map((to) => [`to ${to.name}`, [(a) => a.to(to), (a) => round(converted(a, dtype, to), to)]]),
    );
  checkTable(
    { dtype, edges, result: i64, rules: casts([bool, ...integerTypes], (value, to) => wrap(BigInt(value), to)) },
    device,
  );
  checkTable(
    { dtype, edges, result: f64, rules: casts(floatTypes, (value, to) => nearest(Number(value), to)) },
    device,
  );
}

const table = <V extends Element>(name: string, fields: Table<V>): Case => ({
  name,
  run: (device) => checkTable(fields, device),
});

const onIndices = (rules: Rules<bigint>): Rules<bigint> =>
  Object.fromEntries(
    Object.entries(rules).map(([name, [traced, expected]]) => [
      name,
      [(a, b) => traced(a.to(index), traced.length > 1 ? b.to(index) : b), expected],
    ]),
  );

/** (1 + ε)² − 1 − 2ε is ε², which a product that is rounded on its own loses. */
function fusedCase(dtype: DType): Case {
  const epsilon = 2 ** -Math.ceil(significandBits[dtype.name] / 2 + 0.5);
  const rules: Rules<number> = {
    fma: [(a) => a.fma(a, -1 - 2 * epsilon), () => epsilon ** 2],
    "mul then add": [(a) => a.mul(a).add(-1 - 2 * epsilon), () => 0],
  };
  return table(`${dtype.name}: fma rounds once, and mul then add twice`, { dtype, edges: [1 + epsilon], rules });
}

/** Only graphs have a use for it, so no language has a word. */
const dotOfBytes: Rule<bigint> = [
  (a, b) => new Tile(here().value(arith.DotBytes, { left: a.toValue(), right: b.toValue(), addend: a.toValue() })),
  (a, b) => [0n, 8n, 16n, 24n].reduce((sum, by) => sum + BigInt.asIntN(8, a >> by) * BigInt.asIntN(8, b >> by), a),
];

const { shiftLeft: _, ...withoutOverflow } = integerRules(64n);

export const arithmeticCases: readonly Case[] = [
  ...integerTypes.map((dtype) =>
    table(`${dtype.name}: arithmetic`, {
      dtype,
      edges: integerEdges(dtype),
      rules: { ...integerRules(BigInt(dtype.bits)), ...comparisons },
    }),
  ),
  ...[i64, u64].map((dtype) =>
    table(`${dtype.name}: constants that a double rounds`, {
      dtype,
      edges: [0n, 7n, 2n ** 50n + 1n, 2n ** 61n - 1n, 2n ** 61n, ...limitsOf(dtype)],
      rules: Object.fromEntries(
        [2n ** 50n + 1n, 2n ** 60n, 2n ** 61n - 1n].flatMap((c): [string, Rule<bigint>][] => [
          [`div ${c}`, [(a) => a.div(c), (a) => a / c]],
          [`rem ${c}`, [(a) => a.rem(c), (a) => a % c]],
          [`le ${c}`, [(a) => a.le(c), (a) => a <= c]],
          [`minimum ${c}`, [(a) => a.minimum(c), (a) => (a - c < 0 ? a : c)]],
        ]),
      ),
    }),
  ),
  table("i32: the dot product of bytes", {
    dtype: i32,
    edges: [...integerEdges(i32), -0x7f7f7f80n, 0x01ff807fn],
    rules: { dotOfBytes },
  }),
  table("index: arithmetic", {
    dtype: i32,
    result: i64,
    edges: [0n, 1n, -1n, 4n, -7n, 37n, 70000n, -(2n ** 26n)],
    rules: onIndices({ ...withoutOverflow, ...comparisons }),
  }),
  table<bigint>("bool: logic", {
    dtype: bool,
    edges: [0n, 1n],
    rules: {
      and: [(a, b) => a.and(b), (a, b) => a & b],
      or: [(a, b) => a.or(b), (a, b) => a | b],
      xor: [(a, b) => a.xor(b), (a, b) => a ^ b],
      not: [(a) => a.not(), (a) => !a],
      select: [(a, b) => a.select(b, true), (a, b) => (a ? b : 1)],
      ...comparisons,
    },
  }),
  ...floatTypes.flatMap((dtype) => [
    table(`${dtype.name}: exact arithmetic`, {
      dtype,
      edges: floatEdges(dtype),
      rules: { ...exactFloatRules, ...comparisons },
    }),
    table(`${dtype.name}: functions`, {
      dtype,
      edges: floatEdges(dtype),
      rules: functionRules,
      ulps: dtype === f64 ? 64 : dtype === f32 ? 4 : 1,
    }),
    fusedCase(dtype),
  ]),
  ...[bool, ...integerTypes, ...floatTypes].map((dtype) => ({
    name: `${dtype.name}: casts`,
    run(device: Device) {
      checkCasts(
        dtype,
        dtype === bool ? [0, 1] : dtype.class === "float" ? floatEdges(dtype) : integerEdges(dtype),
        device,
      );
    },
  })),
  {
    name: "erf with fastMath is within 1e-6",
    run(device) {
      const points = [Number.NaN, -Infinity, 3e38, ...Array.from({ length: 253 }, (_, at) => (at - 126) / 24)];
      const parameters = { x: T.input(f32, [256]), y: T.output(f32, [256]) };
      const quick = kernel("quick", parameters, ({ x, y }) => {
        for (const _ of T.grid([1])) y.set(x.erf());
      }).withOptions({ fastMath: true });
      const { y } = quick({ x: Tensor.from(f32, [256], points, device) });
      assertValues(y, (at) => erf(Math.fround(points[at])), { rtol: 0, atol: 1e-6 });
    },
  },
  table<number>("bitcasts", {
    dtype: f32,
    result: i64,
    edges: [1, -2],
    rules: {
      f32: [(a) => a.bitcast(u32), (a) => (a === 1 ? 0x3f800000 : 0xc0000000)],
      f16: [(a) => a.to(f16).bitcast(i16), (a) => (a === 1 ? 0x3c00 : -0x4000)],
      bf16: [(a) => a.to(bf16).bitcast(u16), (a) => (a === 1 ? 0x3f80 : 0xc000)],
      f64: [(a) => a.to(f64).bitcast(i64), (a) => (a === 1 ? 0x3ffn << 52n : -(1n << 62n))],
      back: [
        (a) =>
          a
            .bitcast(i32)
            .add(1 << 23)
            .bitcast(f32),
        (a) => 2 * a,
      ],
    },
  }),
];
