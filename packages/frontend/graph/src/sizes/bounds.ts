/** What holds of sizes whatever their symbols are. Nothing here looks at an example, or leaves a guard. */
import {
  divided,
  type Factor,
  floorDiv,
  isNumber,
  minus,
  monomialsOf,
  plus,
  type Size,
  type Symbolic,
  sizeOf,
  sumOf,
  times,
} from "./size.ts";

function rangeOfFactor(factor: Factor): [least: number, greatest: number] {
  if (factor.kind === "symbol") return [factor.least, factor.greatest];
  const [least, greatest] = rangeOf(factor.of).map((bound) => Math.floor(bound / factor.by));
  return [Math.max(least, factor.least), Math.min(greatest, factor.greatest)];
}

/** It takes each monomial by itself, and so may be too wide. */
export function rangeOf(size: Size): [least: number, greatest: number] {
  let [least, greatest] = [0, 0];
  for (const { coefficient, factors } of monomialsOf(size)) {
    const ranges = factors.map(rangeOfFactor);
    const ends = [0, 1].map((end) => ranges.reduce((product, range) => product * range[end], coefficient));
    least += Math.min(...ends);
    greatest += Math.max(...ends);
  }
  return [least, greatest];
}

/** Positions ask the same questions thousands of times. An answer lasts until a guard narrows one of its factors. */
const verdicts = new WeakMap<Symbolic, { readonly bounds: string; readonly holds: boolean }>();

/** All that a proof about a size can rest on. */
function boundsIn({ monomials }: Symbolic): string {
  let text = "";
  for (const { factors } of monomials)
    for (const factor of factors)
      text += `${factor.least} ${factor.greatest} ${factor.kind === "quotient" ? boundsIn(factor.of) : ""}`;
  return text;
}

/** False means only that no proof was found. */
export function provesAtMost(left: Size, right: Size): boolean {
  if (isNumber(left) && isNumber(right)) return left <= right;
  const gap = minus(right, left);
  if (isNumber(gap)) return gap >= 0;
  const bounds = boundsIn(gap);
  const earlier = verdicts.get(gap);
  if (earlier?.bounds === bounds) return earlier.holds;
  const holds = provesNotNegative(gap);
  verdicts.set(gap, { bounds, holds });
  return holds;
}

function provesNotNegative(gap: Symbolic): boolean {
  if (rangeOf(gap)[0] >= 0) return true;
  // With each factor counted from its least, b·s − s is b′·s′ + b′, in which nothing is negative.
  const fromLeast = (factor: Factor): Size => plus(sizeOf(gap.scope, factor), rangeOfFactor(factor)[0]);
  const shifted = sumOf(
    gap.monomials.map(({ coefficient, factors }) => factors.map(fromLeast).reduce(times, coefficient)),
  );
  return monomialsOf(shifted).every(({ coefficient }) => coefficient >= 0) || provesWithoutQuotient(gap);
}

/** c·⌊x / d⌋ lies between c·x / d and c·(x − d + 1) / d. A whole number that is more than −1 is not negative. */
function provesWithoutQuotient(gap: Symbolic): boolean {
  for (const { coefficient, factors } of gap.monomials) {
    const [factor] = factors;
    if (factors.length !== 1 || factor.kind !== "quotient") continue;
    const others = minus(gap, times(sizeOf(gap.scope, factor), coefficient));
    const dividend = coefficient < 0 ? factor.of : minus(factor.of, factor.by - 1);
    return provesAtMost(1 - factor.by, plus(times(others, factor.by), times(dividend, coefficient)));
  }
  return false;
}

export const provesBelow = (left: Size, right: Size): boolean => provesAtMost(plus(left, 1), right);

/** Bounds on ⌊size / by⌋, for a positive divisor. They are one size wherever the quotient can be written as one. */
export function quotientBounds(size: Size, by: Size): [least: Size, greatest: Size] {
  if (isNumber(by)) return [floorDiv(size, by), floorDiv(size, by)];
  const [whole, rest] = divided(size, by);
  const [least, greatest] = rangeOf(rest);
  const [isPositive, isNegative] = [provesAtMost(0, rest), provesBelow(rest, 0)];
  const below = isPositive ? 0 : provesAtMost(times(by, -1), rest) ? -1 : isNegative ? rest : least;
  const above = isNegative ? -1 : provesBelow(rest, by) ? 0 : isPositive ? rest : greatest;
  return [plus(whole, below), plus(whole, above)];
}
