/**
 * A convolution whose groups are narrower than a line of the cache. Gathering one group's patches would touch a line for every few
 * bytes. So a block takes a bundle of neighbouring groups over a patch of the result, and copies the pixels under that patch, its halo,
 * to shared memory once. Each group is then a product of its own, whose left factor is gathered from there.
 *
 *   images ─▶ halo [pixels, channels of the bundle] ─▶ for each group: [patch, taps · C] · [taps · C, F] ─▶ sums ─▶ finish
 */
import { f32, index } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { ConvolutionProblem, Tile } from "@frontend/tracer";
import { ceilDiv, roundUp, times, warpsFor } from "../extents.ts";
import { digits } from "../positions.ts";
import type { Tiling } from "../products/tiling.ts";

/** The tile is that of one group's product, which takes all of its terms in one step. */
export interface BundleTiling extends Tiling {
  /** The groups of a block. */
  readonly bundle: number;
  /** The rows and columns of the result that it takes, and of the images under those. */
  readonly patch: readonly number[];
  readonly halo: readonly number[];
}

/** The channels in a line of the cache. */
const line = 64;
/** A thread holds its share of a left factor, and an address for each word of that: so many terms, for 32 rows a warp and for 16. */
const [fewTerms, mostTerms] = [96, 224];
/** A block copies, multiplies and stores in turn. At this size, others on the multiprocessor fill its pauses. */
const mostBytes = 80 * 1024;

const haloRows = ({ halo }: BundleTiling): number => roundUp(halo[0] * halo[1], 32);

/** Nothing, where the groups are better taken one by one. */
export function bundleTiling(problem: ConvolutionProblem): BundleTiling | undefined {
  const { images, filterShape, groups, sides, pixels, estimate, strides, dilations, prepare } = problem;
  const { processor, multiprocessors, sharedBytes } = T.target;
  const [allFeatures, R, S, C] = filterShape;
  const [F, [P, Q]] = [allFeatures / groups, sides.map(estimate)];
  const [bn, bk] = [roundUp(F, 8), roundUp(R * S * C, 16)];
  if (processor || prepare || images.dtype.bits !== 16 || groups === 1 || bk > mostTerms) return;

  const evenly = (side: number, most: number): number => Math.ceil(side / Math.ceil(side / most));
  const tilingOf = (bundle: number, bm: number): BundleTiling => {
    const width = evenly(Q, Math.max(bm / 4, Math.floor(bm / P)));
    const patch = [evenly(P, Math.floor(bm / width)), width];
    const halo = [R, S].map((taps, axis) => (patch[axis] - 1) * strides[axis] + (taps - 1) * dilations[axis] + 1);
    return { bundle, patch, halo, bm, bn, bk, warps: bk > fewTerms ? warpsFor(bm) : 4 };
  };
  // On some cards the left factor passes through shared memory again.
  const fits = (tiling: BundleTiling): boolean =>
    tiling.bundle * (2 * haloRows(tiling) * C + 2 * bn * bk + 4 * tiling.bm * bn) <=
    Math.min(mostBytes, 0.9 * sharedBytes - 2 * tiling.bm * bk);
  const fillsCard = ({ bundle, patch }: BundleTiling): boolean =>
    (estimate(pixels) * groups) / (patch[0] * patch[1] * bundle) >= multiprocessors;

  const bundles = [8, 4, 2].filter((bundle) => bundle * Math.max(C, F) <= line && bundle <= groups);
  const tall = bundles.slice(0, P * Q > 64 ? 1 : 0).map((bundle) => tilingOf(bundle, 128));
  const tilings = [...tall, ...bundles.map((bundle) => tilingOf(bundle, 64))].filter(fits);
  return tilings.find(fillsCard) ?? tilings.at(-1);
}

export function convolveInBundles(problem: ConvolutionProblem, tiling: BundleTiling): void {
  const { images, filters, filterShape, groups, sides, pixels, out, strides, dilations, before, finish } = problem;
  const { bundle, patch, halo, bm, bn, bk, warps } = tiling;
  const [[allFeatures, R, S, C], [P, Q]] = [filterShape, sides];
  const [F, bundles] = [allFeatures / groups, Math.ceil(groups / bundle)];
  const patches = sides.map((side, axis) => ceilDiv(side, patch[axis]));
  const rowsOf = (height: number): Tile => T.iota([height, 1], 0);
  const columnsOf = (width: number): Tile => T.iota([1, width], 1);
  const within = ([, width]: readonly number[], place: Tile): Tile[] => [place.div(width), place.rem(width)];

  for (const [point] of T.grid([[images.size(0), ...patches, bundles].reduce(times)], { warps })) {
    const first = point.rem(bundles).mul(bundle);
    const [image, ...corner] = digits(point.div(bundles), patches[0], patches[1]);
    /** Each group has `bn` slots. One past its group's end stands past the end of all, and not for the next group's. */
    const featureIn = (slot: Tile): Tile =>
      bn === F
        ? slot.add(first.mul(F))
        : slot
            .rem(bn)
            .lt(F)
            .select(slot.div(bn).add(first).mul(F).add(slot.rem(bn)), allFeatures);

    const [y, x] = within(halo, rowsOf(haloRows(tiling))).map((step, axis) =>
      step.add(corner[axis].mul(patch[axis] * strides[axis]).sub(before[axis])),
    );
    const [r, s, c] = digits(columnsOf(bk), S, C);
    const under = T.shared(images.at(image, y, x, columnsOf(bundle * C).add(first.mul(C)))).named("halo");
    const weights = T.shared(filters.at(featureIn(rowsOf(bundle * bn)), r, s, c)).named("weights");

    const own = within(patch, rowsOf(bm));
    const start = own[0]
      .minimum(patch[0] - 1)
      .mul(strides[0] * halo[1])
      .add(own[1].mul(strides[1]));
    const tapped = r.lt(R).select(start.add(r.mul(dilations[0] * halo[1]).add(s.mul(dilations[1]))), -1);
    const sums = T.shared(f32, [bm, bundle * bn]).named("sums");
    for (const group of T.serial(bundle, { unroll: 1 })) {
      const left = under.at(tapped, c.add(group.mul(C))).load();
      sums.tile([0, group], [bm, bn]).set(T.gemm(left, weights.tile([group, 0], [bn, bk]).transposed));
    }

    const [row, column] = own.map((step, axis) => step.add(corner[axis].mul(patch[axis])));
    const isInside = own[0].lt(patch[0]).and(row.lt(P)).and(column.lt(Q));
    const rows = isInside.select(image.mul(P).add(row).mul(Q).add(column), pixels);
    const columns = featureIn(columnsOf(bundle * bn));
    const result = finish([sums.load()], { batch: T.constant(index, 0), rows, columns });
    const isMatrix = out.toPlacement().axes.length === 2;
    T.scatter(isMatrix ? out.at(rows, columns) : out.at(image, isInside.select(row, -1), column, columns), result);
  }
}
