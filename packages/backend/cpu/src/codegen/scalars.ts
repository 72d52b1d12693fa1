/**
 * Arithmetic as C, an element at a time. It means what `semantics.ts` says. Each element type has a C type of its own name, and the
 * narrow floats are computed as f32. No formula branches, so that loops of them become vector code.
 */
import {
  type AnyOpDefinition,
  arith,
  bool,
  type DType,
  elementOf,
  f32,
  f64,
  formatOf,
  index,
  integerLimits,
  isFloat,
  type Operation,
  type Scalar,
} from "@core/ir";

export function valueType(dtype: DType): string {
  return formatOf(dtype) ? "f32" : dtype === bool ? "u8" : dtype === index ? "i64" : dtype.name;
}

/** In a tensor, a narrow float is its bits. */
export const storedType = (dtype: DType): string => (formatOf(dtype) ? `u${dtype.bits}` : valueType(dtype));
export const bytesOfType = (type: string): number => Number(type.slice(1)) / 8;

export const decoded = (bits: string, dtype: DType): string =>
  formatOf(dtype) ? `decode_${dtype.name}(${bits})` : bits;
export const encoded = (value: string, dtype: DType): string =>
  formatOf(dtype) ? `encode_${dtype.name}(${value})` : value;
export const rounded = (value: string, dtype: DType): string =>
  formatOf(dtype) ? `round_${dtype.name}(${value})` : value;

export function literal(value: Scalar, dtype: DType): string {
  if (!isFloat(dtype)) {
    const whole = BigInt(value);
    const isSmall = whole > -(2n ** 31n) && whole < 2n ** 31n;
    return isSmall ? `(${whole})` : `((${valueType(dtype)})${BigInt.asUintN(64, whole)}ull)`;
  }
  const [number, suffix] = [Number(value), dtype === f64 ? "" : "f"];
  if (Number.isNaN(number)) return `__builtin_nan${suffix}("")`;
  const sign = number < 0 || Object.is(number, -0) ? "-" : "";
  const magnitude = Number.isFinite(number) ? Math.abs(number).toExponential() + suffix : `__builtin_inf${suffix}()`;
  return `(${sign}${magnitude})`;
}

type Formula = (a: string, b: string, c: string) => string;
type Formulas = ReadonlyMap<AnyOpDefinition, Formula>;

const infix =
  (operator: string): Formula =>
  (a, b) =>
    `${a} ${operator} ${b}`;

const common: readonly (readonly [AnyOpDefinition, Formula])[] = [
  [arith.Add, infix("+")],
  [arith.Sub, infix("-")],
  [arith.Mul, infix("*")],
  [arith.Neg, (a) => `-${a}`],
  [arith.Equal, infix("==")],
  [arith.NotEqual, infix("!=")],
  [arith.Less, infix("<")],
  [arith.LessEqual, infix("<=")],
  [arith.Select, (condition, a, b) => `${condition} ? ${a} : ${b}`],
];

function floatFormulas(dtype: DType): Formulas {
  const [type, suffix] = [valueType(dtype), dtype === f64 ? "" : "f"];
  const library =
    (name: string): Formula =>
    (...operands) =>
      `__builtin_${name}${suffix}(${operands.filter(Boolean).join(", ")})`;
  const own = (name: string): Formula => (dtype === f64 ? library(name) : (a) => `${name}_f32(${a})`);
  return new Map<AnyOpDefinition, Formula>([
    ...common,
    [arith.Div, infix("/")],
    [arith.Rem, library("fmod")],
    [arith.Min, (a, b) => `min_${type}(${a}, ${b})`],
    [arith.Max, (a, b) => `max_${type}(${a}, ${b})`],
    [arith.Pow, library("pow")],
    [arith.Fma, library("fma")],
    [arith.Abs, library("fabs")],
    [arith.Exp, own("exp")],
    [arith.Exp2, own("exp2")],
    [arith.Tanh, own("tanh")],
    [arith.Erf, own("erf")],
    [arith.Log, library("log")],
    [arith.Log2, library("log2")],
    [arith.Sqrt, library("sqrt")],
    [arith.Rsqrt, (a) => `1 / __builtin_sqrt${suffix}(${a})`],
    [arith.Sin, library("sin")],
    [arith.Cos, library("cos")],
    [arith.Floor, library("floor")],
    [arith.Ceil, library("ceil")],
    [arith.Round, library("rint")],
  ]);
}

function integerFormulas(dtype: DType, type: string): Formulas {
  const count = (b: string): string => `(${b} & ${dtype.bits - 1})`;
  // The processor traps on a divisor of zero, and on the least number over −1.
  const unlessTrap = (b: string, byZero: string, byMinusOne: string, usual: string): string =>
    `${b} == 0 ? ${byZero} : ${dtype.class === "signed" ? `${b} == -1 ? ${byMinusOne} : ` : ""}${usual}`;
  return new Map<AnyOpDefinition, Formula>([
    ...common,
    [arith.Div, (a, b) => unlessTrap(b, "0", `-${a}`, `${a} / ${b}`)],
    [arith.Rem, (a, b) => unlessTrap(b, a, "0", `${a} % ${b}`)],
    [
      arith.CeilDiv,
      (a, b) => unlessTrap(b, "0", `-${a}`, `${a} / ${b} + (${a} % ${b} != 0 && (${a} < 0) == (${b} < 0))`),
    ],
    [arith.Min, (a, b) => `${a} < ${b} ? ${a} : ${b}`],
    [arith.Max, (a, b) => `${a} > ${b} ? ${a} : ${b}`],
    [arith.And, infix("&")],
    [arith.Or, infix("|")],
    [arith.Xor, infix("^")],
    [arith.ShiftLeft, (a, b) => `(${type})((u${Math.max(dtype.bits, 32)})${a} << ${count(b)})`],
    [arith.ShiftRight, (a, b) => `(${valueType(dtype)})${a} >> ${count(b)}`],
    [
      arith.DotBytes,
      (a, b, c) => [c, ...[0, 8, 16, 24].map((by) => `(i8)(${a} >> ${by}) * (i8)(${b} >> ${by})`)].join(" + "),
    ],
    [arith.Abs, (a) => `${a} < 0 ? -${a} : ${a}`],
    [arith.Not, (a) => (dtype === bool ? `${a} ^ 1` : `~${a}`)],
  ]);
}

export function cast(operand: string, from: DType, to: DType): string {
  if (to === bool) return `${operand} != 0`;
  const converted = `(${valueType(to)})${operand}`;
  if (isFloat(to)) return rounded(converted, to);
  if (!isFloat(from)) return converted;
  const [least, greatest] = integerLimits(to);
  const edge = (limit: bigint): string => literal(Number(limit), from === f64 ? f64 : f32);
  return `${operand} != ${operand} ? 0 : ${operand} <= ${edge(least)} ? ${literal(least, to)} : ${operand} >= ${edge(greatest)} ? ${literal(greatest, to)} : ${converted}`;
}

const bitsOf = (value: string, dtype: DType): string =>
  isFloat(dtype) && !formatOf(dtype) ? `bits_of_${dtype.name}(${value})` : `(u${dtype.bits})${encoded(value, dtype)}`;
const ofBits = (bits: string, dtype: DType): string =>
  isFloat(dtype) && !formatOf(dtype) ? `${dtype.name}_of_bits(${bits})` : decoded(bits, dtype);

/** An op of that kind on elements of `dtype`, which are of the C type `type`. The result is yet to be converted to its own type. */
export function applied(
  definition: AnyOpDefinition,
  dtype: DType,
  [a, b, c]: readonly string[],
  type: string = valueType(dtype),
): string {
  const formula = (isFloat(dtype) ? floatFormulas(dtype) : integerFormulas(dtype, type)).get(definition);
  if (!formula) throw new Error(`${definition.name} has no meaning on ${dtype.name}`);
  return formula(a, b, c);
}

/** One element of an elementwise op's result, given one of each operand. */
export function formulaFor(op: Operation, operands: readonly string[], type?: string): string {
  const dtype = elementOf(op.operands[op.operands.length - 1].type);
  if (op.is(arith.Cast)) return cast(operands[0], dtype, op.to);
  if (op.is(arith.Bitcast)) return ofBits(bitsOf(operands[0], dtype), op.to);
  const value = applied(op.definition, dtype, operands, type);
  return op.is(arith.Select) ? value : rounded(value, elementOf(op.result.type));
}

const growing = new Map<AnyOpDefinition, Formula>([
  [arith.Add, (a, b) => `(f64)${a} + (f64)${b}`],
  [arith.Sub, (a, b) => `(f64)${a} - (f64)${b}`],
  [arith.Mul, (a, b) => `(f64)${a} * (f64)${b}`],
  [arith.ShiftLeft, (a, b) => `(f64)(i64)((u64)${a} << (${b} & 63))`],
]);

export const mayGrow = (op: Operation): boolean => growing.has(op.definition) && elementOf(op.result.type) === index;

/** As `javascriptForInexact`, of an op that may grow. */
export const formulaForInexact = (op: Operation, [a, b]: readonly string[]): string =>
  `is_inexact(${growing.get(op.definition)?.(a, b, "")}) && !is_inexact(${a}) && !is_inexact(${b})`;
