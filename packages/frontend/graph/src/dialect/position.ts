/**
 * Positions as symbolic sums, so that index maps can be composed and then read. With 0 ≤ row and 0 ≤ column < 64:
 *
 *   (64·row + column) / 16  =  4·row + column/16            (64·row + column) % 16  =  column%16
 *   16·(x/16) + x%16        =  x
 *
 * Division rounds down. Every atom has a range, and that is what lets most quotients and remainders go. Coefficients, divisors
 * and ranges may be free sizes, and a rule then applies only where it holds for all their values.
 */
import { provesAtMost, provesBelow, quotientBounds } from "../sizes/bounds.ts";
import { isBelow } from "../sizes/decisions.ts";
import { type Shape, stridesOf } from "../sizes/shape.ts";
import { commonFactor, divided, exactQuotient, magnitudeOf, minus, plus, type Size, times } from "../sizes/size.ts";

interface Ranged {
  /** Equal for equal atoms. */
  readonly key: string;
  readonly least: Size;
  readonly greatest: Size;
}

/** A `variable` is supplied from outside. An `assumed` position may lie outside its range, and is then not to be used. */
export type Atom = Ranged &
  (
    | { readonly kind: "variable" }
    | { readonly kind: "assumed"; readonly of: Position }
    | { readonly kind: "quotient" | "remainder"; readonly of: Position; readonly by: Size }
  );

export type Term = readonly [atom: Atom, coefficient: Size];

export class Position implements Ranged {
  readonly terms: readonly Term[];
  readonly constant: Size;
  readonly key: string;
  readonly least: Size;
  readonly greatest: Size;

  static readonly #zero = new Position([], 0);

  private constructor(terms: readonly Term[], constant: Size) {
    const sums = new Map<string, Term>();
    for (const [atom, coefficient] of terms)
      sums.set(atom.key, [atom, plus(coefficient, sums.get(atom.key)?.[1] ?? 0)]);
    this.terms = [...sums.values()]
      .filter(([, coefficient]) => coefficient !== 0)
      .sort(([a], [b]) => (a.key < b.key ? -1 : 1));
    this.constant = plus(constant, 0);
    this.key = `(${this.terms.map(([{ key }, coefficient]) => `${coefficient}*${key}+`).join("")}${this.constant})`;
    [this.least, this.greatest] = [this.constant, this.constant];
    for (const [{ least, greatest }, coefficient] of this.terms) {
      const falls = isBelow(coefficient, 0);
      this.least = plus(this.least, times(falls ? greatest : least, coefficient));
      this.greatest = plus(this.greatest, times(falls ? least : greatest, coefficient));
    }
  }

  static constant(value: Size): Position {
    return value === 0 ? Position.#zero : new Position([], value);
  }

  static of(atom: Atom): Position {
    return atom.least === atom.greatest ? Position.constant(atom.least) : new Position([[atom, 1]], 0);
  }

  /** It counts from 0 to below `extent`. */
  static variable(name: string, extent: Size): Position {
    return Position.of({ kind: "variable", key: name, least: 0, greatest: minus(extent, 1) });
  }

  plus(other: Position | Size): Position {
    if (!(other instanceof Position)) return other === 0 ? this : new Position(this.terms, plus(this.constant, other));
    if (this.terms.length === 0 || other.terms.length === 0)
      return this.terms.length === 0 ? other.plus(this.constant) : this.plus(other.constant);
    return new Position([...this.terms, ...other.terms], plus(this.constant, other.constant)).#rejoined();
  }

  minus(other: Position | Size): Position {
    return this.plus(other instanceof Position ? other.times(-1) : times(other, -1));
  }

  times(factor: Size): Position {
    if (factor === 1) return this;
    if (this.terms.length === 0) return Position.constant(times(this.constant, factor));
    return new Position(
      this.terms.map(([atom, coefficient]) => [atom, times(coefficient, factor)]),
      times(this.constant, factor),
    );
  }

  div(by: Size): Position {
    if (by === 1) return this;
    if (this.isWithin(by)) return Position.constant(0);
    const [whole, rest] = this.#divided(by);
    const [least, greatest] = rest.#laps(by);
    if (least === greatest) return whole.plus(least);
    const factored = rest.#factored(by);
    if (factored) return whole.plus(factored.high.div(factored.cofactor));
    const inner = rest.#onlyAtom();
    if (inner?.kind === "quotient") return whole.plus(inner.of.div(times(inner.by, by)));
    const period = inner?.kind === "remainder" && exactQuotient(inner.by, by);
    if (period) return whole.plus(inner.of.div(by).mod(period));
    return whole.plus(Position.of({ kind: "quotient", of: rest, by, key: `${rest.key}/${by}`, least, greatest }));
  }

  mod(by: Size): Position {
    if (this.isWithin(by)) return this;
    const [, rest] = this.#divided(by);
    const [lap, lastLap] = rest.#laps(by);
    if (lap === lastLap) return rest.minus(times(lap, by));
    const factored = rest.#factored(by);
    if (factored) return factored.high.mod(factored.cofactor).times(factored.factor).plus(factored.low);
    const inner = rest.#onlyAtom();
    if (inner?.kind === "remainder" && exactQuotient(inner.by, by)) return inner.of.mod(by);
    const key = `${rest.key}%${by}`;
    return Position.of({ kind: "remainder", of: rest, by, key, least: 0, greatest: minus(by, 1) });
  }

  /** Whether it surely lies from 0 to below `extent`. */
  isWithin(extent: Size): boolean {
    return provesAtMost(0, this.least) && provesBelow(this.greatest, extent);
  }

  /** This position, for use only where it lies from 0 to below `extent`. */
  assumedBelow(extent: Size): Position {
    if (this.isWithin(extent)) return this;
    const key = `${this.key}<${extent}`;
    return Position.of({ kind: "assumed", of: this, key, least: 0, greatest: minus(extent, 1) });
  }

  /** Its coordinates in an array of that shape. */
  unravel(shape: Shape): Position[] {
    return stridesOf(shape).map((stride, axis) => this.div(stride).mod(shape[axis]));
  }

  /** Whether it is a sum of variables, with nothing divided. */
  get isLinear(): boolean {
    return this.terms.every(([{ kind }]) => kind === "variable");
  }

  /** Whether it stays the same while a variable moves within an aligned run of `length`, and has no other variable. */
  isSteadyOver(name: string, length: Size): boolean {
    const isMultiple = (size: Size): boolean => exactQuotient(size, length) !== undefined;
    const keepsRuns = (atom: Atom | undefined): boolean =>
      atom?.key === name || (atom?.kind === "remainder" && isMultiple(atom.by) && keepsRuns(atom.of.#onlyAtom()));
    return this.terms.every(
      ([atom]) =>
        atom.kind !== "variable" &&
        (atom.of.isSteadyOver(name, length) ||
          (atom.kind === "quotient" && isMultiple(atom.by) && keepsRuns(atom.of.#onlyAtom()))),
    );
  }

  /** The coefficient of a variable's own term. */
  strideOf(name: string): Size {
    return this.terms.find(([{ key }]) => key === name)?.[1] ?? 0;
  }

  /** Every atom, those inside others too. */
  get atoms(): Atom[] {
    return this.terms.flatMap(([atom]) => (atom.kind === "variable" ? [atom] : [atom, ...atom.of.atoms]));
  }

  /** Bounds on its quotient. */
  #laps(by: Size): [least: Size, greatest: Size] {
    return [quotientBounds(this.least, by)[0], quotientBounds(this.greatest, by)[1]];
  }

  /** As `by · whole + rest`, where `whole` takes every term that `by` divides. */
  #divided(by: Size): [whole: Position, rest: Position] {
    const [whole, rest]: Term[][] = [[], []];
    for (const [atom, coefficient] of this.terms) {
      const share = exactQuotient(coefficient, by);
      if (share === undefined) rest.push([atom, coefficient]);
      else whole.push([atom, share]);
    }
    if (whole.length === 0 && this.constant === 0) return [Position.#zero, this];
    const [laps, odd] = divided(this.constant, by);
    // Long division makes 1 lap and −1 of length − 1, where a number would leave no remainder below zero.
    return provesBelow(odd, 0) && provesAtMost(0, plus(odd, by))
      ? [new Position(whole, minus(laps, 1)), new Position(rest, plus(odd, by))]
      : [new Position(whole, laps), new Position(rest, odd)];
  }

  /** As `factor · high + low`, for a factor of `by` that `low` stays below. */
  #factored(by: Size): { factor: Size; cofactor: Size; high: Position; low: Position } | undefined {
    const factors = this.terms.map(([, coefficient]) => commonFactor(coefficient, by)).filter((factor) => factor !== 1);
    for (const factor of factors.sort((a, b) => magnitudeOf(b) - magnitudeOf(a))) {
      const [high, low] = this.#divided(factor);
      if (low.isWithin(factor)) return { factor, cofactor: exactQuotient(by, factor) as Size, high, low };
    }
    return undefined;
  }

  #onlyAtom(): Atom | undefined {
    return this.terms.length === 1 && this.terms[0][1] === 1 && this.constant === 0 ? this.terms[0][0] : undefined;
  }

  /** Puts neighbouring digits of one number together again: n·(x/n) + x%n → x, and n·(x/n%m) + x%n → x%(n·m). */
  #rejoined(): Position {
    for (const [low, weight] of this.terms) {
      if (low.kind !== "remainder") continue;
      const [above, scale] = [low.of.div(low.by), times(weight, low.by)];
      const has = (part: Position): boolean =>
        part.terms.every(([{ key }, coefficient]) => this.strideOf(key) === times(coefficient, scale));
      const swap = (high: Position, joined: Position): Position => {
        const gone = [high.times(scale), Position.of(low).times(weight)].map((part) => part.times(-1));
        const rest = new Position(
          [this, ...gone].flatMap(({ terms }) => terms),
          plus(this.constant, gone[0].constant),
        );
        return rest.plus(joined.times(weight));
      };
      if (has(above)) return swap(above, low.of);
      for (const [high, coefficient] of this.terms) {
        if (high.kind === "remainder" && coefficient === scale && above.mod(high.by).key === Position.of(high).key)
          return swap(Position.of(high), low.of.mod(times(low.by, high.by)));
      }
    }
    return this;
  }
}

/** offset + Σ coordinate · stride */
export const ravel = (coordinates: readonly Position[], strides: readonly Size[], offset: Size = 0): Position =>
  coordinates.reduce(
    (total, coordinate, axis) => total.plus(coordinate.times(strides[axis])),
    Position.constant(offset),
  );
