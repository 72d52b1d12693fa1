/**
 * The matrix product that users call and that graphs are lowered to.
 *
 *   one launch:  a, bs ─▶ prepare ─▶ accumulators ─────────────────────▶ finish ─▶ out
 *   split-K:     a, bs ─▶ prepare ─▶ accumulators ─▶ partials │ add up ─▶ finish ─▶ out
 */
import { index } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { MatmulProblem as Problem, Tile, TilePlace, View } from "@frontend/tracer";
import { ceilDiv, times } from "../extents.ts";
import { placeOf } from "../positions.ts";
import type { MatmulTiling } from "./matmul-tiling.ts";
import { partOf, sumProducts } from "./sum.ts";

export function gemm(problem: Problem, tiling: MatmulTiling): void {
  const { splits, transposed } = tiling;
  multiplyTiles(transposed ? transpose(problem) : problem, tiling);
  if (splits > 1) addPartials(problem, splits);
}

/** outᵀ = bᵀ · aᵀ. `a` then stays in shared memory, where no callback can change it. */
function transpose({ batches, sizes: [M, N, K], segments, a, bs, out, partials, prepare, finish }: Problem): Problem {
  T.require(bs.length === 1 && !prepare, "a transposed product has one right factor, and no prologue");
  const turned = (place: TilePlace): TilePlace => ({
    batch: place.batch,
    get rows() {
      return place.columns;
    },
    get columns() {
      return place.rows;
    },
  });
  return {
    batches,
    sizes: [N, M, K],
    segments,
    a: (...which) => bs[0](...which).transposed,
    bs: [(...which) => a(...which).transposed],
    out: (batch) => out(batch).transposed,
    partials: partials?.transposed,
    finish: (sums, place) => finish(sums, turned(place)),
  };
}

/** The matrices in which one split of one batch leaves its accumulators. */
function partialsOf({ batches, bs, partials }: Problem, split: Tile, batch: Tile): View[] {
  T.require(partials !== undefined, "split-K needs memory for its partial sums");
  const first = split.mul(batches).add(batch).mul(bs.length);
  return bs.map((_, at) => (partials as View).at(first.add(at)));
}

function multiplyTiles(problem: Problem, tiling: MatmulTiling): void {
  const { batches, sizes, segments = 1, a, bs, out, prepare, splitting, finish } = problem;
  const { bm, bn, bk, splits, warps, persistent = true, cluster } = tiling;
  const [M, N, K] = sizes;
  const zero = T.constant(index, 0);
  const stepsOfSegment = ceilDiv(K, bk);
  const steps = times(stepsOfSegment, segments);
  const segmentOf = (step: Tile): Tile => (segments > 1 ? step.div(stepsOfSegment) : zero);
  const within = (step: Tile): Tile => (segments > 1 ? step.rem(stepsOfSegment) : step);
  const share = ceilDiv(steps, splits);

  for (const [m, n, z] of T.grid([ceilDiv(M, bm), ceilDiv(N, bn), times(splits, batches)], {
    warps,
    persistent,
    cluster,
  })) {
    const [split, batch] = splits > 1 ? [z.div(batches), z.rem(batches)] : [zero, z];
    const start = split.mul(share);
    const sums = sumProducts(
      {
        dtype: bs[0](zero, zero).dtype,
        K,
        left: (k) => a(batch, segmentOf(k)).tile([m, within(k)], [bm, bk]),
        rights: bs.map(
          (b) => (k, part) => partOf(b(batch, segmentOf(k)), part, splitting).tile([within(k), n], [bk, bn]),
        ),
        splitting,
        prepare: prepare && ((tile, k) => prepare(tile, placeOf(batch, [m.mul(bm), k.mul(bk)], [bm, bk]))),
      },
      tiling,
      splits > 1 ? [start, start.add(share).minimum(steps)] : steps,
    );
    const own = (matrix: View): View => matrix.tile([m, n], [bm, bn]);
    if (splits > 1) for (const [at, partial] of partialsOf(problem, split, batch).entries()) own(partial).set(sums[at]);
    else own(out(batch)).set(finish(sums, placeOf(batch, [m.mul(bm), n.mul(bn)], [bm, bn])));
  }
}

/** Split-K's second launch. It adds in one order, so every run gives the same bits. */
function addPartials(problem: Problem, splits: number): void {
  const { batches, sizes, bs, out, finish } = problem;
  const [bm, bn] = [4, 128];
  for (const [m, n, batch] of T.grid([ceilDiv(sizes[0], bm), ceilDiv(sizes[1], bn), batches])) {
    const own = (matrix: View): View => matrix.tile([m, n], [bm, bn]);
    const terms = Array.from({ length: splits }, (_, split) =>
      partialsOf(problem, T.constant(index, split), batch).map((partial) => own(partial).load()),
    );
    const sums = bs.map((_, at) => terms.map((ofSplit) => ofSplit[at]).reduce((sum, term) => sum.add(term)));
    own(out(batch)).set(finish(sums, placeOf(batch, [m.mul(bm), n.mul(bn)], [bm, bn])));
  }
}
