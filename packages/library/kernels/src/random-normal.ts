/**
 * The values of `Tensor.random`, bit for bit, made where they are to lie. The polar method rejects about a fifth of its attempts, so
 * the first grid counts those that each block keeps, the second sums the counts, and the third writes the values to their places.
 */
import { type DType, f32, f64, i32, i64, u32, u64 } from "@core/ir";
import { type NormalFill, normalRecipe, Tensor } from "@core/runtime";
import { libraryKernel, T } from "@frontend/tile-dsl";
import type { Tile } from "@frontend/tracer";

const attemptsEach = 2048;
const { weylStep, scrambles, logSeries } = normalRecipe;

/** The draw with that number, in (−1, 1). */
function draw(start: Tile, number: Tile): Tile {
  const state = number.add(1).to(u32).mul(weylStep).add(start);
  const mixed = scrambles.reduce((bits, [shift, factor]) => bits.xor(bits.shiftRight(shift)).mul(factor), state);
  return mixed
    .to(f64)
    .add(0.5)
    .mul(2 ** -31)
    .sub(1);
}

function logOf(x: Tile): Tile {
  const exponent = x.mul(Math.SQRT2).bitcast(i64).shiftRight(52).sub(1023);
  const fraction = x.bitcast(i64).sub(exponent.shiftLeft(52)).bitcast(f64);
  const ratio = fraction.sub(1).div(fraction.add(1));
  const square = ratio.mul(ratio);
  const series = logSeries.reduce((sum, coefficient) => sum.mul(square).add(coefficient), T.constant(f64, 0));
  return exponent.to(f64).mul(Math.LN2).add(series.mul(ratio));
}

/** A narrow float is reached through f32. With all the bits that it drops kept as one, the two roundings are as one. */
function rounded(x: Tile, dtype: DType): Tile {
  if (dtype.bits >= 32) return x.to(dtype);
  const [bits, dropped] = [x.bitcast(u64), 2 ** 29 - 1];
  const sticky = bits.or(bits.and(dropped).add(dropped));
  return sticky.shiftRight(29).shiftLeft(29).bitcast(f64).to(f32).to(dtype);
}

function normalKernel(dtype: DType) {
  const parameters = {
    start: T.scalar(u32),
    scale: T.scalar(f64),
    kept: T.scratch(i32, ["B"]),
    out: T.output(dtype, ["N"]),
  };
  return libraryKernel("random_normal", parameters, ({ start, scale, kept, out }, { B }) => {
    function attempts(block: Tile): { pair: Tile[]; square: Tile } {
      const first = T.iota([attemptsEach]).add(block.mul(attemptsEach)).mul(2);
      const [x, y] = [first, first.add(1)].map((number) => draw(start, number));
      return { pair: [x, y], square: x.mul(x).add(y.mul(y)) };
    }
    for (const [block] of T.grid([B], { warps: 8 })) kept.at(block).set(attempts(block).square.lt(1).sum(0).item());
    for (const _ of T.grid([1], { warps: 8 })) {
      const total = T.fragment(i32, [1], 0);
      for (const at of T.serial(B.ceilDiv(2048))) {
        const counts = kept.tile([at], [2048]).load();
        kept.tile([at], [2048]).set(T.cumsum(counts, 0).sub(counts).add(total));
        total.set(total.add(counts.sum(0)));
      }
    }
    for (const [block] of T.grid([B], { warps: 8 })) {
      const { pair, square } = attempts(block);
      const mask = square.lt(1);
      const place = T.cumsum(mask, 0).add(kept.at(block)).sub(1).to(i64).mul(2);
      const radius = logOf(square).mul(-2).div(square).sqrt();
      for (const [at, x] of pair.entries())
        T.scatter(out.at(place.add(at)), rounded(x.mul(radius).mul(scale), dtype), { mask });
    }
  });
}

const kernels = new Map<DType, ReturnType<typeof normalKernel>>();

export const fillNormal: NormalFill = ({ storage, dtype, size }, start, scale) => {
  const kernel = kernels.get(dtype) ?? normalKernel(dtype);
  kernels.set(dtype, kernel);
  // π/4 of the attempts are kept. The margin is over 20 standard deviations at any size.
  const B = Math.ceil((1.02 * size) / 2 / (Math.PI / 4) / attemptsEach) + 2;
  kernel({ start, scale, B, out: new Tensor(storage, dtype, [size], [1]) });
};
