import { bool, convertScalar, f64, i64, isFloat } from "@core/ir";
import { commonShape } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
import { acos, acosh, asin, asinh, atan, atanh, cosh, expm1, type Formula, log1p, sinh } from "./functions.ts";
import {
  asTensor,
  flag,
  float,
  type NodeContext,
  type Operator,
  type OperatorTable,
  oneOf,
  operator,
  wide,
  widely,
} from "./operator.ts";

type Combine = (a: GraphValue, b: GraphValue) => GraphValue;

const unary = (formula: Formula): Operator => operator(1, {}, ([x]) => formula(x));
export const composite = (formula: Formula): Operator => unary((x) => widely(x, formula));
const binary = (combine: Combine): Operator => operator(2, {}, ([a, b]) => combine(a, b));
const variadic = (combine: Combine): Operator => operator(1, {}, (inputs) => inputs.map(asTensor).reduce(combine));
const total = (inputs: readonly (GraphValue | undefined)[]): GraphValue =>
  inputs
    .map(asTensor)
    .map(wide)
    .reduce((a, b) => a.add(b));

const mostMultipliedExponent = 8;

function multiplied(x: GraphValue, exponent: number): GraphValue {
  if (exponent === 1) return x;
  const half = multiplied(x, exponent >> 1);
  return exponent % 2 === 1 ? half.mul(half).mul(x) : half.mul(half);
}

/** Exact, by squaring. From 64 up only 0, 1 and −1 do not overflow, and for those the exponent's parity is enough. */
function integerPower(x: GraphValue, exponent: GraphValue, { graph }: NodeContext): GraphValue {
  const bits = exponent.gt(63).or(exponent.lt(0)).select(exponent.and(1).add(62), exponent);
  let [power, square] = [graph.full(x.dtype, [], 1), x];
  for (let bit = 1; bit < 64; bit *= 2) {
    [power, square] = [bits.and(bit).ne(0).select(power.mul(square), power), square.mul(square)];
  }
  return exponent.lt(0).and(x.abs().ne(1)).select(0, power);
}

function raised(x: GraphValue, exponent: GraphValue, node: NodeContext): GraphValue {
  const [n] = (exponent.count === 1 && node.known(exponent)) || [];
  if (Number.isInteger(n) && n >= 1 && n <= mostMultipliedExponent) {
    return widely(x, (base) => multiplied(base, n)).broadcast(commonShape([x.sizes, exponent.sizes]));
  }
  if (isFloat(x.dtype)) return widely(x, (base) => base.pow(exponent.to(base.dtype)));
  return isFloat(exponent.dtype)
    ? x.to(f64).pow(exponent.to(f64)).to(x.dtype)
    : integerPower(x, exponent.to(i64), node);
}

/** It has the divisor's sign, even where it is zero. */
function flooredRemainder(a: GraphValue, b: GraphValue): GraphValue {
  const rest = a.mod(b);
  return isFloat(a.dtype) ? rest.eq(0).select(b.lt(0).select(rest.abs().neg(), rest.abs()), rest) : rest;
}

export const arithmetic: OperatorTable = {
  Add: binary((a, b) => a.add(b)),
  Sub: binary((a, b) => a.sub(b)),
  Mul: binary((a, b) => a.mul(b)),
  Div: binary((a, b) => a.div(b)),
  Mod: operator(2, { fmod: flag(false) }, ([a, b], { fmod }) => (fmod ? a.rem(b) : flooredRemainder(a, b))),
  Pow: operator(2, {}, ([x, exponent], _, node) => raised(x, exponent, node)),
  Min: variadic((a, b) => a.minimum(b)),
  Max: variadic((a, b) => a.maximum(b)),
  Sum: operator(1, {}, (inputs) => total(inputs).to(inputs[0].dtype)),
  Mean: operator(1, {}, (inputs) => total(inputs).div(inputs.length).to(inputs[0].dtype)),
  Clip: operator(1, { min: float(), max: float() }, ([x, low, high], { min, max }, { opset }) => {
    // As attributes, before opset 11, the bounds default to the ends of f32's finite numbers.
    const largest = opset < 11 ? 2 ** 128 - 2 ** 104 : undefined;
    const stated = [min ?? (largest && -largest), max ?? largest].map(
      (bound) => bound && convertScalar(bound, x.dtype),
    );
    const [least, greatest] = [low ?? stated[0], high ?? stated[1]];
    const floored = least === undefined ? x : x.maximum(least);
    return greatest === undefined ? floored : floored.minimum(greatest);
  }),

  Neg: unary((x) => x.neg()),
  Abs: unary((x) => x.abs()),
  Sign: unary((x) => x.gt(0).select(1, x.dtype.class === "unsigned" ? x : x.lt(0).select(-1, x))),
  Reciprocal: unary((x) => x.reciprocal()),
  Floor: unary((x) => x.floor()),
  Ceil: unary((x) => x.ceil()),
  Round: unary((x) => x.round()),
  Sqrt: unary((x) => x.sqrt()),
  Exp: unary((x) => x.exp()),
  Log: unary((x) => x.log()),
  Log1p: composite(log1p),
  Expm1: composite(expm1),
  Erf: unary((x) => (isFloat(x.dtype) ? x.erf() : x.to(f64).erf().to(x.dtype))),
  Sin: unary((x) => x.sin()),
  Cos: unary((x) => x.cos()),
  Tan: composite((x) => x.sin().div(x.cos())),
  Asin: composite(asin),
  Acos: composite(acos),
  Atan: composite(atan),
  Sinh: composite(sinh),
  Cosh: composite(cosh),
  Tanh: unary((x) => x.tanh()),
  Asinh: composite(asinh),
  Acosh: composite(acosh),
  Atanh: composite(atanh),

  Equal: binary((a, b) => a.eq(b)),
  Less: binary((a, b) => a.lt(b)),
  LessOrEqual: binary((a, b) => a.le(b)),
  Greater: binary((a, b) => a.gt(b)),
  GreaterOrEqual: binary((a, b) => a.ge(b)),
  IsNaN: unary((x) => x.ne(x)),
  IsInf: operator(1, { detect_negative: flag(true), detect_positive: flag(true) }, ([x], wanted, { graph }) => {
    const signs = [...(wanted.detect_negative ? [-1] : []), ...(wanted.detect_positive ? [1] : [])];
    return signs.reduce((found, sign) => found.or(wide(x).eq(sign * Infinity)), graph.full(bool, x.sizes, false));
  }),
  Where: operator(3, {}, ([condition, a, b]) => condition.select(a, b)),
  Not: unary((x) => x.not()),
  And: binary((a, b) => a.and(b)),
  Or: binary((a, b) => a.or(b)),
  Xor: binary((a, b) => a.xor(b)),
  BitwiseNot: unary((x) => x.not()),
  BitwiseAnd: binary((a, b) => a.and(b)),
  BitwiseOr: binary((a, b) => a.or(b)),
  BitwiseXor: binary((a, b) => a.xor(b)),
  BitShift: operator(2, { direction: oneOf("LEFT", "RIGHT") }, ([x, count], { direction }) => {
    const isWithin = count.ge(0).and(count.lt(x.dtype.bits));
    // Once every bit is shifted out, only the copies of a sign bit are left.
    return direction === "LEFT"
      ? isWithin.select(x.shiftLeft(count), 0)
      : isWithin.select(x.shiftRight(count), x.shiftRight(x.dtype.bits - 1).shiftRight(1));
  }),
};
