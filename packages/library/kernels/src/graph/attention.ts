/** A graph's attention is `flashAttention`, with the graph's callbacks. */
import { f16, index } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { AttentionProblem, Tile } from "@frontend/tracer";
import { flashAttention } from "../attention/flash.ts";
import { between, forwards } from "../attention/key-walks.ts";
import type { ForwardTiles } from "../attention/options.ts";
import { ceilDiv, minus } from "../extents.ts";
import { placeOf } from "../positions.ts";
import { attentionTiling } from "./attention-tiling.ts";
import { attentionOnProcessor } from "./processor.ts";

/** The first key that `bm` queries from `first` on may see, and the one after the last. */
function seenKeys({ reach, sizes }: AttentionProblem, batch: Tile, first: Tile, bm: number): Tile[] | undefined {
  if (!reach) return undefined;
  const [matrix, { queries }] = [reach.of(batch), reach];
  const rows = Array.from({ length: Math.ceil(bm / queries) }, (_, at) => at * queries);
  if (queries % bm !== 0 && bm % queries !== 0) rows.push(bm - 1);
  const columns = rows.map((row) =>
    first
      .add(row)
      .div(queries)
      .minimum(minus(matrix.size(1), 1)),
  );
  const [fromEnd, fromStart] = [0, 1].map((side) =>
    columns.map((column) => matrix.at(side, column).to(index)).reduce((most, each) => most.maximum(each)),
  );
  return [fromEnd.neg().add(sizes[1]), fromStart];
}

export function attention(problem: AttentionProblem, stated: Partial<ForwardTiles>): void {
  const { batches, sizes, queries, keys, values, out, guarded, scale, score, causal, reach, finish } = problem;
  const [L, S, D, E] = sizes;
  const zero = T.constant(index, 0);
  const { dtype } = values(zero);
  const { processor } = T.target;
  const tiles = processor ? attentionOnProcessor(problem, processor) : attentionTiling(problem, dtype, stated);
  const { bm, bn, warps } = tiles;
  const blocks = ceilDiv(L, bm);

  // A persistent grid may deal one multiprocessor all the long blocks.
  const isUneven = causal || (reach !== undefined && reach.of(zero).size(1) !== 1);

  for (const [block, turn] of T.grid([blocks, batches], { warps, persistent: !isUneven })) {
    // The product before wrote the last batches last, so those are still in the card's cache.
    const batch = processor ? turn : turn.neg().add(minus(batches, 1));
    const first = block.neg().add(minus(blocks, 1)).mul(bm); // the longest rows go first
    const [walk, seen] = [forwards(first, [L, S], causal, tiles), seenKeys(problem, batch, first, bm)];
    const softmax = flashAttention(
      {
        queries: queries(batch),
        keys: keys(batch).transposed,
        values: values(batch),
        headSizes: [D, E],
        first,
        walk: seen ? between(walk, seen, tiles) : walk,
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
