/** Operations that put a tile's elements in another order. */
import { bool, checkAxis, type DType, f16, i16, i32, i64, integerLimits, isCoded, isFloat, refuse } from "@core/ir";
import { isPowerOfTwo, product } from "@dialect/gpu-layout";
import { readStored } from "../values/elements.ts";
import { iota } from "../values/iota.ts";
import { checkOptions, option, optionsOf } from "../values/options.ts";
import { reshaped } from "../values/reshape.ts";
import { checkShape, formatShape, type Shape } from "../values/shapes.ts";
import { checkTraced, Tile, type Traced } from "../values/traced.ts";

/** The same elements, read row by row, in another shape. */
export function reshape(source: Traced, shape: Shape): Tile {
  checkTraced(source);
  const size = product(source.shape);
  if (product(checkShape(shape)) !== size)
    refuse(`${source} does not have the ${product(shape)} elements of ${formatShape(shape)}`);
  return new Tile(reshaped(readStored(source.toPlacement()), shape), { dtype: source.dtype });
}

/** Two tiles side by side, along a new last axis of extent 2. */
export function join(first: Traced, second: Traced): Tile {
  checkTraced(first, second);
  return iota([2]).eq(0).select(first.expand(-1), second.expand(-1));
}

/** The two halves of a last axis of extent 2, which goes. */
export function split(source: Traced): [Tile, Tile] {
  checkTraced(source);
  if (source.shape.at(-1) !== 2) refuse(`T.split takes a tile whose last axis has extent 2, not ${source}`);
  const whole = new Tile(source.toValue());
  const half = (at: number): Tile =>
    new Tile(whole.at(...source.shape.slice(1).map(() => ":" as const), at).toValue(), { mayGoUnused: true });
  return [half(0), half(1)];
}

/** Along `axis`, the elements that `positions` names. One that lies outside gives zero. */
export function gather(source: Traced, positions: Traced, axis: number): Tile {
  checkTraced(source, positions);
  const along = checkAxis(axis, source.shape.length);
  const { shape } = positions;
  if (shape.length !== source.shape.length)
    refuse(`the positions must have as many axes as ${source}, and are ${positions}`);
  return source.at(...shape.map((_, other) => (other === along ? positions : iota(shape, other)))).load();
}

const signedOfWidth: Readonly<Record<number, DType>> = { 16: i16, 32: i32, 64: i64 };

/** Flips a negative float's other bits, after which floats order as integers do. Doing it twice undoes it. */
const flipNegatives = (bits: Tile): Tile => bits.lt(0).select(bits.xor(integerLimits(bits.dtype)[1]), bits);

const sortOptions = optionsOf({ descending: option.flag });

/** Sorts along the last axis, whose extent is a power of two. -0 comes before 0, and NaN after every number. */
export function sort(source: Traced, options: { readonly descending?: boolean } = {}): Tile {
  checkTraced(source);
  const { descending } = checkOptions(sortOptions, options, "T.sort");
  const { shape, dtype } = source;
  const length = shape.at(-1) ?? 0;
  if (length < 1 || !isPowerOfTwo(product(shape)) || dtype === bool) {
    refuse(
      `T.sort takes numbers in a tile whose extents are powers of two, not ${source}`,
      "load it with a fill of Infinity to pad it",
    );
  }
  if (isCoded(dtype)) return sort(new Tile(source.toValue()), options).to(dtype);
  // Some 8-bit floats have a NaN where -0 would be, and f16 holds every value of them all.
  if (isFloat(dtype) && dtype.bits === 8) return sort(source.to(f16), options).to(dtype);
  const values = new Tile(source.toValue());
  const asBits = (x: Tile): Tile => x.bitcast(signedOfWidth[dtype.bits]);
  // A NaN may have its sign set, so each is replaced by the one whose bits are greatest.
  let keys = isFloat(dtype)
    ? values.ne(values).select(integerLimits(signedOfWidth[dtype.bits])[1], flipNegatives(asBits(values)))
    : values;
  // A bitonic network: runs of `run` rise and fall in turn, and are merged by comparing across ever smaller gaps.
  for (let run = 2; run <= length; run *= 2) {
    for (let gap = run / 2; gap >= 1; gap /= 2) {
      const paired = [product(shape) / (2 * gap), 2, gap];
      const pairs = reshape(keys, paired);
      const falls = iota(paired, 0)
        .mul(2 * gap)
        .rem(length)
        .div(run)
        .rem(2)
        .eq(descending ? 0 : 1);
      keys = iota(paired, 1).eq(1).xor(falls).select(pairs.max(1), pairs.min(1));
    }
  }
  const sorted = reshape(keys, shape);
  return isFloat(dtype) ? flipNegatives(sorted).bitcast(dtype) : sorted;
}
