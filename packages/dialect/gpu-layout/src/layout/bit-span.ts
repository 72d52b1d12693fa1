/** The span of some vectors over GF(2), each the bits of an integer, kept in echelon form. */
export class BitSpan {
  /** Each has a leading bit that no later one has, and remembers which of the given vectors it is the XOR of. */
  readonly #rows: { readonly vector: number; readonly madeOf: number }[] = [];

  constructor(vectors: readonly number[]) {
    vectors.forEach((given, at) => {
      const { vector, madeOf } = this.#reduce(given);
      if (vector !== 0) this.#rows.push({ vector, madeOf: madeOf ^ (1 << at) });
    });
  }

  get rank(): number {
    return this.#rows.length;
  }

  /** Which of the vectors XOR to `target`, as a bit mask that uses the earliest it can. Undefined if none do. */
  express(target: number): number | undefined {
    const { vector, madeOf } = this.#reduce(target);
    return vector === 0 ? madeOf : undefined;
  }

  #reduce(start: number): { vector: number; madeOf: number } {
    let [vector, madeOf] = [start, 0];
    for (const row of this.#rows) {
      if ((vector ^ row.vector) < vector) {
        vector ^= row.vector;
        madeOf ^= row.madeOf;
      }
    }
    return { vector, madeOf };
  }
}
