/** A graph's attention is `flashAttention`, with the graph's callbacks. */
import { f16, index } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { AttentionProblem } from "@frontend/tracer";
import { flashAttention } from "../attention/flash.ts";
import { forwards } from "../attention/key-walks.ts";
import type { ForwardTiles } from "../attention/options.ts";
import { ceilDiv, minus } from "../extents.ts";
import { placeOf } from "../positions.ts";
import { attentionTiling } from "./attention-tiling.ts";
import { attentionOnProcessor } from "./processor.ts";

export function attention(problem: AttentionProblem, stated: Partial<ForwardTiles>): void {
  const { batches, sizes, queries, keys, values, out, guarded, scale, score, causal, finish } = problem;
  const [L, S, D, E] = sizes;
  const zero = T.constant(index, 0);
  const { dtype } = values(zero);
  const { processor } = T.target;
  const tiles = processor ? attentionOnProcessor(problem, processor) : attentionTiling(problem, dtype, stated);
  const { bm, bn, warps } = tiles;
  const blocks = ceilDiv(L, bm);

  for (const [block, batch] of T.grid([blocks, batches], { warps, persistent: !causal })) {
    const first = block.neg().add(minus(blocks, 1)).mul(bm); // the longest rows go first
    const softmax = flashAttention(
      {
        queries: queries(batch),
        keys: keys(batch).transposed,
        values: values(batch),
        headSizes: [D, E],
        first,
        walk: forwards(first, [L, S], causal, tiles),
        scale,
        score: score && ((products, column) => score(products, placeOf(batch, [first, column], [bm, bn]))),
        areModerate: dtype === f16 && !score,
      },
      tiles,
    );
    const mean = guarded ? softmax.hasWeight.select(softmax.mean, 0) : softmax.mean;
    out(batch)
      .tileAt([first, 0], mean.shape)
      .set(finish(mean, placeOf(batch, [first, zero], mean.shape)));
  }
}
