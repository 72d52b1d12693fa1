/** One query a head is too little work for a card, so decoding cuts each sequence's keys into parts, and merges the results. */
import { f32 } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import type { Tile, View } from "@frontend/tracer";
import { fitted, padded } from "../extents.ts";
import type { RunningSoftmax } from "./running-softmax.ts";

const [mostSplits, fewestKeys] = [64, 128];

/** The greatest power of two with which all blocks run at once, so many to a multiprocessor. */
export function splitsFor(blocks: number, keys: number, resident: number, { multiprocessors }: TargetInfo): number {
  const most = Math.min((resident * multiprocessors) / blocks, keys / fewestKeys);
  return fitted(2 ** Math.floor(Math.log2(most)), 1, mostSplits);
}

export const partsFor = <const Width extends string>(splits: number, width: Width) => ({
  parts: T.scratch(f32, ["B", "H", splits > 1 ? splits : 0, width]),
  logTotals: T.scratch(f32, ["B", "H", splits > 1 ? splits : 0]),
});

type Results = Readonly<Record<"out" | "parts" | "logTotals", View>>;

/** The steps of one split, out of those that cover `length` keys. */
export function stepsOf(split: Tile, splits: number, length: Tile, bn: number): [Tile, Tile] {
  const steps = length.ceilDiv(bn);
  const share = steps.ceilDiv(splits);
  return [split.mul(share), split.add(1).mul(share).minimum(steps)];
}

/** Stores one split's means, from a column on, for the heads that `heads` selects from an axis of all. */
export type PartStore = (mean: Tile, first: number, logTotal?: () => Tile) => void;

export const partStore =
  ({ out, parts, logTotals }: Results, [b, split]: readonly Tile[], heads: (all: View) => View): PartStore =>
  (mean, first, logTotal) => {
    const isWhole = parts.size(2) === 0;
    heads(isWhole ? out.at(b) : parts.at(b, ":", split))
      .tileAt([0, first], mean.shape)
      .set(mean);
    if (!isWhole && logTotal)
      heads(logTotals.at(b, ":", split))
        .tile([0], [mean.shape[0]])
        .expand(1)
        .set(logTotal());
  };

export const storePart = (softmax: RunningSoftmax, store: PartStore): void =>
  store(softmax.meanOrZero, 0, () => softmax.logTotal);

/** One query's mean, from a row of that and a logarithm of the total for each split. The second gives the logarithm of the whole total. */
export function mergedPart(means: View, logTotals: View, [splits, width]: readonly number[]): [Tile, () => Tile] {
  const levels = logTotals.tile([0], [splits]).expand(1).load();
  // The floor keeps a sequence with no keys from making NaN.
  const peak = levels.max(0).maximum(-3e38);
  const weights = levels.sub(peak).exp();
  const total = weights.sum(0);
  return [means.tile([0, 0], [splits, width]).mul(weights).sum(0).div(total.maximum(1)), () => peak.add(total.log())];
}

export function mergeParts({ out, parts, logTotals }: Results, splits: number, width: number): void {
  if (splits === 1) return;
  for (const [h, b] of T.grid([out.size(1), out.size(0)])) {
    const [mean] = mergedPart(parts.at(b, h), logTotals.at(b, h), [splits, padded(width)]);
    out
      .at(b, h)
      .tile([0], [padded(width)])
      .expand(0)
      .set(mean);
  }
}
