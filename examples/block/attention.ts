import { B, blockKernel, f16, f32 } from "tilewright";
import { attentionChecks } from "../support/attention.ts";

const [queries, keys] = [["B", "H", "L", B.static("D")] as const, ["B", "G", "L", "D"] as const];
const parameters = {
  q: B.input(f16, queries),
  k: B.input(f16, keys),
  v: B.input(f16, keys),
  out: B.output(f16, queries),
};

/** Flash attention as Triton's users write it: one loop over the blocks that need no mask, and one over the rest. */
export const attention = ({ causal = false, bm = 128, bn = 128, stages = 2 } = {}) =>
  blockKernel("attention", parameters, ({ q, k, v, out }, { B: batch, H, G, L, D }) => {
    const step = B.target.sharedBytes > 200_000 ? bn : 32;
    const scale = Math.LOG2E / Math.sqrt(D);
    for (const [block, h, b] of B.grid([L.ceilDiv(bm), H, batch], { warps: bm / 16 })) {
      const first = B.numPrograms(0).sub(1).sub(block).mul(bm);
      const group = h.div(H.div(G));
      const query = B.descriptor(q, [bm, D]).load([b, h, first, 0]);
      const peak = B.variable(f32, [bm, 1], Number.NEGATIVE_INFINITY);
      const [total, sum] = [B.variable(f32, [bm, 1]), B.variable(f32, [bm, D])];
      const common = (causal ? first : L).div(step).mul(step);

      for (const isMasked of [false, true]) {
        const bounds = isMasked ? ([common, causal ? first.add(bm).minimum(L) : L] as const) : common;
        for (const start of B.range(bounds, { step, stages })) {
          const [key, value] = [k, v].map((source) => B.descriptor(source, [step, D]).load([b, group, start, 0]));
          let scores = B.dot(query, key.transposed);
          if (isMasked) {
            const seen = causal
              ? B.arange(1, bm + 1)
                  .expand(1)
                  .add(first)
              : L;
            scores = B.arange(0, step).lt(seen.sub(start)).select(scores, Number.NEGATIVE_INFINITY);
          }
          const next = peak.maximum(scores.max(1).mul(scale));
          const weights = scores.fma(scale, next.neg()).exp2();
          const decay = peak.sub(next).exp2();
          total.set(total.fma(decay, weights.sum(1)));
          sum.set(B.dot(weights.to(f16), value, { add: sum.mul(decay) }));
          peak.set(next);
        }
      }
      B.descriptor(out, [bm, D]).store([b, h, first, 0], sum.mul(total.reciprocal()));
    }
  }).withOptions({ fastMath: true, ...attentionChecks(causal) });

export const causalAttention = () => attention({ causal: true });
