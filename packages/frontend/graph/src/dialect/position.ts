/**
 * Positions as symbolic sums, so that index maps can be composed and then read. With 0 ≤ row and 0 ≤ column < 64:
 *
 *   (64·row + column) / 16  =  4·row + column/16            (64·row + column) % 16  =  column%16
 *   16·(x/16) + x%16        =  x
 *
 * Division rounds down. Every atom has a range, and that is what lets most quotients and remainders go.
 */
import { gcd } from "@core/ir";

interface Ranged {
  /** Equal for equal atoms. */
  readonly key: string;
  readonly least: number;
  readonly greatest: number;
}

/** A `variable` is supplied from outside. An `assumed` position may lie outside its range, and is then not to be used. */
export type Atom = Ranged &
  (
    | { readonly kind: "variable" }
    | { readonly kind: "assumed"; readonly of: Position }
    | { readonly kind: "quotient" | "remainder"; readonly of: Position; readonly by: number }
  );

export type Term = readonly [atom: Atom, coefficient: number];

const floorMod = (value: number, by: number): number => ((value % by) + by) % by;

export class Position implements Ranged {
  readonly terms: readonly Term[];
  readonly constant: number;
  readonly key: string;
  readonly least: number;
  readonly greatest: number;

  private constructor(terms: readonly Term[], constant: number) {
    const sums = new Map<string, Term>();
    for (const [atom, coefficient] of terms) sums.set(atom.key, [atom, coefficient + (sums.get(atom.key)?.[1] ?? 0)]);
    this.terms = [...sums.values()]
      .filter(([, coefficient]) => coefficient !== 0)
      .sort(([a], [b]) => (a.key < b.key ? -1 : 1));
    this.constant = constant + 0;
    this.key = `(${this.terms.map(([{ key }, coefficient]) => `${coefficient}*${key}+`).join("")}${this.constant})`;
    const bound = (pick: typeof Math.min): number =>
      this.terms.reduce(
        (total, [{ least, greatest }, coefficient]) => total + pick(least * coefficient, greatest * coefficient),
        constant,
      );
    this.least = bound(Math.min);
    this.greatest = bound(Math.max);
  }

  static constant(value: number): Position {
    return new Position([], value);
  }

  static of(atom: Atom): Position {
    return atom.least === atom.greatest ? Position.constant(atom.least) : new Position([[atom, 1]], 0);
  }

  /** It counts from 0 to below `extent`. */
  static variable(name: string, extent: number): Position {
    return Position.of({ kind: "variable", key: name, least: 0, greatest: extent - 1 });
  }

  plus(other: Position | number): Position {
    if (typeof other === "number") return other === 0 ? this : new Position(this.terms, this.constant + other);
    if (this.terms.length === 0 || other.terms.length === 0)
      return this.terms.length === 0 ? other.plus(this.constant) : this.plus(other.constant);
    return new Position([...this.terms, ...other.terms], this.constant + other.constant).#rejoined();
  }

  times(factor: number): Position {
    if (factor === 1) return this;
    return new Position(
      this.terms.map(([atom, coefficient]) => [atom, coefficient * factor]),
      this.constant * factor,
    );
  }

  div(by: number): Position {
    if (by === 1) return this;
    const [whole, rest] = this.#divided(by);
    const [least, greatest] = [rest.least, rest.greatest].map((bound) => Math.floor(bound / by));
    if (least === greatest) return whole.plus(least);
    const factored = rest.#factored(by);
    if (factored) return whole.plus(factored.high.div(by / factored.factor));
    const inner = rest.#onlyAtom();
    if (inner?.kind === "quotient") return whole.plus(inner.of.div(inner.by * by));
    if (inner?.kind === "remainder" && inner.by % by === 0) return whole.plus(inner.of.div(by).mod(inner.by / by));
    return whole.plus(Position.of({ kind: "quotient", of: rest, by, key: `${rest.key}/${by}`, least, greatest }));
  }

  mod(by: number): Position {
    if (this.least >= 0 && this.greatest < by) return this;
    const [, rest] = this.#divided(by);
    const lap = Math.floor(rest.least / by);
    if (lap === Math.floor(rest.greatest / by)) return rest.plus(-lap * by);
    const factored = rest.#factored(by);
    if (factored)
      return factored.high
        .mod(by / factored.factor)
        .times(factored.factor)
        .plus(factored.low);
    const inner = rest.#onlyAtom();
    if (inner?.kind === "remainder" && inner.by % by === 0) return inner.of.mod(by);
    return Position.of({ kind: "remainder", of: rest, by, key: `${rest.key}%${by}`, least: 0, greatest: by - 1 });
  }

  /** This position, for use only where it lies from 0 to below `extent`. */
  assumedBelow(extent: number): Position {
    if (this.least >= 0 && this.greatest < extent) return this;
    return Position.of({ kind: "assumed", of: this, key: `${this.key}<${extent}`, least: 0, greatest: extent - 1 });
  }

  /** Its coordinates in an array of that shape. */
  unravel(shape: readonly number[]): Position[] {
    let stride = shape.reduce((size, extent) => size * extent, 1);
    return shape.map((extent) => {
      stride /= extent;
      return this.div(stride).mod(extent);
    });
  }

  /** Whether it is a sum of variables, with nothing divided. */
  get isLinear(): boolean {
    return this.terms.every(([{ kind }]) => kind === "variable");
  }

  /** The coefficient of a variable's own term. */
  strideOf(name: string): number {
    return this.terms.find(([{ key }]) => key === name)?.[1] ?? 0;
  }

  /** Every atom, those inside others too. */
  get atoms(): Atom[] {
    return this.terms.flatMap(([atom]) => (atom.kind === "variable" ? [atom] : [atom, ...atom.of.atoms]));
  }

  /** As `by · whole + rest`, where `whole` takes every term that `by` divides. */
  #divided(by: number): [whole: Position, rest: Position] {
    const odd = floorMod(this.constant, by);
    const whole = this.terms.flatMap(([atom, coefficient]): Term[] =>
      coefficient % by === 0 ? [[atom, coefficient / by]] : [],
    );
    return [
      new Position(whole, (this.constant - odd) / by),
      new Position(
        this.terms.filter(([, coefficient]) => coefficient % by !== 0),
        odd,
      ),
    ];
  }

  /** As `factor · high + low`, for a factor of `by` that `low` stays below. */
  #factored(by: number): { factor: number; high: Position; low: Position } | undefined {
    const factors = this.terms.map(([, coefficient]) => gcd(Math.abs(coefficient), by)).sort((a, b) => b - a);
    for (const factor of factors.filter((candidate) => candidate > 1)) {
      const [high, low] = this.#divided(factor);
      if (low.least >= 0 && low.greatest < factor) return { factor, high, low };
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
      const above = low.of.div(low.by);
      const has = (part: Position, scale: number): boolean =>
        part.terms.every(([{ key }, coefficient]) =>
          this.terms.some(([other, own]) => other.key === key && own === coefficient * scale),
        );
      const swap = (high: Position, joined: Position): Position => {
        const gone = [high.times(-weight * low.by), Position.of(low).times(-weight)];
        const rest = new Position(
          [this, ...gone].flatMap(({ terms }) => terms),
          this.constant + gone[0].constant,
        );
        return rest.plus(joined.times(weight));
      };
      if (has(above, weight * low.by)) return swap(above, low.of);
      for (const [high, coefficient] of this.terms) {
        if (
          high.kind === "remainder" &&
          coefficient === weight * low.by &&
          above.mod(high.by).key === Position.of(high).key
        )
          return swap(Position.of(high), low.of.mod(low.by * high.by));
      }
    }
    return this;
  }
}

/** offset + Σ coordinate · stride */
export const ravel = (coordinates: readonly Position[], strides: readonly number[], offset = 0): Position =>
  coordinates.reduce(
    (total, coordinate, axis) => total.plus(coordinate.times(strides[axis])),
    Position.constant(offset),
  );
