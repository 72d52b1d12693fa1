/**
 * Flash decoding: the attention of a few queries for each of a few batches, which would leave most of a card idle. The keys are split
 * among blocks of one warp, which need no barrier. One query would waste a tensor core, and takes plain arithmetic.
 *
 *   keys, values ─▶ for each split: its weighted sum, its total weight, its peak │ rescale and add ─▶ finish ─▶ out
 */
import { f32, index } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import type { AttentionProblem, Index, Tile, View } from "@frontend/tracer";
import { addSplit, fewestSplitKeys, residentWarps, warpQueries } from "../attention/few-queries.ts";
import { leastFloat, RunningSoftmax } from "../attention/running-softmax.ts";
import { splitsFor } from "../attention/split-keys.ts";
import { ceilDiv, fitted, padded } from "../extents.ts";
import { placeOf, positions } from "../positions.ts";

/** A warp asks for so many elements of the keys at once, and for as many of the values. */
const stepElements = 2048;

/** With no more keys than this, one launch is quicker than two. */
const fewestKeys = 128;

const [mostSplits, warpsOfMultiprocessor] = [32, 16];

const keysOfStep = (sizes: readonly number[]): number => stepElements / fitted(Math.max(...sizes), 32, stepElements);

/** More queries have enough work for each key that they read. */
const mostQueries = 4 * warpQueries;

function splitsOf(batches: number, [L, S, D, E]: readonly number[], target: TargetInfo): number | undefined {
  if (target.processor || L > mostQueries || batches >= target.multiprocessors) return undefined;
  if (L > 1) {
    const splits = splitsFor(batches * Math.ceil(L / warpQueries), S, residentWarps, target);
    return S >= fewestSplitKeys && splits > 1 ? splits : undefined;
  }
  const room = (warpsOfMultiprocessor * target.multiprocessors) / batches;
  return S <= fewestKeys ? undefined : fitted(Math.min(S / keysOfStep([D, E]), room / 2), 1, mostSplits);
}

/** For each query, a split's sum is followed by its total and its peak, in a vector of their own. */
export function partsFor(batches: number, sizes: readonly number[], target: TargetInfo): number[] | undefined {
  const splits = splitsOf(batches, sizes, target);
  return splits === undefined ? undefined : [sizes[0], splits, padded(sizes[3]) + 4];
}

/** The weights of scores, which are not yet scaled, against a peak. */
const weightsOf = (scores: Tile, peak: Tile, { scale }: AttentionProblem): Tile =>
  scores
    .sub(peak)
    .mul(scale * Math.LOG2E)
    .exp2();

/** Stores a sum, a total and a peak, each with a row for each query from `first` on. */
function storePart(parts: View, [batch, first, split]: readonly Index[], [sum, ...figures]: readonly Tile[]): void {
  const own = parts.at(batch, ":", split);
  own.tileAt([first, 0], sum.shape).set(sum);
  for (const [at, figure] of figures.entries()) own.tileAt([first, sum.shape[1] + at], figure.shape).set(figure);
}

function sumPartsOfSeveral(problem: AttentionProblem, parts: View): void {
  const { batches, sizes, queries, keys, values, score, scale, causal } = problem;
  const [[L, S, D, E], splits] = [sizes, Number(parts.size(2))];
  for (const [slab, split, batch] of T.grid([ceilDiv(L, warpQueries), splits, batches], { warps: 1 })) {
    const [first, length] = [slab.mul(warpQueries), T.constant(index, 0).add(S)];
    const end = causal ? positions(first.add(length).sub(L).add(1), warpQueries, 0).minimum(length) : length;
    const softmax = new RunningSoftmax([warpQueries, padded(E)], scale, false);
    addSplit(softmax, {
      query: queries(batch)
        .tileAt([first, 0], [warpQueries, padded(D)])
        .load(),
      keys: keys(batch).transposed,
      values: values(batch),
      headSizes: [D, E],
      share: [split, splits, length],
      score(products, column) {
        const place = placeOf(batch, [first, column], products.shape);
        return place.columns.lt(end).select(score?.(products, place) ?? products, Number.NEGATIVE_INFINITY);
      },
    });
    storePart(parts, [batch, first, split], softmax.state);
  }
}

function sumPartsOfOne(problem: AttentionProblem, parts: View): void {
  const { batches, sizes, queries, keys, values, score } = problem;
  const [[, S, D, E], splits] = [sizes, Number(parts.size(2))];
  const [bn, bd, be] = [keysOfStep([D, E]), padded(D), padded(E)];
  for (const [split, batch] of T.grid([splits, batches], { warps: 1 })) {
    const valuesOf = (step: Tile): View => values(batch).tile([step, 0], [bn, be]);
    // Values are loaded a step ahead. Within the step, ptxas would not ask for them until the keys had come.
    const value = T.fragment(valuesOf(split).load());
    const [peak, total, sum] = [
      T.fragment(f32, [1, 1], leastFloat),
      T.fragment(f32, [1, 1], 0),
      T.fragment(f32, [1, be], 0),
    ];
    for (const step of T.serial([split, ceilDiv(S, bn)], { step: splits })) {
      const key = keys(batch).transposed.tile([step, 0], [bn, bd]).to(f32);
      const products = key.mul(queries(batch).tile([0, 0], [1, bd]).to(f32)).sum(1);
      const place = {
        batch,
        get rows() {
          return T.iota([1, 1], 1);
        },
        columns: positions(step.mul(bn), bn, 0),
      };
      const scores = place.columns.lt(S).select(score?.(products, place) ?? products, Number.NEGATIVE_INFINITY);
      const next = peak.maximum(scores.max(0));
      const [weights, decay] = [scores, peak.load()].map((each) => weightsOf(each, next, problem));
      total.set(total.fma(decay, weights.sum(0)));
      sum.set(sum.fma(decay, value.to(f32).mul(weights).sum(0)));
      peak.set(next);
      value.set(valuesOf(step.add(splits)));
    }
    storePart(
      parts,
      [batch, 0, split],
      [sum, total, peak].map((part) => part.load()),
    );
  }
}

function mergeParts(problem: AttentionProblem, parts: View): void {
  const { batches, sizes, out, guarded, finish } = problem;
  const [splits, be, zero] = [Number(parts.size(2)), padded(sizes[3]), T.constant(index, 0)];
  for (const [row, batch] of T.grid([sizes[0], batches], { warps: 1 })) {
    const columns = (first: number, count: number): Tile =>
      parts.at(batch, row).tileAt([0, first], [splits, count]).load();
    const [sums, totals, peaks] = [columns(0, be), columns(be, 1), columns(be + 1, 1)];
    const weights = weightsOf(peaks, peaks.max(0), problem);
    const total = totals.mul(weights).sum(0);
    const mean = sums.mul(weights).sum(0).mul(total.reciprocal());
    const result = guarded ? total.gt(0).select(mean, 0) : mean;
    out(batch)
      .tile([row, 0], [1, be])
      .set(finish(result, placeOf(batch, [row, zero], [1, be])));
  }
}

export function attendInSplits(problem: AttentionProblem, parts: View): void {
  (problem.sizes[0] === 1 ? sumPartsOfOne : sumPartsOfSeveral)(problem, parts);
  mergeParts(problem, parts);
}
