import { T } from "@frontend/tile-dsl";
import type { ConvolutionProblem, Index, Tile, View } from "@frontend/tracer";
import { ceilDiv } from "../extents.ts";
import { placeOf, positions } from "../positions.ts";
import { sumProducts } from "../products/sum.ts";
import { statedTiling, type Tiling } from "../products/tiling.ts";

/** The three digits of a number, given the bases of the last two. */
const digits = (number: Tile, middle: Index, last: Index): Tile[] => [
  typeof middle === "number" && typeof last === "number" ? number.div(middle * last) : number.div(last).div(middle),
  number.div(last).rem(middle),
  number.rem(last),
];

/** A product whose left factor has a row for each pixel of the result, and a column for each tap and channel. */
export function convolution(problem: ConvolutionProblem, stated?: Partial<Tiling>): void {
  const { images, filters, sides, pixels: M, estimate, out, strides, dilations, before, prepare, finish } = problem;
  const [H, W, [P, Q], [F, R, S, C]] = [images.size(1), images.size(2), sides, filters.shape];
  const K = R * S * C;
  const copies = (C * images.dtype.bits) % 32 === 0 ? "runs" : "elements";
  const tiling = statedTiling(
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
  for (const [m, n, batch] of T.grid([ceilDiv(M, bm), Math.ceil(F / bn), 1], { warps })) {
    const [image, ...pixel] = digits(positions(m.mul(bm), bm, 0), P, Q);
    const features = positions(n.mul(bn), bn, 1);
    const patches = (k: Tile): View => {
      const [r, s, c] = digits(positions(k.mul(bk), bk, 1), S, C);
      const [y, x] = [r, s].map((tap, axis) =>
        pixel[axis].mul(strides[axis]).add(tap.mul(dilations[axis]).sub(before[axis])),
      );
      return images.at(image, K % bk === 0 ? y : r.lt(R).select(y, -1), x, c);
    };
    const weights = (k: Tile): View => filters.at(features, ...digits(positions(k.mul(bk), bk, 0), S, C));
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
    const sums = sumProducts({ dtype: filters.dtype, K, left: patches, rights: [weights], prepare: prepared }, tiling);
    const result = finish(sums, placeOf(batch, [m.mul(bm), n.mul(bn)], [bm, bn]));
    if (out.toPlacement().axes.length === 2) out.tile([m, n], [bm, bn]).set(result);
    else T.scatter(out.at(image, ...pixel, features), result);
  }
}
