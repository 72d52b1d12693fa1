/** The attention that users call and that graphs are lowered to: one block of queries against all the keys that it sees. */
import { T } from "@frontend/tile-dsl";
import type { Tile, View } from "@frontend/tracer";
import { padded } from "../extents.ts";
import type { KeyWalk } from "./key-walks.ts";
import type { ForwardTiles } from "./options.ts";
import { RunningSoftmax } from "./running-softmax.ts";

export interface QueryBlock {
  /** One head's matrices: L×D, S×D and S×E. */
  readonly queries: View;
  readonly keys: View;
  readonly values: View;
  readonly headSizes: readonly [D: number, E: number];
  /** The block's first query. */
  readonly first: Tile;
  readonly walk: KeyWalk;
  /** The scores are `scale · score(products)`, for the keys from `column` on. */
  readonly scale: number;
  readonly score?: (products: Tile, column: Tile) => Tile;
  /** As for `RunningSoftmax`. */
  readonly areModerate: boolean;
}

/** Flash attention. The caller stores what it wants of the result. */
export function flashAttention(block: QueryBlock, { bm, bn, stages, holdsQueries }: ForwardTiles): RunningSoftmax {
  const { queries, keys, values, headSizes, first, walk, scale, score, areModerate } = block;
  const [bd, be] = headSizes.map(padded);
  const staged = T.shared(queries.tileAt([first, 0], [bm, bd]));
  const query = holdsQueries ? staged.load() : staged;
  const softmax = new RunningSoftmax([bm, be], scale, areModerate);

  for (const step of T.pipelined(walk.steps(), { stages })) {
    const column = walk.columnAt(step);
    const key = T.shared(keys.tileAt([column, 0], [bn, bd]));
    const value = T.shared(values.tileAt([column, 0], [bn, be]));
    const products = T.gemm(query, key.transposed);
    const scores = T.fragment(score?.(products, column) ?? products).named("scores");
    walk.mask(scores, column);
    softmax.add(scores, value);
  }
  return softmax;
}
