/** Arithmetic as users write it: operands of mixed types and shapes are brought together, and then one op applies. */
import {
  arith,
  arithmetic,
  bool,
  checkAxis,
  constant,
  type DType,
  elementOf,
  f32,
  i32,
  isFloat,
  refuse,
  Value,
} from "@core/ir";
import { Reduce, type ReductionKind } from "@dialect/gpu-layout/block";
import { commonType, scalarOf, type Term } from "./promotion.ts";
import { broadcast, commonShape, type Shape, shapeOf } from "./shapes.ts";
import { here } from "./trace.ts";

/** Takes the operands' common type to the one in which an op computes. */
export type Domain = (common: DType) => DType;

export const anything: Domain = (common) => common;
export const numbers: Domain = (common) => (common === bool ? i32 : common);
export const floats: Domain = (common) => (isFloat(common) ? common : f32);
export const bits: Domain = (common) =>
  isFloat(common) ? refuse(`this takes integers, not ${common.name}`, "convert with .to(i32) or .bitcast(…)") : common;
export const integers: Domain = (common) => numbers(bits(common));

export function convert(term: Term, dtype: DType): Value {
  return term instanceof Value ? arithmetic(here()).cast(term, dtype) : constant(here(), scalarOf(term, dtype), dtype);
}

/** Converts before it broadcasts, since that is less work. */
export const conform = (term: Term, dtype: DType, shape: Shape): Value => broadcast(convert(term, dtype), shape);

const shapeOfAll = (terms: readonly Term[]): Shape =>
  commonShape(terms.filter((term) => term instanceof Value).map(shapeOf));

function unify(terms: readonly Term[], domain: Domain, shape: Shape = shapeOfAll(terms)): Value[] {
  const dtype = domain(commonType(terms));
  return terms.map((term) => conform(term, dtype, shape));
}

export function unary(definition: arith.UnaryDefinition, domain: Domain, term: Term): Value {
  const [source] = unify([term], domain);
  return here().value(definition, { source });
}

export function binary(definition: arith.BinaryDefinition, domain: Domain, a: Term, b: Term): Value {
  const [left, right] = unify([a, b], domain);
  return here().value(definition, { left, right });
}

export function fusedMultiplyAdd(a: Term, b: Term, c: Term): Value {
  const [left, right, addend] = unify([a, b, c], floats);
  return here().value(arith.Fma, { left, right, addend });
}

export function checkPredicate(condition: Term): Value {
  const dtype = commonType([condition]);
  if (dtype !== bool) refuse(`a condition is a bool, not ${dtype.name}`, "compare it, as in x.ne(0)");
  return convert(condition, bool);
}

export function select(condition: Term, a: Term, b: Term): Value {
  const shape = shapeOfAll([condition, a, b]);
  const [whenTrue, whenFalse] = unify([a, b], anything, shape);
  return here().value(arith.Select, { condition: broadcast(checkPredicate(condition), shape), whenTrue, whenFalse });
}

/** Truncation rounded the quotient up exactly where the remainder and the divisor have opposite signs. */
function wasRoundedUp(remainder: Value, divisor: Value): Value {
  const { and, less } = arithmetic(here());
  const [left, right] = [and(less(remainder, 0), less(0, divisor)), and(less(0, remainder), less(divisor, 0))];
  return here().value(arith.Or, { left, right });
}

export function flooredQuotient(a: Term, b: Term): Value {
  const [dividend, divisor] = unify([a, b], numbers);
  const { cast, div, rem, sub } = arithmetic(here());
  const dtype = elementOf(dividend.type);
  if (isFloat(dtype)) return here().value(arith.Floor, { source: div(dividend, divisor) });
  return sub(div(dividend, divisor), cast(wasRoundedUp(rem(dividend, divisor), divisor), dtype));
}

export function flooredRemainder(a: Term, b: Term): Value {
  const [dividend, divisor] = unify([a, b], numbers);
  const { add, rem, select } = arithmetic(here());
  const remainder = rem(dividend, divisor);
  return select(wasRoundedUp(remainder, divisor), add(remainder, divisor), remainder);
}

/** Integers are whole already, and would lose digits on the way through f32. */
export function roundWith(definition: arith.UnaryDefinition, source: Value): Value {
  return isFloat(elementOf(source.type)) ? here().value(definition, { source }) : source;
}

export function truncate(source: Value): Value {
  const isNegative = binary(arith.Less, numbers, source, 0);
  return select(isNegative, roundWith(arith.Ceil, source), roundWith(arith.Floor, source));
}

export function reduce(kind: ReductionKind, tile: Value, axis: number): Value {
  if (axis === undefined) refuse("a reduction takes an axis", "to compare two values, write maximum or minimum");
  if (typeof axis !== "number") refuse("a reduction's axis is a number", "to compare two values, write a.maximum(b)");
  const source = convert(tile, numbers(elementOf(tile.type)));
  return here().value(Reduce, { source, kind, axis: checkAxis(axis, shapeOf(tile).length) });
}
