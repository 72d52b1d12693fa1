/** What `tilewright verify` checks `examples/block/dropout.ts` against. */
import type { f32, HostArray } from "tilewright";

/** The first word of Philox4x32-10, in exact integers. */
export function philox(seed: bigint, counter: number): number {
  const low = (value: bigint): bigint => BigInt.asUintN(32, value);
  let words = [BigInt(counter), 0n, 0n, 0n];
  for (let round = 0n; round < 10n; round++) {
    const [first, second] = [0xd2511f53n * words[0], 0xcd9e8d57n * words[2]];
    const key = [low(seed + round * 0x9e3779b9n), low((seed >> 32n) + round * 0xbb67ae85n)];
    words = [(second >> 32n) ^ words[1] ^ key[0], low(second), (first >> 32n) ^ words[3] ^ key[1], low(first)];
  }
  return Number(words[0]);
}

export const dropoutChecks = {
  examples: [{ N: 4096 }, { N: 1001 }],
  inputs: () => ({ p: 0.25, seed: 0x123456789abcdefn }),
  reference: ({ x, p, seed }: { x: HostArray<typeof f32>; p: number; seed: bigint }) => ({
    out: Float64Array.from(x.values, (value, at) => ((philox(seed, at) >>> 8) / 2 ** 24 >= p ? value / (1 - p) : 0)),
  }),
};
