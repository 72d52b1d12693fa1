/** A graph's products on a processor, where a point of a grid is one core's, and tiles are cut to its vectors and its caches. */
import type { DType } from "@core/ir";
import { index } from "@core/ir";
import type { ProcessorInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import type { AttentionProblem, Index, MatmulProblem, MatmulShape, Tile, View } from "@frontend/tracer";
import type { ForwardTiles } from "../attention/options.ts";
import { ceilDiv, roundUp } from "../extents.ts";
import { placeOf } from "../positions.ts";
import { accumulatorType, sumProducts } from "../products/sum.ts";
import type { Tiling } from "../products/tiling.ts";

/** A tile's rows past the matrix are computed in vain, so a size that is free keeps them few. */
const [mostRows, mostQueries] = [64, 256];

const sumBytes = (dtype: DType): number => accumulatorType(dtype).bits / 8;

/** The length, of at most `most` and in whole steps, that cuts `total` into a few pieces with the least left over. */
function pieceOf(total: number, most: number, step = 1): number {
  const fewest = Math.ceil(total / most);
  const lengths = [0, 1, 2].map((more) => roundUp(total / (fewest + (fewest > 1 ? more : 0)), step));
  return lengths.reduce((best, length) => (roundUp(total, length) < roundUp(total, best) ? length : best));
}

export const isPanelled = (factor: View): boolean => factor.toPlacement().axes.length === 3;

export interface ProcessorTiling extends Tiling {
  /** Whether neighbouring points share a panel of the right factor, and not rows of the left. */
  readonly keepsPanel: boolean;
}

export function processorTiling(
  [M, N, K]: readonly number[],
  rights: readonly View[],
  { vectorBytes, farBytes }: ProcessorInfo,
): ProcessorTiling {
  const bytes = sumBytes(rights[0].dtype);
  const bn = rights.find(isPanelled)?.shape[2] ?? pieceOf(N, 128, Math.min(N, vectorBytes / bytes));
  const bm = pieceOf(M, mostRows);
  const termBytes = (bm + bn * rights.length) * bytes;
  const bk = pieceOf(K, Math.floor(farBytes / 2 / termBytes));
  return { bm, bn, bk, warps: 1, keepsPanel: K * N * bytes * rights.length > farBytes / 2 };
}

/** The `k`-th piece of the `n`-th panel. */
export const panelOf = (factor: View, k: Tile, n: Tile, { bk, bn }: Tiling): View =>
  isPanelled(factor) ? factor.at(n).tile([k, 0], [bk, bn]) : factor.tile([k, n], [bk, bn]);

/** The numbers of a tile of the result, and its batch. A thread takes points that follow each other. */
export function* pointsOf(
  batches: Index,
  M: Index,
  N: Index,
  { bm, bn, keepsPanel }: ProcessorTiling,
): Generator<Tile[]> {
  const counts = [ceilDiv(M, bm), ceilDiv(N, bn)];
  for (const [batch, ...own] of T.grid([batches, ...(keepsPanel ? counts.reverse() : counts)]))
    yield [...(keepsPanel ? own.reverse() : own), batch];
}

export function matmulOnProcessor(problem: MatmulProblem, shape: MatmulShape, processor: ProcessorInfo): void {
  const { batches, sizes, a, bs, out, prepare, finish } = problem;
  const zero = T.constant(index, 0);
  const rights = bs.map((b) => b(zero, zero));
  const tiling = processorTiling(shape.sizes, rights, processor);
  const { bm, bn, bk } = tiling;
  for (const [m, n, batch] of pointsOf(batches, sizes[0], sizes[1], tiling)) {
    const sums = sumProducts(
      {
        dtype: rights[0].dtype,
        K: sizes[2],
        left: (k) => a(batch, zero).tile([m, k], [bm, bk]),
        rights: bs.map((b) => (k) => panelOf(b(batch, zero), k, n, tiling)),
        prepare: prepare && ((tile, k) => prepare(tile, placeOf(batch, [m.mul(bm), k.mul(bk)], [bm, bk]))),
      },
      tiling,
    );
    out(batch)
      .tile([m, n], [bm, bn])
      .set(finish(sums, placeOf(batch, [m.mul(bm), n.mul(bn)], [bm, bn])));
  }
}

/** Keys are transposed for each block of queries, so that is tall. Its scores stay within a few times the first cache. */
export function attentionOnProcessor(
  { sizes, estimate }: AttentionProblem,
  { vectorBytes, nearBytes }: ProcessorInfo,
): ForwardTiles {
  const [bm, lanes] = [pieceOf(estimate(sizes[0]), mostQueries), vectorBytes / 4];
  const most = Math.min(512, Math.max(4 * lanes, Math.floor(nearBytes / 2 / bm / lanes) * lanes));
  return { bm, bn: pieceOf(estimate(sizes[1]), most, lanes), warps: 1, stages: 1, holdsQueries: false };
}
