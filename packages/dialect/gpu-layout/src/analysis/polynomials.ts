/**
 * Integer tiles, multiplied out. A term is a number, times some scalars, times at most one coordinate of the tile:
 *
 *   (64·m + iota₀) · stride + 32·k + iota₁    is    64·m·stride + stride·iota₀ + 32·k + iota₁
 *
 * Only arithmetic that cannot wrap is opened. Any other scalar is a factor, and any other tile has no polynomial.
 */
import {
  arith,
  arithmetic,
  type Builder,
  constantOf,
  elementOf,
  type IntegerFacts,
  index,
  isFloat,
  type Operation,
  type Value,
} from "@core/ir";
import { Broadcast, Iota, Permute } from "../ir/block/tiles.ts";
import { isTile, tileType } from "../ir/block/types.ts";

export interface Term {
  readonly coefficient: number;
  /** From the oldest to the newest. */
  readonly factors: readonly Value[];
  /** The axis of the tile whose coordinate is one more factor. */
  readonly axis?: number;
}

/** No two terms are alike, and none is zero. */
export type Polynomial = readonly Term[];

export const numeral = (coefficient: number): Polynomial => sum([{ coefficient, factors: [] }]);
export const unknown = (scalar: Value): Polynomial => [{ coefficient: 1, factors: [scalar] }];
export const negated = (terms: Polynomial): Polynomial =>
  terms.map((term) => ({ ...term, coefficient: -term.coefficient }));

export function sum(...polynomials: readonly Polynomial[]): Polynomial {
  const merged = new Map<string, Term>();
  for (const term of polynomials.flat()) {
    const key = `${term.axis} ${term.factors.map(({ id }) => id)}`;
    merged.set(key, { ...term, coefficient: term.coefficient + (merged.get(key)?.coefficient ?? 0) });
  }
  return [...merged.values()].filter(({ coefficient }) => coefficient !== 0);
}

export const varies = ({ axis }: Term): boolean => axis !== undefined;

/** Undefined if both have coordinates. */
export function times(left: Polynomial, right: Polynomial): Polynomial | undefined {
  if (left.some(varies) && right.some(varies)) return undefined;
  const productOf = (a: Term, b: Term): Term => ({
    coefficient: a.coefficient * b.coefficient,
    factors: [...a.factors, ...b.factors].sort((x, y) => x.id - y.id),
    axis: a.axis ?? b.axis,
  });
  return sum(left.flatMap((a) => right.map((b) => productOf(a, b))));
}

/** `term` over a divisor without a coordinate, if nothing remains. */
export function quotient(term: Term, divisor: Term): Term | undefined {
  const factors = [...term.factors];
  for (const factor of divisor.factors) {
    if (!factors.includes(factor)) return undefined;
    factors.splice(factors.indexOf(factor), 1);
  }
  const coefficient = term.coefficient / divisor.coefficient;
  return Number.isInteger(coefficient) ? { ...term, coefficient, factors } : undefined;
}

/** A polynomial of the source of a broadcast or a permutation, in the axes of its result. */
export const movedBy = (op: Operation, terms: Polynomial): Polynomial =>
  terms.map((term) =>
    op.is(Permute) && term.axis !== undefined ? { ...term, axis: op.order.indexOf(term.axis) } : term,
  );

/** Computes a polynomial without coordinates, as an index. Older factors go first, so that more can leave a loop. */
export function materialise(builder: Builder, terms: Polynomial): Value {
  const { add, cast, mul, number } = arithmetic(builder);
  const age = ({ factors }: Term): number => factors.at(-1)?.id ?? Number.MAX_SAFE_INTEGER;
  const values = terms
    .toSorted((a, b) => age(a) - age(b))
    .map(({ coefficient, factors }) =>
      factors.length === 0
        ? number(coefficient, index)
        : mul(factors.map((factor) => cast(factor, index)).reduce(mul), coefficient),
    );
  return values.length === 0 ? number(0, index) : values.reduce(add);
}

/** Products of sums grow fast, and no address needs more. */
const mostTerms = 64;

export class Polynomials {
  readonly #facts: IntegerFacts;
  readonly #known = new Map<Value, Polynomial | undefined>();

  constructor(facts: IntegerFacts) {
    this.#facts = facts;
  }

  of(value: Value): Polynomial | undefined {
    if (!this.#known.has(value)) this.#known.set(value, this.#derive(value));
    return this.#known.get(value);
  }

  #derive(value: Value): Polynomial | undefined {
    const element = elementOf(value.type);
    if (isFloat(element)) return undefined;
    const terms = value.producer && this.#open(value.producer, value);
    if (terms && terms.length <= mostTerms && terms.every(({ coefficient }) => Number.isSafeInteger(coefficient)))
      return terms;
    // An index does not hold every integer of 64 bits.
    return !isTile(value) && (element === index || element.bits <= 32) ? unknown(value) : undefined;
  }

  #open(op: Operation, value: Value): Polynomial | undefined {
    if (op.is(arith.Constant)) return numeral(Number(op.value));
    if (op.is(arith.Splat)) return this.of(op.scalar);
    if (op.is(Broadcast) || op.is(Permute)) {
      const terms = this.of(op.operands[0]);
      return terms && movedBy(op, terms);
    }
    if (!this.#facts.isExact(value)) return undefined;
    if (op.is(Iota)) return tileType(value).shape[op.axis] > 1 ? [{ coefficient: 1, factors: [], axis: op.axis }] : [];
    const [a, b] = op.definition.elementwise ? op.operands.map((operand) => this.of(operand)) : [];
    if (a && op.definition === arith.Cast) return a;
    if (a && op.definition === arith.Neg) return negated(a);
    if (!a || !b) return undefined;
    if (op.definition === arith.Add) return sum(a, b);
    if (op.definition === arith.Sub) return sum(a, negated(b));
    if (op.definition === arith.Mul) return times(a, b);
    if (op.definition !== arith.Div) return undefined;
    const parts = a.map((term) => quotient(term, { coefficient: Number(constantOf(op.operands[1])), factors: [] }));
    return parts.every((part) => part !== undefined) ? parts : undefined;
  }
}
