/** In which order a launch takes the blocks of queries. Block 0 is a head's last, and so under a causal mask its longest. */

import { T } from "@frontend/tile-dsl";
import type { Tile } from "@frontend/tracer";

export interface Order {
  readonly extents: readonly Tile[];
  /** The block, the head and the batch. They may lie past the last. */
  locate(point: readonly Tile[]): readonly Tile[];
}

export const inTurn = (blocks: Tile, H: Tile, B: Tile): Order => ({
  extents: [blocks, H, B],
  locate: (point) => point,
});

/**
 * A persistent grid deals its points round the multiprocessors. Here each gets a long block in one round, and the short one
 * that complements it in the next, so all end together. With fewer blocks than multiprocessors, each gets one.
 */
export function inPairs(blocks: Tile, H: Tile, B: Tile): Order {
  const [pairs, heads] = [blocks.ceilDiv(2), H.mul(B)];
  const isFew = blocks.mul(heads).le(T.target.multiprocessors);
  const round = isFew.select(pairs.mul(heads), T.target.multiprocessors).maximum(1);
  return {
    extents: [pairs.mul(heads).ceilDiv(round).mul(round).mul(2)],
    locate([point]) {
      const pair = point.div(round.mul(2)).mul(round).add(point.rem(round));
      const [long, head] = [pair.rem(pairs.maximum(1)), pair.div(pairs.maximum(1))];
      const short = blocks.sub(1).sub(long);
      const block = point.div(round).rem(2).eq(0).select(long, short.gt(long).select(short, blocks));
      return [head.lt(heads).select(block, blocks), head.rem(H.maximum(1)), head.div(H.maximum(1))];
    },
  };
}
