import { f16, f32, kernel, T } from "tilewright";
import { type AttentionOptions, attentionChecks } from "./support/attention.ts";

const queries = ["B", "H", "L", T.static("D")] as const;
const keys = ["B", "G", "L", "D"] as const;

/** out = softmax(q · kᵀ / √D) · v, for H query heads that share G heads of keys and values. */
export function attention(options: AttentionOptions = {}) {
  const { causal = false, stages = 2, persistent = !causal, cluster } = options;
  const [q, k, v, out] = [T.input(f16, queries), T.input(f16, keys), T.input(f16, keys), T.output(f16, queries)];
  return kernel("attention", { q, k, v, out }, ({ q, k, v, out }, { B, H, G, L, D }) => {
    const [rows, columns] = T.target.hasAsyncTensorCores ? [D <= 64 ? 192 : 128, 128] : [64, 32];
    const { bm = rows, bn = columns, warps = bm / 16 } = options;
    const scale = Math.LOG2E / Math.sqrt(D);
    const blocks = L.ceilDiv(bm);
    T.require(H.rem(G).eq(0), "the heads of k and v must divide those of q");

    for (const [block, h, b] of T.grid([blocks, H, B], { warps, persistent, cluster })) {
      const first = blocks.sub(1).sub(block).mul(bm); // the longest rows go first
      const group = h.div(H.div(G));
      const query = T.shared(q.at(b, h).tileAt([first, 0], [bm, D]));
      const peak = T.fragment(f32, [bm, 1], Number.NEGATIVE_INFINITY).named("peak");
      const total = T.fragment(f32, [bm, 1], 0).named("total");
      const sum = T.fragment(f32, [bm, D], 0).named("sum");
      // Every row sees the keys before `common`, and none sees those from `end` on.
      const [common, end] = causal ? [first.add(1), first.add(bm).minimum(L)] : [L, L];

      for (const n of T.pipelined(end.ceilDiv(bn), { stages })) {
        const key = T.shared(k.at(b, group).tile([n, 0], [bn, D]));
        const value = T.shared(v.at(b, group).tile([n, 0], [bn, D]));
        const scores = T.fragment(T.gemm(query, key.transposed)).named("scores");
        T.if(n.add(1).mul(bn).gt(common), () => {
          const seen = causal ? T.iota([bm, 1], 0).add(first).add(1) : L;
          scores.set(
            T.iota([bn])
              .lt(seen.sub(n.mul(bn)))
              .select(scores, Number.NEGATIVE_INFINITY),
          );
        });
        const next = peak.maximum(scores.max(1).mul(scale));
        const weights = scores.fma(scale, next.neg()).exp2();
        const decay = peak.sub(next).exp2();
        total.set(total.fma(decay, weights.sum(1)));
        sum.set(T.gemm(weights.to(f16), value, { add: sum.mul(decay) }));
        peak.set(next);
      }
      T.copy(sum.mul(total.reciprocal()), out.at(b, h).tileAt([first, 0], [bm, D]));
    }
  }).withOptions({ fastMath: true, ...attentionChecks(causal) });
}

export const causalAttention = () => attention({ causal: true });
