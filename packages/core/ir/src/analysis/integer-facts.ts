import { safeIntegerOf } from "../arith/build.ts";
import * as arith from "../arith/ops.ts";
import { type DType, integerLimits, isFloat } from "../dtype.ts";
import { counterOf } from "../flow/build.ts";
import { For, If } from "../flow/ops.ts";
import type { AnyOpDefinition, IntegerFact } from "../structure/definition.ts";
import { Operation, type Value } from "../structure/operation.ts";
import { elementOf } from "../structure/type.ts";

export const between = (least: number, greatest: number, divisor = 1): IntegerFact => ({ least, greatest, divisor });
export const exactly = (value: number): IntegerFact => between(value, value, Math.abs(value));
export const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

const either = (a: IntegerFact, b: IntegerFact): IntegerFact =>
  between(Math.min(a.least, b.least), Math.max(a.greatest, b.greatest), gcd(a.divisor, b.divisor));

/** The range of a function that is monotonic in each operand. */
function corners(a: IntegerFact, b: IntegerFact, apply: (a: number, b: number) => number, divisor = 1): IntegerFact {
  const values = [a.least, a.greatest].flatMap((x) => [apply(x, b.least), apply(x, b.greatest)]);
  return between(Math.min(...values), Math.max(...values), Number.isSafeInteger(divisor) ? divisor : 1);
}

const quotient =
  (round: (value: number) => number): Transfer =>
  (a, b) =>
    b.least > 0
      ? corners(
          a,
          b,
          (x, y) => round(x / y),
          b.least === b.greatest && a.divisor % b.least === 0 ? a.divisor / b.least : 1,
        )
      : between(a.least >= 0 && b.least >= 0 ? 0 : -magnitude(a), magnitude(a));

const magnitude = (fact: IntegerFact): number => Math.max(-fact.least, fact.greatest);

const mergeBits: Transfer = (a, b) =>
  a.least >= 0 && b.least >= 0 ? between(0, a.greatest + b.greatest, lowestBit(gcd(a.divisor, b.divisor))) : undefined;

const lowestBit = (value: number): number => (value === 0 ? 0 : gcd(value, 2 ** 52));

/** The fact of a result, before any wrapping. */
type Transfer = (a: IntegerFact, b: IntegerFact, c: IntegerFact) => IntegerFact | undefined;

const transfers = new Map<AnyOpDefinition, Transfer>([
  [arith.Splat, (a) => a],
  [arith.Cast, (a) => a],
  [arith.Neg, (a) => between(-a.greatest, -a.least, a.divisor)],
  [arith.Abs, (a) => between(0, magnitude(a), a.divisor)],
  [arith.Add, (a, b) => corners(a, b, (x, y) => x + y, gcd(a.divisor, b.divisor))],
  [arith.Sub, (a, b) => corners(a, b, (x, y) => x - y, gcd(a.divisor, b.divisor))],
  [arith.Mul, (a, b) => corners(a, b, (x, y) => x * y, a.divisor * b.divisor)],
  [arith.Min, (a, b) => corners(a, b, Math.min, gcd(a.divisor, b.divisor))],
  [arith.Max, (a, b) => corners(a, b, Math.max, gcd(a.divisor, b.divisor))],
  [arith.Div, quotient(Math.trunc)],
  [arith.CeilDiv, quotient(Math.ceil)],
  [
    arith.Rem,
    (a, b) => {
      if (b.least === b.greatest && a.divisor % b.least === 0) return exactly(0);
      const divisor = gcd(a.divisor, b.divisor);
      const bound = b.least > 0 ? b.greatest - divisor : Number.POSITIVE_INFINITY;
      return between(Math.max(Math.min(a.least, 0), -bound), Math.min(Math.max(a.greatest, 0), bound), divisor);
    },
  ],
  [
    arith.And,
    (a, b) => {
      const masks = [a, b].filter((fact) => fact.least >= 0).map((fact) => fact.greatest);
      return masks.length > 0 ? between(0, Math.min(...masks)) : undefined;
    },
  ],
  [arith.Or, mergeBits],
  [arith.Xor, mergeBits],
  [arith.ShiftRight, (a) => between(Math.min(a.least, 0), Math.max(a.greatest, 0))],
  [arith.Select, (_, a, b) => either(a, b)],
]);

const limits = new Map<DType, IntegerFact>();

function limitsOf(dtype: DType): IntegerFact {
  const [least, greatest] = limits.has(dtype) ? [] : integerLimits(dtype);
  if (least !== undefined) limits.set(dtype, between(Number(least), Number(greatest)));
  return limits.get(dtype) as IntegerFact;
}

/**
 * Ranges and divisors of integers, found on demand. An op of another dialect takes part through its declaration's
 * `fact`. The answers stay true while rewrites keep each value's meaning.
 */
export class IntegerFacts {
  readonly #known = new Map<Value, IntegerFact>();
  readonly #exact = new Set<Value>();
  readonly #assumed = new Map<Value, Partial<IntegerFact>[]>();

  /** `truths` are conditions known to hold wherever the facts are used. */
  constructor(truths: readonly Value[] = []) {
    for (const truth of truths) this.#assume(truth);
  }

  of(value: Value): IntegerFact {
    const fact = this.#known.get(value) ?? this.#compute(value);
    this.#known.set(value, fact);
    return fact;
  }

  isMultiple(value: Value, divisor: number): boolean {
    return this.of(value).divisor % divisor === 0;
  }

  fits(value: Value, dtype: DType): boolean {
    return contains(limitsOf(dtype), this.of(value));
  }

  /** Whether the op that defines `value` is known not to wrap, so that the algebra of integers applies to it. */
  isExact(value: Value): boolean {
    this.of(value);
    return this.#exact.has(value);
  }

  #compute(value: Value): IntegerFact {
    const dtype = elementOf(value.type);
    const derived = this.#derive(value);
    const whole = limitsOf(dtype);
    // Doubles count exactly only up to 2^53. An index never passes that, by its definition.
    const exact = derived && contains(whole, derived) && magnitude(derived) <= Number.MAX_SAFE_INTEGER;
    if (exact || dtype.name === "index") this.#exact.add(value);
    const unknown = dtype.name === "index" && derived ? clampTo(derived, whole) : whole;
    return (this.#assumed.get(value) ?? []).reduce<IntegerFact>(refine, exact ? derived : unknown);
  }

  #derive(value: Value): IntegerFact | undefined {
    const op = value.owner instanceof Operation ? value.owner : value.owner.owner;
    if (op.is(arith.Constant)) return exactly(Number(op.value));
    if (op.is(For)) {
      if (value !== counterOf(op)) return undefined;
      const [lower, upper, step] = [this.of(op.lower), this.of(op.upper), this.of(op.step)];
      const greatest = Math.max(lower.least, upper.greatest - 1);
      return { ...between(lower.least, greatest, gcd(lower.divisor, step.divisor)), below: op.upper };
    }
    if (op.is(If))
      return op.regions.map(({ terminator }) => this.of(terminator.operands[value.position])).reduce(either);
    const transfer = transfers.get(op.definition);
    if (!transfer) return op.definition.fact?.(op, value, this);
    if (op.operands.some((operand) => isFloat(elementOf(operand.type)))) return undefined;
    if (elementOf(value.type).class === "bool" && op.is(arith.Cast)) return undefined;
    const [a, b, c] = op.operands.map((operand) => this.of(operand));
    return transfer(a, b, c);
  }

  /** Learns from `x % c == 0`, from a comparison with a constant, and from conjunctions of those. */
  #assume(truth: Value): void {
    const op = truth.producer;
    if (op?.operands.length !== 2 || isFloat(elementOf(op.operands[0].type))) return;
    const learn = (value: Value, fact: Partial<IntegerFact>): void => {
      this.#assumed.set(value, [...(this.#assumed.get(value) ?? []), fact]);
    };
    const [left, right] = op.operands;
    const [low, high] = op.operands.map(safeIntegerOf);
    if (op.is(arith.And)) {
      for (const operand of op.operands) this.#assume(operand);
    } else if (op.is(arith.Less) || op.is(arith.LessEqual)) {
      const gap = op.is(arith.Less) ? 1 : 0;
      if (high !== undefined) learn(left, { greatest: high - gap });
      if (low !== undefined) learn(right, { least: low + gap });
    } else if (op.is(arith.Equal) && high !== undefined) {
      learn(left, exactly(high));
      const remainder = left.definedBy(arith.Rem);
      const modulus = remainder && safeIntegerOf(remainder.right);
      if (high === 0 && modulus) learn(remainder.left, { divisor: Math.abs(modulus) });
    }
  }
}

const contains = (outer: IntegerFact, inner: IntegerFact): boolean =>
  outer.least <= inner.least && inner.greatest <= outer.greatest;

/** An index whose bounds pass 2^53 keeps its sign and its divisor. */
function clampTo(fact: IntegerFact, whole: IntegerFact): IntegerFact {
  const least = Math.abs(fact.least) > Number.MAX_SAFE_INTEGER ? whole.least : fact.least;
  return {
    ...fact,
    least,
    greatest: Math.abs(fact.greatest) > Number.MAX_SAFE_INTEGER ? whole.greatest : fact.greatest,
  };
}

function refine(
  fact: IntegerFact,
  { least = fact.least, greatest = fact.greatest, divisor = 1 }: Partial<IntegerFact>,
): IntegerFact {
  return {
    ...fact,
    least: Math.max(fact.least, least),
    greatest: Math.min(fact.greatest, greatest),
    divisor: fact.divisor && divisor && (fact.divisor / gcd(fact.divisor, divisor)) * divisor,
  };
}
