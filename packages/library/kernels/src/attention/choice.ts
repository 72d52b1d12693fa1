/** What the forward pass chooses by the sizes of a call. */
import type { TargetInfo } from "@core/runtime";
import { padded } from "../extents.ts";
import type { Half } from "../halves.ts";
import { splitsOfFew } from "./few-queries.ts";
import { type AttentionOptions, type AttentionSizes, forwardTiles, rereadsKeys, type Tiles } from "./options.ts";
import { persistencePays } from "./order.ts";

export interface Choice extends Partial<Tiles> {
  readonly persistent?: boolean;
  readonly cluster?: 2;
  /** Set where the queries are few. */
  readonly splits?: number;
}

export type ChosenOptions = AttentionOptions<Half> & Choice;

const isPlain = ({ causal, window, score }: AttentionOptions<Half>): boolean =>
  !causal && window === undefined && !score;

/** A block of a short sequence takes a step or two, and mostly waits. Smaller blocks share a multiprocessor, and wait in turn. */
function shortTiles(
  { B, H, L, S, D, E }: AttentionSizes<number>,
  options: AttentionOptions<Half>,
  target: TargetInfo,
): Choice {
  const { bm, bn } = forwardTiles(Math.max(D, E), options, target);
  if (!target.hasAsyncTensorCores || Math.max(D, E) > 64 || (S > 2 * bn && L > bm / 2)) return {};
  const keys = padded(S / Math.ceil(S / bn));
  // Four warp groups have few registers each: enough for few scores and narrow values, with no mask.
  const isLean = isPlain(options) && !target.hasTensorMemory && keys + padded(E) <= 144;
  const isTallest = isLean && B * H * Math.floor(L / 256) >= target.multiprocessors;
  return { bm: !rereadsKeys(L, S) ? 64 : isTallest ? 256 : 128, bn: keys, stages: 2 };
}

/**
 * A pair of blocks that shares each instruction fetches each key and value once, and not twice. Under a causal mask, its first block
 * would take its second's longer walk. FlashAttention-4 pairs its blocks for the same sizes of head.
 */
function inPairsOfBlocks(
  { L, D, E }: AttentionSizes<number>,
  options: AttentionOptions<Half>,
  target: TargetInfo,
): Choice {
  const { bm, warps } = forwardTiles(Math.max(D, E), options, target);
  const suits =
    target.hasTensorMemory && isPlain(options) && E === 128 && [128, 192].includes(D) && Math.ceil(L / bm) % 2 === 0;
  return suits ? { bm: 2 * bm, warps, cluster: 2 } : {};
}

export function choose(sizes: AttentionSizes<number>, options: AttentionOptions<Half>, target: TargetInfo): Choice {
  const isStated = [options.bm, options.bn, options.warps].some((each) => each !== undefined);
  const splits = isStated || options.score || options.window !== undefined ? undefined : splitsOfFew(sizes, target);
  if (splits) return { splits };
  const tiles = isStated ? {} : { ...shortTiles(sizes, options, target), ...inPairsOfBlocks(sizes, options, target) };
  return { ...tiles, persistent: persistencePays(sizes, { ...tiles, ...options }, target) };
}
