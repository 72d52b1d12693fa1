/**
 * What each arithmetic op computes, as a JavaScript expression. Constant folding, the `reference` device, the simulator and
 * the host's side of a launch all run these expressions, so they cannot disagree, and the back ends are tested
 * against them.
 *
 * - Integers wrap. Division and remainder truncate; x / 0 is 0 and x % 0 is x. A shift's count is taken modulo the width.
 * - Floats round to nearest even after each op, the narrow ones through f32. `min` and `max` propagate NaN.
 * - The 8-bit floats saturate: a finite value never becomes infinite or NaN. All but f8e5m2 do so on an infinity too.
 * - Casts are those of `convertScalar`.
 */
import { bool, type DType, dtypes, f32, f64, index, isBigInteger, isFloat, type Scalar } from "../dtype.ts";
import { floatFormats } from "../float-format.ts";
import type { AnyOpDefinition } from "../structure/definition.ts";
import type { Operation } from "../structure/operation.ts";
import { elementOf } from "../structure/type.ts";
import * as arith from "./ops.ts";
import { bitsOf, convertScalar, erf, fromBits, fusedDouble, fusedSingle, roundToEven } from "./scalar.ts";

/** What the expressions call. Generated code must have it in scope as `$`. */
export const scalarRuntime = {
  ...{ dtypes, convertScalar, bitsOf, fromBits, erf, fusedSingle, fusedDouble, roundToEven },
  ...Object.fromEntries(Object.entries(floatFormats).map(([name, { round }]) => [name, round])),
  power: (base: number, exponent: number): number =>
    base === 1 || (base === -1 && Math.abs(exponent) === Number.POSITIVE_INFINITY) ? 1 : base ** exponent,
};

/** Operands may be repeated in the result, so they must be names or element reads. */
type Formula = (a: string, b: string, c: string) => string;
type Formulas = ReadonlyMap<AnyOpDefinition, Formula>;

const everywhere: Formulas = new Map<AnyOpDefinition, Formula>([
  [arith.Equal, (a, b) => `(${a} === ${b} ? 1 : 0)`],
  [arith.NotEqual, (a, b) => `(${a} !== ${b} ? 1 : 0)`],
  [arith.Less, (a, b) => `(${a} < ${b} ? 1 : 0)`],
  [arith.LessEqual, (a, b) => `(${a} <= ${b} ? 1 : 0)`],
  [arith.Select, (condition, a, b) => `(${condition} ? ${a} : ${b})`],
]);

const infix =
  (operator: string): Formula =>
  (a, b) =>
    `${a} ${operator} ${b}`;
const call =
  (callee: string): Formula =>
  (a) =>
    `${callee}(${a})`;

const floatFormulas = (dtype: DType): Formulas =>
  new Map<AnyOpDefinition, Formula>([
    [arith.Add, infix("+")],
    [arith.Sub, infix("-")],
    [arith.Mul, infix("*")],
    [arith.Div, infix("/")],
    [arith.Rem, infix("%")],
    [arith.Min, (a, b) => `Math.min(${a}, ${b})`],
    [arith.Max, (a, b) => `Math.max(${a}, ${b})`],
    [arith.Pow, (a, b) => `$.power(${a}, ${b})`],
    [arith.Fma, (a, b, c) => `$.${dtype === f64 ? "fusedDouble" : "fusedSingle"}(${a}, ${b}, ${c})`],
    [arith.Neg, (a) => `-${a}`],
    [arith.Abs, call("Math.abs")],
    [arith.Exp, call("Math.exp")],
    [arith.Exp2, (a) => `2 ** ${a}`],
    [arith.Log, call("Math.log")],
    [arith.Log2, call("Math.log2")],
    [arith.Sqrt, call("Math.sqrt")],
    [arith.Rsqrt, call("1 / Math.sqrt")],
    [arith.Sin, call("Math.sin")],
    [arith.Cos, call("Math.cos")],
    [arith.Tanh, call("Math.tanh")],
    [arith.Erf, call("$.erf")],
    [arith.Floor, call("Math.floor")],
    [arith.Ceil, call("Math.ceil")],
    [arith.Round, call("$.roundToEven")],
  ]);

function integerFormulas(dtype: DType): Formulas {
  const big = isBigInteger(dtype);
  const literal = (value: number): string => javascriptLiteral(big ? BigInt(value) : value);
  const quotient: Formula = (a, b) => `(${b} ? ${big ? `${a} / ${b}` : `Math.trunc(${a} / ${b})`} : ${literal(0)})`;
  const count = (b: string): string => `(${b} & ${literal(dtype.bits - 1)})`;
  // JavaScript's bit operators on numbers keep 32 bits, which an index may exceed.
  const bitwise = (operator: string, right = (b: string): string => b): Formula =>
    dtype === index
      ? (a, b) => `Number(BigInt.asIntN(64, BigInt(${a}) ${operator} BigInt(${right(b)})))`
      : (a, b) => `${a} ${operator} ${right(b)}`;
  return new Map<AnyOpDefinition, Formula>([
    [arith.Add, infix("+")],
    [arith.Sub, infix("-")],
    [arith.Mul, dtype.bits === 64 ? infix("*") : (a, b) => `Math.imul(${a}, ${b})`],
    [arith.Div, quotient],
    [arith.Rem, (a, b) => `(${b} ? ${a} % ${b} : ${a})`],
    [
      arith.CeilDiv,
      (a, b) =>
        `${quotient(a, b, "")} + (${b} && ${a} % ${b} && ${a} < 0 === ${b} < 0 ? ${literal(1)} : ${literal(0)})`,
    ],
    [arith.Min, (a, b) => `(${a} < ${b} ? ${a} : ${b})`],
    [arith.Max, (a, b) => `(${a} > ${b} ? ${a} : ${b})`],
    [arith.And, bitwise("&")],
    [arith.Or, bitwise("|")],
    [arith.Xor, bitwise("^")],
    [arith.ShiftLeft, bitwise("<<", count)],
    [arith.ShiftRight, bitwise(dtype.class === "unsigned" && !big ? ">>>" : ">>", count)],
    [
      arith.DotBytes,
      (a, b, c) => [c, ...[24, 16, 8, 0].map((by) => `(${a} << ${by} >> 24) * (${b} << ${by} >> 24)`)].join(" + "),
    ],
    [arith.Neg, (a) => `-${a}`],
    [arith.Abs, (a) => `(${a} < 0 ? -${a} : ${a})`],
    [arith.Not, (a) => (dtype === bool ? `${a} ^ 1` : `-${a} - ${literal(1)}`)],
  ]);
}

/** Rounds or wraps an exact result into `dtype`. */
function fit(expression: string, dtype: DType): string {
  if (dtype === f64 || dtype === bool) return `(${expression})`;
  if (dtype === f32) return `Math.fround(${expression})`;
  if (isFloat(dtype)) return `$.${dtype.name}(Math.fround(${expression}))`;
  // Adding zero turns -0, which an integer must never be, into 0.
  if (dtype === index) return `((${expression}) + 0)`;
  const signed = dtype.class === "signed";
  if (isBigInteger(dtype)) return `BigInt.as${signed ? "Int" : "Uint"}N(64, ${expression})`;
  const spare = 32 - dtype.bits;
  return `((${expression})${spare ? ` << ${spare}` : ""} ${signed ? ">>" : ">>>"} ${spare})`;
}

function cast(operand: string, from: DType, to: DType): string {
  if (to === bool) return `(${operand} == 0 ? 0 : 1)`;
  const direct = !isBigInteger(from) && !isBigInteger(to) && (isFloat(to) || !isFloat(from));
  return direct ? fit(operand, to) : `$.convertScalar(${operand}, $.dtypes.${to.name}, $.dtypes.${from.name})`;
}

export function javascriptLiteral(value: Scalar): string {
  const text = typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : String(value);
  return text.startsWith("-") ? `(${text})` : text;
}

const formulasByType = new Map<DType, Formulas>();

/** One element of an elementwise op's result, given one element of each operand, as names or element reads. */
export function javascriptFor(op: Operation, [a, b, c]: readonly string[]): string {
  const dtype = elementOf(op.operands[0].type);
  if (op.is(arith.Cast)) return cast(a, dtype, op.to);
  if (op.is(arith.Bitcast)) return `$.fromBits($.bitsOf(${a}, $.dtypes.${dtype.name}), $.dtypes.${op.to.name})`;
  const exact = everywhere.get(op.definition);
  if (exact) return exact(a, b, c);
  const formulas = formulasByType.get(dtype) ?? (isFloat(dtype) ? floatFormulas : integerFormulas)(dtype);
  formulasByType.set(dtype, formulas);
  const formula = formulas.get(op.definition);
  if (!formula) throw new Error(`${op.name} has no meaning on ${dtype.name}`);
  return fit(formula(a, b, c), dtype);
}

const growing: readonly AnyOpDefinition[] = [arith.Add, arith.Sub, arith.Mul, arith.ShiftLeft];

export const inexactIndex = "this index passes 2^53, beyond which it is not exact: convert it to i64 or u64 first";

/**
 * JavaScript holds an index in a double. For an op that may be the first to outgrow one, this is the condition under which it has,
 * given one element of its result and of each operand.
 */
export function javascriptForInexact(op: Operation, result: string, operands: readonly string[]): string | undefined {
  if (!growing.includes(op.definition) || elementOf(op.result.type) !== index) return undefined;
  const passes = (value: string): string => `Math.abs(${value}) > ${Number.MAX_SAFE_INTEGER}`;
  return `${passes(result)} && !(${operands.map(passes).join(" || ")})`;
}

type Evaluator = (runtime: typeof scalarRuntime, ...operands: readonly Scalar[]) => Scalar;
const evaluators = new Map<string, Evaluator>();

/** The result of an elementwise op on one element of each operand. */
export function evaluate(op: Operation, operands: readonly Scalar[]): Scalar {
  const expression = javascriptFor(op, ["a", "b", "c"]);
  const evaluator =
    evaluators.get(expression) ?? (new Function("$", "a", "b", "c", `return ${expression}`) as Evaluator);
  evaluators.set(expression, evaluator);
  return evaluator(scalarRuntime, ...operands);
}
