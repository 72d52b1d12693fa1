import { T } from "@frontend/tile-dsl";
import type { ConvolutionProblem, Index, Tile, View } from "@frontend/tracer";
import { ceilDiv } from "../extents.ts";
import { placeOf, positions } from "../positions.ts";
import { sumProducts } from "../products/sum.ts";
import { statedTiling, type Tiling } from "../products/tiling.ts";
import { isPanelled, panelOf, pointsOf, processorTiling } from "./processor.ts";

/** The three digits of a number, given the bases of the last two. */
const digits = (number: Tile, middle: Index, last: Index): Tile[] => [
  typeof middle === "number" && typeof last === "number" ? number.div(middle * last) : number.div(last).div(middle),
  number.div(last).rem(middle),
  number.rem(last),
];

/** A product whose left factor has a row for each pixel of the result, and a column for each tap and channel. */
export function convolution(problem: ConvolutionProblem, stated?: Partial<Tiling>): void {
  const { images, filters, sides, pixels: M, estimate, out, strides, dilations, before, prepare, finish } = problem;
  const [H, W, [P, Q], [F, R, S, C]] = [images.size(1), images.size(2), sides, problem.filterShape];
  const K = R * S * C;
  const copies = (C * images.dtype.bits) % 32 === 0 ? "runs" : "elements";
  const { processor } = T.target;
  const forCores = processor && processorTiling([estimate(M), F, K], [filters], processor);
  const tiling =
    forCores ??
    statedTiling(
      {
        dtype: filters.dtype,
        batches: 1,
        sizes: [estimate(M), F, K],
        rights: 1,
        copies,
        preparedFrom: prepare && images.dtype,
      },
      stated,
    );
  const { bm, bn, bk, warps } = tiling;
  // A processor gathers a run at a time. With few channels, the long runs are those of pixels.
  const isLeftTransposed = processor !== undefined && C * images.dtype.bits < 8 * processor.vectorBytes && !prepare;
  for (const [m, n, batch] of forCores
    ? pointsOf(1, M, F, forCores)
    : T.grid([ceilDiv(M, bm), Math.ceil(F / bn), 1], { warps })) {
    const pixelsAlong = (axis: 0 | 1): Tile[] => digits(positions(m.mul(bm), bm, axis), P, Q);
    const [image, ...pixel] = pixelsAlong(isLeftTransposed ? 1 : 0);
    const features = (): Tile => positions(n.mul(bn), bn, 1);
    const patches = (k: Tile): View => {
      const [r, s, c] = digits(positions(k.mul(bk), bk, isLeftTransposed ? 0 : 1), S, C);
      const [y, x] = [r, s].map((tap, axis) =>
        pixel[axis].mul(strides[axis]).add(tap.mul(dilations[axis]).sub(before[axis])),
      );
      return images.at(image, K % bk === 0 ? y : r.lt(R).select(y, -1), x, c);
    };
    const weights = (k: Tile): View =>
      isPanelled(filters)
        ? panelOf(filters, k, n, tiling)
        : filters.at(features(), ...digits(positions(k.mul(bk), bk, 0), S, C));
    const prepared =
      prepare &&
      ((tile: Tile, k: Tile) =>
        prepare(tile, {
          batch,
          get rows() {
            return image.mul(H).add(pixel[0].mul(strides[0])).mul(W).add(pixel[1].mul(strides[1]));
          },
          get columns() {
            return positions(k.mul(bk), bk, 1);
          },
        }));
    const sums = sumProducts(
      { dtype: filters.dtype, K, left: patches, isLeftTransposed, rights: [weights], prepare: prepared },
      tiling,
    );
    const result = finish(sums, placeOf(batch, [m.mul(bm), n.mul(bn)], [bm, bn]));
    if (out.toPlacement().axes.length === 2) out.tile([m, n], [bm, bn]).set(result);
    else T.scatter(out.at(...(isLeftTransposed ? pixelsAlong(0) : [image, ...pixel]), features()), result);
  }
}
