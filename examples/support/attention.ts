/** The options of `examples/attention.ts`, and what `tilewright verify` checks it against. */
import type { f16, HostArray } from "tilewright";

export interface AttentionOptions {
  /** Each position sees only itself and those before it. */
  readonly causal?: boolean;
  /** Each block takes bm queries, and bn keys at a time. */
  readonly bm?: number;
  readonly bn?: number;
  readonly warps?: number;
  readonly stages?: number;
  readonly persistent?: boolean;
  /** So many blocks share the bm queries. */
  readonly cluster?: 1 | 2;
}

type Sizes = Readonly<Record<"B" | "H" | "G" | "L" | "D", number>>;

export const attentionChecks = (causal: boolean) => ({
  examples: [
    { B: 1, H: 1, G: 1, L: 384, D: 128 },
    { B: 2, H: 2, G: 1, L: 200, D: 64 },
    { B: 1, H: 4, G: 2, L: 77, D: 80 },
    { B: 1, H: 1, G: 1, L: 257, D: 96 },
    { B: 1, H: 2, G: 2, L: 1, D: 64 },
  ],
  tolerance: { rtol: 2e-3, atol: 2e-3 },
  flops: ({ B, H, L, D }: Sizes) => (4 * B * H * L * L * D) / (causal ? 2 : 1),
  reference({ q, k, v }: Readonly<Record<"q" | "k" | "v", HostArray<typeof f16>>>, { B, H, G, L, D }: Sizes) {
    const out = new Float64Array(B * H * L * D);
    for (let row = 0; row < B * H * L; row++) {
      const firstKey = Math.floor(row / L / (H / G)) * L;
      const scores = Array.from({ length: causal ? (row % L) + 1 : L }, (_, key) => {
        let score = 0;
        for (let d = 0; d < D; d++) score += q.values[row * D + d] * k.values[(firstKey + key) * D + d];
        return score / Math.sqrt(D);
      });
      const peak = scores.reduce((a, b) => Math.max(a, b));
      const total = scores.reduce((sum, score) => sum + Math.exp(score - peak), 0);
      for (const [key, score] of scores.entries()) {
        const weight = Math.exp(score - peak) / total;
        for (let d = 0; d < D; d++) out[row * D + d] += weight * v.values[(firstKey + key) * D + d];
      }
    }
    return { out };
  },
});
