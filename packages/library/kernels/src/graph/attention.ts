import { f16, index } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { AttentionProblem } from "@frontend/tracer";
import { RunningSoftmax } from "../attention/running-softmax.ts";
import { placeOf, positions } from "../positions.ts";
import { type AttentionTiling, attentionTiling } from "./attention-tiling.ts";

/** Flash attention: each block walks along the keys for its queries. */
export function attention(problem: AttentionProblem, stated?: Partial<AttentionTiling>): void {
  const { batches, sizes, queries, keys, values, out, guarded, score, causal, finish } = problem;
  const [L, S] = sizes;
  const { dtype } = values(T.constant(index, 0));
  const { bm, bn, bd, be, warps, stages, holdsQueries } = attentionTiling(problem, dtype, stated);
  const blocks = Math.ceil(L / bm);

  for (const [block, batch] of T.grid([blocks, batches], { warps, persistent: !causal })) {
    const first = block
      .neg()
      .add(blocks - 1)
      .mul(bm); // the longest rows go first
    const staged = T.shared(queries(batch).tileAt([first, 0], [bm, bd]));
    const query = holdsQueries ? staged.load() : staged;
    const softmax = new RunningSoftmax([bm, be], problem.scale, dtype === f16 && !score);
    // Every row sees the keys before `common`, and none sees those from `end` on.
    const [common, end] = causal ? [first.add(S - L + 1), first.add(S - L + bm).minimum(S)] : [S, T.constant(index, S)];

    for (const n of T.pipelined(end.ceilDiv(bn), { stages })) {
      const column = n.mul(bn);
      const key = T.shared(keys(batch).transposed.tile([n, 0], [bn, bd]));
      const value = T.shared(values(batch).tile([n, 0], [bn, be]));
      const products = T.gemm(query, key.transposed);
      const scores = T.fragment(score?.(products, placeOf(batch, [first, column], [bm, bn])) ?? products).named(
        "scores",
      );
      if (causal || S % bn !== 0) {
        T.if(column.add(bn).gt(common), () => {
          const seen = causal ? positions(first.add(S - L + 1), bm, 0) : T.constant(index, S);
          scores.set(T.iota([bn]).lt(seen.sub(column)).select(scores, Number.NEGATIVE_INFINITY));
        });
      }
      softmax.add(scores, value);
    }
    const mean = guarded ? softmax.hasWeight.select(softmax.mean, 0) : softmax.mean;
    out(batch)
      .tileAt([first, 0], [bm, be])
      .set(finish(mean, placeOf(batch, [first, T.constant(index, 0)], [bm, be])));
  }
}
