/**
 * A size is a whole number, or a polynomial over the sizes that a model leaves free:
 *
 *   384·batch·length          past + length          ⌊(height + 1) / 2⌋·⌊(width + 1) / 2⌋
 *
 * Each polynomial exists once in its scope, so `===` says whether two sizes are equal whatever the symbols are.
 */
import { gcd, refuse, Term } from "@core/ir";
import type { SizeScope } from "./scope.ts";

/** A whole number, or one that a model leaves free until it runs. */
export type Size = number | Symbolic;

/** What polynomials multiply. None is negative, and guards narrow the range. */
export type Factor = { readonly key: string; least: number; greatest: number } & (
  | { readonly kind: "symbol" }
  | { readonly kind: "quotient"; readonly of: Symbolic; readonly by: number }
);

export interface Monomial {
  readonly coefficient: number;
  /** In the order of their keys. A power repeats its factor. */
  readonly factors: readonly Factor[];
}

export class Symbolic extends Term {
  /** @internal */
  readonly scope: SizeScope;
  /** @internal The leading one first: by degree, and then by their factors. */
  readonly monomials: readonly Monomial[];
  readonly key: string;

  /** @internal `polynomial` makes these. */
  constructor(scope: SizeScope, monomials: readonly Monomial[], key: string) {
    super();
    this.scope = scope;
    this.monomials = monomials;
    this.key = key;
  }

  protected print(): string {
    return `⟨${this.key}⟩`;
  }

  override toString(): string {
    return this.text;
  }

  /** JavaScript's operators would join text, or compare NaN. */
  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.text;
    return refuse(
      "JavaScript's operators do not work on a free size, which is not known until the graph runs",
      "write sizes.add(a, b), or read x.shape, which has numbers, and compiles the graph for each",
    );
  }
}

export const isNumber = (size: Size): size is number => typeof size === "number";

export const monomialsOf = (size: Size): readonly Monomial[] =>
  isNumber(size) ? [{ coefficient: size, factors: [] }] : size.monomials;

const byKey = (a: Factor, b: Factor): number => (a.key < b.key ? -1 : Number(a.key > b.key));

function leadingFirst({ factors: a }: Monomial, { factors: b }: Monomial): number {
  const differs = a.findIndex((factor, at) => factor !== b[at]);
  return b.length - a.length || (differs < 0 ? 0 : byKey(a[differs], b[differs]));
}

const textOf = ({ coefficient, factors }: Monomial): string =>
  [...(coefficient === 1 && factors.length > 0 ? [] : [coefficient]), ...factors.map(({ key }) => key)].join("*");

/** The sum of those monomials. */
export function polynomial(scope: SizeScope, terms: readonly Monomial[]): Size {
  const sums: Monomial[] = [];
  for (const term of terms.toSorted(leadingFirst)) {
    const like = sums.length > 0 && leadingFirst(sums[sums.length - 1], term) === 0 ? sums.pop() : undefined;
    const coefficient = term.coefficient + (like?.coefficient ?? 0);
    if (coefficient !== 0) sums.push({ coefficient, factors: term.factors });
  }
  if (!sums[0]?.factors.length) return sums[0]?.coefficient ?? 0;
  const key = sums.map(textOf).join("+");
  const size = scope.polynomials.get(key) ?? new Symbolic(scope, sums, key);
  scope.polynomials.set(key, size);
  return size;
}

export const sizeOf = (scope: SizeScope, factor: Factor): Size =>
  polynomial(scope, [{ coefficient: 1, factors: [factor] }]);

/** One of the two is no number. */
const scopeOf = (a: Size, b: Size): SizeScope => ((isNumber(a) ? b : a) as Symbolic).scope;

type Operation = (a: Size, b: Size) => Size;

/** A model has few sizes, and its positions combine the same pairs again and again. `operation` is commutative. */
function remembered(operation: Operation): Operation {
  const results = new WeakMap<Symbolic, Map<Size, Size>>();
  return (a, b) => {
    const [symbolic, other] = isNumber(a) ? [b as Symbolic, a] : [a, b];
    const known = results.get(symbolic) ?? new Map<Size, Size>();
    if (known.size === 0) results.set(symbolic, known);
    if (!known.has(other)) known.set(other, operation(a, b));
    return known.get(other) as Size;
  };
}

const added = remembered((a, b) => polynomial(scopeOf(a, b), [...monomialsOf(a), ...monomialsOf(b)]));

const multiplied = remembered((a, b) => {
  const products = monomialsOf(a).flatMap((left) =>
    monomialsOf(b).map((right) => ({
      coefficient: left.coefficient * right.coefficient,
      factors: [...left.factors, ...right.factors].sort(byKey),
    })),
  );
  return polynomial(scopeOf(a, b), products);
});

export function plus(a: Size, b: Size): Size {
  if (isNumber(a) && isNumber(b)) return a + b + 0;
  return a === 0 ? b : b === 0 ? a : added(a, b);
}

export function times(a: Size, b: Size): Size {
  if (isNumber(a) && isNumber(b)) return a * b + 0;
  return a === 1 ? b : b === 1 ? a : multiplied(a, b);
}

export const minus = (a: Size, b: Size): Size => plus(a, times(b, -1));
export const sumOf = (sizes: readonly Size[]): Size => sizes.reduce(plus, 0);
export const productOf = (sizes: readonly Size[]): Size => sizes.reduce(times, 1);

/** The greatest number that divides every coefficient, and so every value. */
export const contentOf = (size: Size): number =>
  monomialsOf(size).reduce((common, { coefficient }) => gcd(Math.abs(coefficient), common), 0);

/** What is left of `factors` without those of `divisor`, if it has them all. */
function without(factors: readonly Factor[], divisor: readonly Factor[]): Factor[] | undefined {
  const left = [...factors];
  for (const factor of divisor) {
    if (!left.includes(factor)) return undefined;
    left.splice(left.indexOf(factor), 1);
  }
  return left;
}

/** As `whole · by + rest`, by long division. The rest is zero if `by` divides the polynomial. */
export function divided(size: Size, by: Size): [whole: Size, rest: Size] {
  if (isNumber(size)) return isNumber(by) ? [Math.floor(size / by), size - Math.floor(size / by) * by] : [0, size];
  const [leading] = monomialsOf(by);
  let [whole, rest]: Size[] = [0, size];
  for (let at = 0; at < monomialsOf(rest).length && rest !== 0; ) {
    const term = monomialsOf(rest)[at];
    const factors = without(term.factors, leading.factors);
    const ratio = term.coefficient / leading.coefficient;
    const coefficient = term.factors.length === 0 ? Math.floor(ratio) : ratio;
    if (factors && coefficient !== 0 && Number.isInteger(coefficient)) {
      const part = polynomial(size.scope, [{ coefficient, factors }]);
      [whole, rest] = [plus(whole, part), minus(rest, times(part, by))];
    } else at++;
  }
  return [whole, rest];
}

/** `size / by`, if that is whole whatever the symbols are. */
export function exactQuotient(size: Size, by: Size): Size | undefined {
  if (isNumber(size) && isNumber(by)) return size % by === 0 ? size / by + 0 : undefined;
  const [whole, rest] = by === 0 ? [] : divided(size, by);
  return rest === 0 ? whole : undefined;
}

/** A size that divides both: their greatest, unless the two are sums that share only some of their own factors. */
export function commonFactor(a: Size, b: Size): Size {
  const content = gcd(contentOf(a), contentOf(b));
  if (isNumber(a) || isNumber(b)) return content;
  const sharedBy = (monomials: readonly Monomial[]): Size => {
    const shared: Factor[] = [];
    for (const factor of monomials[0].factors)
      if (monomials.every(({ factors }) => without(factors, [...shared, factor]))) shared.push(factor);
    return polynomial(a.scope, [{ coefficient: 1, factors: shared }]);
  };
  const sums = [a, b].map((size) => {
    const sign = Math.sign(size.monomials[0].coefficient);
    return exactQuotient(size, times(sharedBy(size.monomials), sign * contentOf(size))) as Size;
  });
  const sum = sums.find((each) => sums.every((other) => exactQuotient(other, each) !== undefined)) ?? 1;
  return productOf([content, sharedBy([...a.monomials, ...b.monomials]), sum]);
}

/** ⌊size / by⌋, for a positive number. */
export function floorDiv(size: Size, by: number): Size {
  if (isNumber(size)) return Math.floor(size / by);
  const { scope, monomials } = size;
  const whole = polynomial(
    scope,
    monomials.map(({ coefficient, factors }) => ({ coefficient: Math.floor(coefficient / by), factors })),
  );
  const rest = minus(size, times(whole, by));
  if (isNumber(rest)) return whole;
  const common = rest.monomials.reduce((all, term) => (term.factors.length ? gcd(term.coefficient, all) : all), by);
  if (common > 1) return plus(whole, floorDiv(floorDiv(rest, common), by / common));
  // ⌊(⌊x / a⌋ + y) / b⌋ = ⌊(x + a·y) / (a·b)⌋
  for (const { coefficient, factors } of rest.monomials) {
    const [inner] = factors;
    if (coefficient !== 1 || factors.length !== 1 || inner.kind !== "quotient") continue;
    return plus(whole, floorDiv(plus(inner.of, times(minus(rest, sizeOf(scope, inner)), inner.by)), inner.by * by));
  }
  const key = `(${rest.key})/${by}`;
  const factor = scope.quotients.get(key) ?? { kind: "quotient", of: rest, by, key, least: 0, greatest: Infinity };
  scope.quotients.set(key, factor);
  return plus(whole, sizeOf(scope, factor));
}

export const ceilDiv = (size: Size, by: number): Size => floorDiv(plus(size, by - 1), by);
export const modulo = (size: Size, by: number): Size => minus(size, times(floorDiv(size, by), by));

/** The same polynomial, with something in place of each symbol. */
export function substituted(size: Size, replace: (symbol: Factor) => Size): Size {
  const factorOf = (factor: Factor): Size =>
    factor.kind === "symbol" ? replace(factor) : floorDiv(substituted(factor.of, replace), factor.by);
  if (isNumber(size)) return size;
  let total: Size = 0;
  for (const { coefficient, factors } of size.monomials)
    total = plus(
      total,
      factors.reduce<Size>((product, factor) => times(product, factorOf(factor)), coefficient),
    );
  return total;
}

/** Once for each time that it occurs. */
export const symbolsIn = (size: Size): Factor[] =>
  monomialsOf(size).flatMap(({ factors }) =>
    factors.flatMap((factor) => (factor.kind === "symbol" ? factor : symbolsIn(factor.of))),
  );

/** Orders sizes as they stand once every symbol is large. */
export const magnitudeOf = (size: Size): number => substituted(size, () => 2 ** 10) as number;
