/** Sorting along the last axis, by a bitonic network on integers that order as the elements do. */
import { bool, type DType, f16, i16, i32, i64, integerLimits, isCoded, isFloat, refuse, u32 } from "@core/ir";
import { isPowerOfTwo, product } from "@dialect/gpu-layout";
import { readStored } from "../values/elements.ts";
import { convert } from "../values/elementwise.ts";
import { iota } from "../values/iota.ts";
import { checkOptions, option, optionsOf } from "../values/options.ts";
import { checkTraced, Tile, Traced } from "../values/traced.ts";
import { variable } from "../values/variable.ts";
import type { Each, Sources } from "./combining.ts";
import { branch, serial } from "./control.ts";
import { gather, reshape } from "./reordering.ts";

/** The same contents, read now, and free to go unused. */
export const held = (source: Traced): Tile =>
  new Tile(readStored(source.toPlacement()), { dtype: source.dtype, mayGoUnused: true });

/** Signed integers of 32 or 64 bits that order as some tile's elements do, with the way back. */
export interface Ordered {
  readonly keys: Tile;
  /** How many of their lowest bits tell them apart, the sign among them. */
  readonly bits: number;
  elementsOf(keys: Tile): Tile;
}

const signedOfWidth: Readonly<Record<number, DType>> = { 16: i16, 32: i32, 64: i64 };

/** Flips a negative float's other bits, after which floats order as integers do. Doing it twice undoes it. */
const flipNegatives = (bits: Tile): Tile => bits.lt(0).select(bits.xor(integerLimits(bits.dtype)[1]), bits);

/** −0 comes before 0, and NaN after every number. `reversed` turns all that round. */
export function ordered(source: Traced, reversed: boolean, word: string): Ordered {
  const { dtype } = source;
  if (dtype === bool || source.shape.length === 0) refuse(`${word} takes a tile of numbers, not ${source}`);
  const turn = (keys: Tile): Tile => (reversed ? keys.not() : keys);
  // Some 8-bit floats have a NaN where -0 would be, and f16 holds every value of them all.
  const values = isFloat(dtype) && dtype.bits === 8 && !isCoded(dtype) ? source.to(f16) : new Tile(source.toValue());
  const [{ bits, class: kind }, wide] = [values.dtype, values.dtype.bits > 32 ? i64 : i32];
  if (kind !== "float") {
    // Halfway up an unsigned type is a signed one's zero.
    const shift = kind === "unsigned" ? -(2n ** BigInt(bits - 1)) : 0n;
    const offset = wide === i64 ? shift : Number(shift);
    return { keys: turn(values.to(wide).add(offset)), bits, elementsOf: (keys) => turn(keys).sub(offset).to(dtype) };
  }
  const signed = signedOfWidth[bits];
  // A NaN may have its sign set, so each is replaced by the one whose bits are greatest.
  const keys = values.ne(values).select(integerLimits(signed)[1], flipNegatives(values.bitcast(signed)));
  return {
    ...{ keys: turn(keys.to(wide)), bits },
    elementsOf: (sorted) => flipNegatives(turn(sorted).to(signed)).bitcast(values.dtype).to(dtype),
  };
}

/** Up to this gap, an element's partner is in its own warp. Each such gap has its own code, and all wider ones share a loop. */
const widestNearGap = 32;

/** Puts tuples of integers in rising order along the last axis, the first tile deciding first. */
export function sortTuples(given: readonly Tile[]): Tile[] {
  const { shape } = given[0];
  const length = shape[shape.length - 1];
  const position = held(iota(shape, -1).to(i32));

  /** Of the element and its partner, the first keeps the lesser, unless their run is one that falls. */
  function exchange(own: readonly Traced[], partners: readonly Tile[], gap: Tile | number, run: Tile | number): Tile[] {
    const isLess = partners.reduceRight<Tile | undefined>(
      (later, partner, at) => (later ? partner.lt(own[at]).or(partner.eq(own[at]).and(later)) : partner.lt(own[at])),
      undefined,
    ) as Tile;
    const takes = isLess.xor(position.and(gap).ne(0)).xor(position.and(run).ne(0));
    return partners.map((partner, at) => takes.select(partner, own[at]));
  }
  const far = (own: readonly Traced[], gap: Tile | number): Tile[] =>
    own.map((tile) => gather(tile, position.xor(gap), -1));
  /** Integers wrap, so a pair's sum less one of them is the other. */
  const near = (own: readonly Traced[], gap: number): Tile[] =>
    !isPowerOfTwo(product(shape))
      ? far(own, gap)
      : own.map((tile) => {
          const pairs = reshape(tile, [product(shape) / (2 * gap), 2, gap]);
          return reshape(pairs.sum(1).sub(pairs), shape);
        });

  let tuples: readonly Tile[] = given;
  const merge = (run: Tile | number, widest: number): void => {
    for (let gap = widest; gap >= 1; gap /= 2) tuples = exchange(tuples, near(tuples, gap), gap, run);
  };
  if (length <= 2 * widestNearGap) {
    for (let run = 2; run <= length; run *= 2) merge(run, run / 2);
    return [...tuples];
  }
  const state = given.map((tile) => variable(tile));
  const step = (partners: (own: readonly Traced[]) => Tile[], gap: Tile | number, run: Tile): void => {
    const own = state.map((each) => each.load());
    for (const [at, tile] of exchange(own, partners(own), gap, run).entries()) state[at].set(tile);
  };
  for (const level of serial(Math.log2(length))) {
    const run = new Tile(convert(2, i32)).shiftLeft(level.to(i32));
    for (const at of serial(level.sub(Math.log2(widestNearGap)))) {
      const gap = run.shiftRight(at.add(1).to(i32));
      step((own) => far(own, gap), gap, run);
    }
    for (let gap = widestNearGap; gap >= 1; gap /= 2)
      branch(run.gt(gap), () => step((own) => near(own, gap), gap, run));
  }
  return state.map((each) => held(each));
}

/** Sorts keys with their positions, of equal keys the lesser position first. One integer holds both where it can. */
export function sortPlaced(keys: Tile, positions: Tile): [keys: Tile, positions: Tile] {
  if (keys.dtype !== i32) return sortTuples([keys, positions]).map(held) as [Tile, Tile];
  const [both] = sortTuples([keys.to(i64).shiftLeft(32).or(positions.to(u32).to(i64))]);
  return [held(both.shiftRight(32).to(i32)), held(both.to(i32))];
}

const sortOptions = optionsOf({ descending: option.flag });

/**
 * Sorts along the last axis, whose extent is a power of two. -0 comes before 0, and NaN after every number. Of a list of tiles,
 * the first has the keys, and the others move with it. Equal keys then keep their order.
 */
export function sort<const S extends Sources>(
  sources: S,
  options: { readonly descending?: boolean } = {},
): Each<S, Tile> {
  const [source, ...payloads] = [sources].flat() as Traced[];
  checkTraced(source, ...payloads);
  const { descending = false } = checkOptions(sortOptions, options, "T.sort");
  const { keys, elementsOf } = ordered(source, descending, "T.sort");
  if (!isPowerOfTwo(source.shape[source.shape.length - 1]))
    refuse(
      `T.sort takes a tile whose last extent is a power of two, not ${source}`,
      "load it with a fill of Infinity to pad it",
    );
  if (sources instanceof Traced) return elementsOf(sortTuples([keys])[0]) as Each<S, Tile>;
  const [sorted, order] = sortPlaced(keys, iota(source.shape, -1).to(i32));
  const moved = payloads.map((payload) => gather(payload.broadcast(source.shape), order, -1));
  return [elementsOf(sorted), ...moved].map(held) as Each<S, Tile>;
}
