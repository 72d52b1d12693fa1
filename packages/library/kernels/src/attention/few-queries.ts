/**
 * Attention for so few queries that its time is that of reading the keys and values. The queries of all the heads in a group are rows of
 * one tile, which a warp takes over one split of the keys.
 */
import { f32 } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import type { Tile, View } from "@frontend/tracer";
import { padded } from "../extents.ts";
import { positions } from "../positions.ts";
import { type AttentionSizes, type MaskOptions, requireHeads } from "./options.ts";
import { RunningSoftmax } from "./running-softmax.ts";
import { mergedPart, splitsFor, stepsOf } from "./split-keys.ts";

/** The rows of a warp's tile. */
export const warpQueries = 16;

/** How many one-warp blocks it takes to keep a multiprocessor's loads in flight. */
export const residentWarps = 4;

/** With no more keys, the second launch costs what the splits would save. */
export const fewestSplitKeys = 512;

interface Split {
  readonly query: Tile;
  /** S×D and S×E. */
  readonly keys: View;
  readonly values: View;
  readonly headSizes: readonly [D: number, E: number];
  /** Which of how many splits it is, of so many keys. */
  readonly share: readonly [split: Tile, splits: number, length: Tile];
  /** The scores of a step, whose keys start at `column`, with −∞ for those past the end. */
  score(products: Tile, column: Tile): Tile;
}

export function addSplit(softmax: RunningSoftmax, { query, keys, values, headSizes, share, score }: Split): void {
  const bn = Math.max(...headSizes) * keys.dtype.bits > 2048 || T.target.waveSize > 32 ? 16 : 32;
  for (const step of T.pipelined(stepsOf(...share, bn), { stages: 2 })) {
    // As gathers, these are copied by the warp itself, and the block needs no other.
    const [key, value] = [keys, values].map((matrix, at) =>
      T.shared(matrix.at(positions(step.mul(bn), bn, 0), T.iota([1, padded(headSizes[at])]))),
    );
    softmax.add(score(T.gemm(query, key.transposed), step.mul(bn)), value);
  }
}

/** Into how many splits the keys are cut, if the queries are few. */
export function splitsOfFew({ B, H, G, L, S }: AttentionSizes<number>, target: TargetInfo): number | undefined {
  const slabs = Math.ceil(((H / G) * L) / warpQueries);
  const isFew = L <= warpQueries && slabs <= 4 && (S >= fewestSplitKeys || H > G) && !target.processor;
  return isFew ? splitsFor(B * G * slabs, S, residentWarps, target) : undefined;
}

export const scratchOfSplits = (splits = 1) => ({
  parts: T.scratch(f32, ["B", "H", "L", splits > 1 ? splits : 0, "E"]),
  levels: T.scratch(f32, ["B", "H", "L", splits > 1 ? splits : 0]),
});

type Views = Readonly<Record<"q" | "k" | "v" | "out" | "logTotals" | "parts" | "levels", View>>;

export function attendFew(
  { q, k, v, out, logTotals, parts, levels }: Views,
  { B, H, G, L, S, D, E }: AttentionSizes<Tile>,
  { causal, scale = D ** -0.5, splits }: MaskOptions & { readonly scale?: number; readonly splits: number },
): void {
  requireHeads({ H, G, D, E });
  const [perGroup, bd, be] = [H.div(G), padded(D), padded(E)];
  const rows = perGroup.mul(L);
  for (const [slab, g, split, b] of T.grid([rows.ceilDiv(warpQueries), G, splits, B], { warps: 1 })) {
    const row = positions(slab.mul(warpQueries), warpQueries, 0);
    const [head, own] = [row.lt(rows).select(row.div(L).add(g.mul(perGroup)), H), row.rem(L)];
    const end = causal ? own.add(S).sub(L).add(1) : S;
    const softmax = new RunningSoftmax([warpQueries, be], scale);
    addSplit(softmax, {
      query: q.at(b, head, own, T.iota([1, bd])).load(),
      keys: k.at(b, g),
      values: v.at(b, g),
      headSizes: [D, E],
      share: [split, splits, S],
      score: (products, column) =>
        positions(column, products.shape[1], 1).lt(end).select(products, Number.NEGATIVE_INFINITY),
    });
    const [means, totals] = splits > 1 ? [parts, levels].map((all) => all.at(":", ":", ":", split)) : [out, logTotals];
    T.scatter(means.at(b, head, own, T.iota([1, be])), softmax.meanOrZero);
    T.scatter(totals.at(b, head, own), softmax.logTotal);
  }
  if (splits === 1) return;
  for (const [own, h, b] of T.grid([L, H, B])) {
    const [mean, logTotal] = mergedPart(parts.at(b, h, own), levels.at(b, h, own), [splits, be]);
    out.at(b, h).tileAt([own, 0], [1, be]).set(mean);
    logTotals.at(b, h).tileAt([own], [1]).expand(1).set(logTotal());
  }
}
