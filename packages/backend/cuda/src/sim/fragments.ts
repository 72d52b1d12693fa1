/**
 * A warp's product of 16×16 by 16×N, which is all of an mma.m16n8k16 and a quarter of a wgmma.m64nNk16. The two keep A
 * and the accumulator alike (PTX ISA, "Matrix Fragments for mma.m16n8k16" and "for wgmma.mma_async.m64nNk16"). With
 * `group = lane / 4` and `pair = 2 · (lane % 4)`:
 *
 *   aᵢ is at row  group + 8 · bit 1 of i,      column  pair + bit 0 of i + 8 · bit 2 of i
 *   bᵢ is at row  pair + bit 0 of i + 8 · bit 1 of i,      column  group
 *   dᵢ is at row  group + 8 · bit 1 of i,      column  pair + bit 0 of i + 8 · ⌊i / 4⌋
 */
export const depth = 16;

/** The operands of the product in hand, with K running fastest in both. */
export const left: Float64Array = new Float64Array(16 * depth);
export const right: Float64Array = new Float64Array(256 * depth);

const placesOfA = new Uint8Array(32 * 8).map((_, cell) => {
  const [lane, i] = [cell >> 3, cell & 7];
  return ((lane >> 2) + 4 * (i & 2)) * depth + 2 * (lane & 3) + (i & 1) + 2 * (i & 4);
});

const placesOfB = new Uint8Array(32 * 4).map((_, cell) => {
  const [lane, i] = [cell >> 2, cell & 3];
  return (lane >> 2) * depth + 2 * (lane & 3) + (i & 1) + 4 * (i & 2);
});

export function unpackA(bits: Uint16Array, first: number, values: Float32Array): void {
  for (let cell = 0; cell < placesOfA.length; cell++) left[placesOfA[cell]] = values[bits[first + cell]];
}

export function unpackB(bits: Uint16Array, first: number, values: Float32Array): void {
  for (let cell = 0; cell < placesOfB.length; cell++) right[placesOfB[cell]] = values[bits[first + cell]];
}

/**
 * Adds `left · right` to the accumulator at `sums[first]`, one lane's 2×2 elements at a time. The manual leaves the
 * order and rounding of the sum open; here it is rounded once.
 */
export function accumulate(sums: Float32Array, first: number, n: number): void {
  const [a, b] = [left, right];
  for (let lane = 0, cell = first; lane < 32; lane++) {
    const row = (lane >> 2) * depth;
    for (let column = 2 * (lane & 3) * depth; column < n * depth; column += 8 * depth, cell += 4) {
      let d0 = sums[cell];
      let d1 = sums[cell + 1];
      let d2 = sums[cell + 2];
      let d3 = sums[cell + 3];
      for (let k = 0; k < depth; k++) {
        const upper = a[row + k];
        const lower = a[row + 8 * depth + k];
        const even = b[column + k];
        const odd = b[column + depth + k];
        d0 += upper * even;
        d1 += upper * odd;
        d2 += lower * even;
        d3 += lower * odd;
      }
      sums[cell] = d0;
      sums[cell + 1] = d1;
      sums[cell + 2] = d2;
      sums[cell + 3] = d3;
    }
  }
}
