/**
 * Proves inequalities that ranges alone cannot, because both sides grow with one size. To show that a tile lies inside
 * its tensor, given that 128 divides M and that m < ⌈M / 128⌉:
 *
 *   M − 128·m − 128 ≥ 0   ⇐   M − 128·(⌈M / 128⌉ − 1) − 128 ≥ 0   ⇐   M − M ≥ 0
 *
 * Each step replaces the newest unknown by a bound on the side that can only make the sum smaller.
 */
import { safeIntegerOf } from "../arith/build.ts";
import * as arith from "../arith/ops.ts";
import { isInteger } from "../dtype.ts";
import type { Value } from "../structure/operation.ts";
import { elementOf } from "../structure/type.ts";
import { gcd, type IntegerFacts } from "./integer-facts.ts";

/** constant + Σ coefficient · unknown */
export interface LinearForm {
  readonly constant: number;
  readonly terms: ReadonlyMap<Value, number>;
}

const number = (constant: number): LinearForm => ({ constant, terms: new Map() });

/** p·a + q·b */
function combine(p: number, a: LinearForm, q: number, b: LinearForm): LinearForm {
  const terms = new Map<Value, number>();
  for (const unknown of [...a.terms.keys(), ...b.terms.keys()]) {
    const coefficient = p * (a.terms.get(unknown) ?? 0) + q * (b.terms.get(unknown) ?? 0);
    if (coefficient !== 0) terms.set(unknown, coefficient);
  }
  return { constant: p * a.constant + q * b.constant, terms };
}

const deepestForm = 12;

export function linearForm(value: Value, facts: IntegerFacts, depth = 0): LinearForm {
  const { least, greatest } = facts.of(value);
  if (least === greatest) return number(least);
  const op = value.producer;
  const operand = (position: number): LinearForm => linearForm(op?.operands[position] as Value, facts, depth + 1);
  if (op && depth < deepestForm && facts.isExact(value)) {
    if (op.is(arith.Splat) || (op.is(arith.Cast) && isInteger(elementOf(op.source.type)))) return operand(0);
    if (op.is(arith.Add) || op.is(arith.Sub)) return combine(1, operand(0), op.is(arith.Add) ? 1 : -1, operand(1));
    if (op.is(arith.Mul)) {
      const [a, b] = [operand(0), operand(1)];
      if (b.terms.size === 0) return combine(b.constant, a, 0, b);
      if (a.terms.size === 0) return combine(0, a, a.constant, b);
    }
  }
  return { constant: 0, terms: new Map([[value, 1]]) };
}

/** scale · unknown is at most, or at least, `form`. */
interface Bound {
  readonly scale: number;
  readonly form: LinearForm;
}

function boundsOf(unknown: Value, side: "upper" | "lower", facts: IntegerFacts): Bound[] {
  const upper = side === "upper";
  const bound = (value: Value, offset = 0, scale = 1): Bound => ({
    scale,
    form: combine(1, linearForm(value, facts), 1, number(offset)),
  });
  const fact = facts.of(unknown);
  const op = unknown.producer;
  const bounds: Bound[] = [];
  if (upper && fact.below) bounds.push(bound(fact.below, -(gcd(fact.divisor, facts.of(fact.below).divisor) || 1)));
  if (op?.is(upper ? arith.Min : arith.Max)) bounds.push(...op.operands.map((operand) => bound(operand)));
  if (op?.is(arith.Div) || op?.is(arith.CeilDiv)) {
    const scale = safeIntegerOf(op.right) ?? 0;
    const dividend = facts.of(op.left);
    if (scale > 0 && dividend.least >= 0) {
      const slack = scale - gcd(dividend.divisor, scale);
      const roundsUp = op.name === arith.CeilDiv.name;
      bounds.push(bound(op.left, upper === roundsUp ? (upper ? slack : -slack) : 0, scale));
    }
  }
  return [...bounds, { scale: 1, form: number(upper ? fact.greatest : fact.least) }];
}

const mostAttempts = 64;

/** Whether `left + offset ≤ right` always holds. False means only that no proof was found. */
export function provesAtMost(left: Value | number, right: Value | number, facts: IntegerFacts, offset = 0): boolean {
  const formOf = (side: Value | number): LinearForm =>
    typeof side === "number" ? number(side) : linearForm(side, facts);
  let attempts = 0;
  const isNonNegative = ({ constant, terms }: LinearForm): boolean => {
    if (![constant, ...terms.values()].every(Number.isSafeInteger) || ++attempts > mostAttempts) return false;
    if (terms.size === 0) return constant >= 0;
    const [newest, coefficient] = [...terms].reduce((a, b) => (a[0].id > b[0].id ? a : b));
    const rest = { constant, terms: new Map([...terms].filter(([unknown]) => unknown !== newest)) };
    return boundsOf(newest, coefficient < 0 ? "upper" : "lower", facts).some(({ scale, form }) =>
      isNonNegative(combine(scale, rest, coefficient, form)),
    );
  };
  return isNonNegative(combine(1, formOf(right), -1, combine(1, formOf(left), 1, number(offset))));
}
