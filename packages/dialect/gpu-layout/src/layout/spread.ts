import { binaryPart, oddPart, primeFactors } from "./extent.ts";
import { type Digit, type Input, inputs, Layout } from "./layout.ts";

/**
 * Builds a layout from the inside out: each step repeats all that came before along one axis, which is the product of
 * layouts. Where the axis has no room for a step, it makes copies. An odd factor waits for the top of its axis.
 */
export class Spread {
  readonly #shape: readonly number[];
  readonly #digits: Record<Input, Digit[]> = { register: [], lane: [], warp: [], block: [], offset: [] };
  /** How much of each axis's binary and odd part is covered. */
  readonly #binary: number[];
  readonly #odd: number[];

  /** `atom` is a smaller layout to start from, such as one instruction's. */
  constructor(shape: readonly number[], atom?: Layout) {
    this.#shape = shape;
    this.#binary = shape.map((_, axis) => binaryPart(atom?.shape[axis] ?? 1));
    this.#odd = shape.map((_, axis) => oddPart(atom?.shape[axis] ?? 1));
    const fitted = atom?.mapBases(shape, (basis) => basis.map((step, axis) => (step < shape[axis] ? step : 0)));
    for (const input of inputs) this.#digits[input].push(...(fitted?.digits(input) ?? []));
  }

  /** How many more repeats the axis has room for. */
  room(axis: number): number {
    const extent = this.#shape[axis];
    return Math.ceil(binaryPart(extent) / this.#binary[axis]) * (oddPart(extent) / this.#odd[axis]);
  }

  /** Repeats `count` times along `axis`, by `input`. With no axis, the repeats are copies. */
  along(input: Input, axis: number | undefined, count: number): this {
    for (const radix of primeFactors(count)) {
      const basis = this.#shape.map(() => 0);
      if (axis !== undefined && this.room(axis) % radix === 0) {
        basis[axis] = radix === 2 ? this.#binary[axis] : binaryPart(this.#shape[axis]) * this.#odd[axis];
        (radix === 2 ? this.#binary : this.#odd)[axis] *= radix;
      }
      this.#digits[input].push({ radix, basis });
    }
    return this;
  }

  /** Repeats `count` times in all, each factor along the first of `axes` that has room for it. */
  over(input: Input, axes: readonly number[], count: number): this {
    for (const factor of primeFactors(count)) {
      const axis = axes.find((candidate) => this.room(candidate) % factor === 0);
      this.along(input, axis, factor);
    }
    return this;
  }

  /** Covers what is left of each of `axes`, in that order, by `input`. */
  fill(input: Input, axes: readonly number[]): Layout {
    for (const axis of axes) this.along(input, axis, this.room(axis));
    return new Layout(this.#shape, this.#digits);
  }
}
