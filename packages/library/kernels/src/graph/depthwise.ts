/**
 * A convolution of thin groups, by plain arithmetic. A thread takes a vector of features for a run of pixels along a row, so that it uses
 * each pixel that it loads for several taps. Neighbouring threads take the next vectors, and then the rows below, which the first cache shares.
 *
 *   loaded   0 1 2 3 4 5        sums   0·w₀+1·w₁+2·w₂   1·w₀+2·w₁+3·w₂   2·w₀+3·w₁+4·w₂   3·w₀+4·w₁+5·w₂
 */
import { index, isFloat } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { ConvolutionProblem, Tile } from "@frontend/tracer";
import { ceilDiv, times } from "../extents.ts";
import { digits, positions } from "../positions.ts";
import { accumulatorType } from "../products/sum.ts";

interface DepthwiseTiling {
  readonly threads: number;
  /** The features and the pixels of one thread. */
  readonly width: number;
  readonly run: number;
  /** How many vectors of one pixel neighbouring threads take. */
  readonly abreast: number;
  /** The taps of a row that are unrolled. */
  readonly taps: number;
  /** The channels of a group that one load brings. */
  readonly depth: number;
}

const [mostSums, mostUnrolled] = [32, 31];

function greatestDivisor(number: number, most: number): number {
  let divisor = Math.min(number, most);
  while (number % divisor !== 0) divisor--;
  return divisor;
}

function depthwiseTiling({
  images,
  filterShape: [F, , S, C],
  groups,
  sides,
  pixels,
  estimate,
}: ConvolutionProblem): DepthwiseTiling {
  const { processor, multiprocessors } = T.target;
  const [side, taps] = [estimate(sides[1]), greatestDivisor(S, mostUnrolled)];
  const evenly = (most: number): number => Math.ceil(side / Math.ceil(side / most));
  // A thread's features each have a channel of their own, or else share one group's.
  const together = groups === F && C === 1 ? F : F / groups;
  if (processor) {
    const width = greatestDivisor(together, 4 * processor.vectorBytes);
    return { threads: 1, width, run: evenly(4), abreast: 1, taps, depth: 1 };
  }
  // A wide or deep filter gains more from a long run than from a wide load.
  const width = Math.min(together & -together, S > 3 || C > 1 ? 4 : 8, 128 / images.dtype.bits);
  const [vectors, busy] = [F / width, 512 * multiprocessors];
  const run = evenly(Math.max(1, Math.min(8, mostSums / width, Math.floor((estimate(pixels) * vectors) / busy))));
  const abreast = greatestDivisor(vectors, 16);
  const depth = Math.min(C & -C, 128 / images.dtype.bits);
  return { threads: 128, width, run, abreast: abreast < 8 ? vectors : abreast, taps, depth };
}

export function depthwise(problem: ConvolutionProblem): void {
  const { images, filters, filterShape, groups, sides, pixels, out, strides, dilations, before, finish } = problem;
  const [[F, R, S, C], [P, Q], wide] = [filterShape, sides, accumulatorType(images.dtype)];
  const { threads, width, run, abreast, taps, depth } = depthwiseTiling(problem);
  const [bundles, runs, steps] = [F / width / abreast, ceilDiv(Q, run), (R * S * C) / taps / depth];
  const count = times(times(images.size(0), runs), times(P, bundles * abreast));

  for (const [block] of T.grid([ceilDiv(count, threads)])) {
    const [rest, row, vector] = digits(positions(block.mul(threads), threads, 0), P, abreast);
    const [image, stretch, bundle] = digits(rest, runs, bundles);
    const feature = bundle.mul(abreast).add(vector).mul(width);
    const [features, first] = [feature.add(T.iota([1, width], 1)), stretch.mul(run)];
    const channels = groups === F && C === 1 ? features : feature.div(F / groups).mul(C);
    const sums = Array.from({ length: run }, () => T.fragment(wide, [threads, width]).named("sum"));

    for (const step of T.serial(steps, { unroll: R * S * C <= mostUnrolled ? steps : 1 })) {
      const [r, part, layer] = digits(step, S / taps, C / depth);
      const [s, c] = [part.mul(taps), layer.mul(depth)];
      const y = row.mul(strides[0]).add(r.mul(dilations[0]).sub(before[0]));
      const x = first.mul(strides[1]).add(s.mul(dilations[1]).sub(before[1]));
      const loaded = new Map<number, Tile[]>();
      const load = (shift: number): Tile[] => {
        if (depth === 1) return [images.at(image, y, x.add(shift), channels.add(c)).to(wide)];
        const vector = images.at(image, y, x.add(shift), channels.add(c).add(T.iota([1, depth], 1))).to(wide);
        return Array.from({ length: depth }, (_, lane) => vector.tile([0, lane], [threads, 1]).load());
      };
      for (let tap = 0; tap < taps; tap++)
        for (let lane = 0; lane < depth; lane++) {
          const weight = filters.at(features, r, s.add(tap), c.add(lane)).to(wide);
          for (const [at, sum] of sums.entries()) {
            const shift = at * strides[1] + tap * dilations[1];
            const pixel = loaded.get(shift) ?? load(shift);
            loaded.set(shift, pixel);
            sum.set(isFloat(wide) ? weight.fma(pixel[lane], sum) : pixel[lane].mul(weight).add(sum));
          }
        }
    }

    for (const [at, sum] of sums.entries()) {
      const column = first.add(at);
      const rows = column.lt(Q).select(image.mul(P).add(row).mul(Q).add(column), pixels);
      const result = finish([sum.load()], { batch: T.constant(index, 0), rows, columns: features });
      const isMatrix = out.toPlacement().axes.length === 2;
      T.scatter(isMatrix ? out.at(rows, features) : out.at(image, row, column, features), result);
    }
  }
}
