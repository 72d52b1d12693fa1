/** In which order a launch takes the blocks of queries or of keys. Under a causal mask, block 0 is a head's longest. */

import { index } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import type { Tile } from "@frontend/tracer";
import type { Half } from "../halves.ts";
import { type AttentionOptions, type AttentionSizes, forwardTiles } from "./options.ts";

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

/**
 * Left to the card, the last head's longest block would start late and end alone. Here a section of heads, which about fills the card
 * and so stays in its cache, starts all its longest blocks first. The section that may be short goes before the others.
 */
export function inSections(blocks: Tile, H: Tile, B: Tile): Order {
  const heads = H.mul(B);
  const size = T.constant(index, T.target.multiprocessors).ceilDiv(blocks.maximum(1)).minimum(heads).maximum(1);
  const sections = heads.ceilDiv(size);
  return {
    extents: [size, blocks, sections],
    locate([member, block, section]) {
      const head = sections.sub(section).sub(1).maximum(0).mul(size).add(member);
      return [block, head.rem(H.maximum(1)), head.div(H.maximum(1))];
    },
  };
}

/** What starting a block costs, as a number of keys: about one step of the loop, while the pipeline fills. */
const startCost = 128;

/**
 * In a persistent grid a copy engine fetches the next block's tiles during this block's last steps. But under a causal mask
 * the work comes in whole pairs of blocks, and the last round of those leaves multiprocessors idle. Both are counted in keys.
 */
export function persistencePays(
  { B, H, L, S, D, E }: AttentionSizes<number>,
  options: AttentionOptions<Half>,
  target: TargetInfo,
): boolean {
  const { multiprocessors, hasCopyEngine } = target;
  const { bm } = forwardTiles(Math.max(D, E), options, target);
  const blocks = Math.ceil(L / bm);
  const waves = (blocks * H * B) / multiprocessors;
  if (!hasCopyEngine || !options.causal || options.window !== undefined || waves <= 1) return hasCopyEngine;

  const rounds = (Math.ceil(blocks / 2) * H * B) / multiprocessors;
  const idleInPairs = (Math.ceil(rounds) - rounds) * (2 * S - L + bm);
  // Left to the card, the last head's long blocks end late, unless its short ones are enough to fill the others' time.
  const idleInTurn = (S / 2) * Math.max(0, 1 - blocks / multiprocessors);
  return idleInPairs <= idleInTurn + waves * startCost;
}
