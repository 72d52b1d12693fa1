/** The type in which mixed operands meet, and how a JavaScript number takes it. */
import {
  bool,
  convertScalar,
  type DType,
  dtypes,
  elementOf,
  f32,
  formatOf,
  i16,
  i32,
  i64,
  index,
  integerLimits,
  isBigInteger,
  isFloat,
  refuse,
  type Scalar,
  Value,
} from "@core/ir";

export type Literal = number | bigint | boolean;
/** An operand: a value of the IR, or a literal that has yet to take a type. */
export type Term = Value | Literal;

export const isLiteral = (value: unknown): value is Literal => ["number", "bigint", "boolean"].includes(typeof value);

export function checkDType(dtype: DType): DType {
  if (Object.values(dtypes).includes(dtype)) return dtype;
  return refuse(`expected an element type, such as f32, not ${typeof dtype === "string" ? `"${dtype}"` : dtype}`);
}

/** Floats win over integers, and integers over bool. Within a class, the result holds every value of both. */
export function promote(a: DType, b: DType): DType {
  if (a === b || b === bool) return a;
  if (a === bool) return b;
  if (isFloat(a) !== isFloat(b)) return isFloat(a) ? a : b;
  const [narrow, wide] = a.bits < b.bits || (a.bits === b.bits && a === index) ? [a, b] : [b, a];
  if (isFloat(a)) return a.bits === b.bits ? f32 : wide;
  if (a.class === b.class || (wide.class === "signed" && wide.bits > narrow.bits) || narrow === index) return wide;
  return (
    [i16, i32, i64].find((signed) => signed.bits > wide.bits) ??
    refuse(`no type holds both ${a.name} and ${b.name}`, "convert one of them, as in x.to(i64)")
  );
}

function typeOfLiteral(literal: Literal): DType {
  if (typeof literal === "boolean") return bool;
  if (typeof literal === "bigint") return i64;
  return !Number.isSafeInteger(literal) ? f32 : Math.abs(literal) < 2 ** 31 ? i32 : index;
}

/** A literal follows the values beside it, unless it is a fraction among integers or a number among bools. */
export function commonType(terms: readonly Term[]): DType {
  const typed = terms.filter((term) => term instanceof Value).map((value) => elementOf(value.type));
  const common = typed.reduce(promote, bool);
  const literals = terms.filter((term): term is Literal => !(term instanceof Value));
  if (common === bool) return literals.map(typeOfLiteral).reduce(promote, bool);
  const hasFraction = literals.some((literal) => typeof literal === "number" && !Number.isInteger(literal));
  return hasFraction ? promote(common, f32) : common;
}

function overflows(given: number, rounded: number, dtype: DType): boolean {
  // Floats of 8 bits or less saturate, so the rounded value does not tell.
  if (dtype.bits <= 8) return given !== rounded && Math.abs(given) > (formatOf(dtype)?.largest ?? 0);
  return Number.isFinite(given) && !Number.isFinite(rounded);
}

/** Floats round. A literal that would overflow, wrap or lose its fraction is refused. */
export function scalarOf(literal: Literal, dtype: DType): Scalar {
  const given = typeof literal === "boolean" ? Number(literal) : literal;
  const scalar = convertScalar(given, dtype);
  const [least, greatest] = dtype === index ? [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER] : integerLimits(dtype);
  const fits = isFloat(dtype)
    ? !overflows(Number(given), Number(scalar), dtype)
    : (typeof given === "bigint" || Number.isSafeInteger(given)) && given >= least && given <= greatest;
  if (fits) return scalar;
  const advice = isBigInteger(dtype)
    ? "write a large integer as a bigint"
    : "convert to a wider type first, with .to(…)";
  return refuse(`${dtype.name} cannot hold ${literal}`, advice);
}
