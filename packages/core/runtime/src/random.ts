/** Uniform numbers in (0, 1): a Weyl sequence through MurmurHash3's finaliser. */
function uniformSequence(seed: number): () => number {
  const scramble = (bits: number): number => {
    const once = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
    return twice ^ (twice >>> 16);
  };
  let state = scramble(seed);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return ((scramble(state) >>> 0) + 0.5) / 2 ** 32;
  };
}

/** Standard normal numbers, two at a time by Marsaglia's polar method. */
export function normalSequence(seed: number): () => number {
  const uniform = uniformSequence(seed);
  let spare = 0;
  let hasSpare = false;
  return () => {
    hasSpare = !hasSpare;
    if (!hasSpare) return spare;
    for (;;) {
      const x = 2 * uniform() - 1;
      const y = 2 * uniform() - 1;
      const square = x * x + y * y;
      if (square >= 1) continue;
      const scale = Math.sqrt((-2 * Math.log(square)) / square);
      spare = y * scale;
      return x * scale;
    }
  };
}
