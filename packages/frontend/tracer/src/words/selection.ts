/** The greatest few of each row, and histograms. */
import { i32, i64, integerLimits, isInteger, refuse } from "@core/ir";
import { product } from "@dialect/gpu-layout";
import { sharedBuffer } from "../values/elements.ts";
import { iota } from "../values/iota.ts";
import { checkOptions, option, optionsOf } from "../values/options.ts";
import type { Shape } from "../values/shapes.ts";
import { checkTraced, type Operand, Tile, type Traced, View } from "../values/traced.ts";
import { variable } from "../values/variable.ts";
import { cumsum } from "./combining.ts";
import { serial } from "./control.ts";
import { atomics, type ScatterOptions, scatter } from "./scatter.ts";
import { held, type Ordered, ordered, sortPlaced } from "./sorting.ts";

function filledBuffer(dtype: Tile["dtype"], shape: Shape, value: Operand, name: string): View {
  const buffer = new View(sharedBuffer(dtype, shape)).named(name);
  buffer.set(value);
  return buffer;
}

/** In each row of `buffer`, the elements that the same row of `positions` names. */
const inRows = (buffer: View, positions: Tile): View =>
  buffer.at(...positions.shape.slice(0, -1).map((_, axis) => iota(positions.shape, axis)), positions);

const histogramOptions = optionsOf({ mask: option.operand });

/** How many elements equal each of 0 to `bins` − 1, as i32. Any other element is not counted. */
export function histogram(source: Traced, bins: number, options: ScatterOptions = {}): Tile {
  checkTraced(source);
  const { mask } = checkOptions(histogramOptions, options, "T.histogram");
  const values = new Tile(source.toValue());
  if (!isInteger(values.dtype))
    refuse(
      `T.histogram counts integers, not ${source}`,
      "work out each element's bin, as in x.mul(10).floor().to(i32)",
    );
  if (!Number.isInteger(bins) || bins < 1) refuse("a histogram's number of bins is a JavaScript integer of at least 1");
  const counts = filledBuffer(i32, [bins], 0, "counts");
  atomics.atomicAdd(counts.at(values), 1, { mask });
  return counts.load();
}

type Selected = [keys: Tile, positions: Tile];

/** Takes out each row's least key, k times. */
function selectInTurn(keys: Tile, k: number): Selected {
  const { shape, dtype } = keys;
  const [position, turn] = [iota(shape, -1).to(i32), iota(shape.with(-1, k), -1)];
  const [chosen, places] = [dtype, i32].map((each) => variable(each, shape.with(-1, k), 0));
  const [last, lastPlace] = [
    variable(dtype, shape.with(-1, 1), integerLimits(dtype)[0]),
    variable(i32, shape.with(-1, 1), -1),
  ];
  for (const at of serial(k)) {
    const isLeft = keys.gt(last).or(keys.eq(last).and(position.gt(lastPlace)));
    last.set(isLeft.select(keys, integerLimits(dtype)[1]).min(-1));
    lastPlace.set(
      isLeft
        .and(keys.eq(last))
        .select(position, shape[shape.length - 1])
        .min(-1),
    );
    chosen.set(turn.eq(at).select(last, chosen));
    places.set(turn.eq(at).select(lastPlace, places));
  }
  return [held(chosen), held(places)];
}

const digitBits = 8;

/** Each row's k-th least key, a byte at a time, and how many that equal it are among the k. */
function findThreshold({ keys, bits }: Ordered, k: number): { threshold: Tile; equals: Tile } {
  const [column, bins] = [keys.shape.with(-1, 1), keys.shape.with(-1, 2 ** digitBits)];
  const [prefix, wanted] = [variable(keys.dtype, column, 0), variable(i32, column, k)];
  for (const pass of serial(bits / digitBits)) {
    const upper = keys.shiftRight(pass.add(1).mul(-digitBits).add(bits).to(keys.dtype));
    // The first byte has the sign, and so starts below zero. A key with another prefix has no bin.
    const first = pass.eq(0).select(-(2 ** (digitBits - 1)), prefix.shiftLeft(digitBits));
    const counts = filledBuffer(i32, bins, 0, "counts");
    const isCandidate = upper.ge(first).and(upper.le(first.add(2 ** digitBits - 1)));
    atomics.atomicAdd(
      inRows(
        counts,
        upper
          .sub(first)
          .to(i32)
          .and(2 ** digitBits - 1),
      ),
      1,
      { mask: isCandidate },
    );
    const own = counts.load();
    const isBefore = cumsum(own, -1).lt(wanted);
    prefix.set(first.add(isBefore.sum(-1)));
    wanted.set(wanted.sub(isBefore.select(own, 0).sum(-1)));
  }
  return { threshold: prefix.load(), equals: wanted.load() };
}

/** Packs what passes the threshold into a short row, and sorts only that. */
function selectByRadix(order: Ordered, k: number): Selected {
  const { keys } = order;
  const { shape, dtype } = keys;
  const { threshold, equals } = findThreshold(order, k);
  const [isBelow, isLevel] = [keys.lt(threshold), keys.eq(threshold)];
  // One scan counts both kinds, each in half of a word.
  const word = shape[shape.length - 1] < 2 ** 15 ? i32 : i64;
  const half = word.bits / 2;
  const ranks = cumsum(isBelow.to(word).add(isLevel.to(word).shiftLeft(half)), -1);
  const slot = isBelow
    .select(ranks.and(2 ** half - 1), ranks.shiftRight(half).sub(equals).add(k))
    .to(i32)
    .sub(1);
  const mask = isBelow.or(isLevel.and(slot.lt(k)));
  const room = shape.with(-1, 2 ** Math.ceil(Math.log2(k)));
  const [chosen, places] = [keys, iota(shape, -1).to(i32)].map((tile) => {
    const buffer = filledBuffer(tile.dtype, room, integerLimits(tile === keys ? dtype : i32)[1], "chosen");
    scatter(inRows(buffer, slot), tile, { mask });
    return buffer.load();
  });
  return sortPlaced(chosen, places).map((tile) => held(tile.slice(-1, 0, k))) as Selected;
}

const topOptions = optionsOf({ smallest: option.flag });
/** A pass of the radix costs about as much as this many turns do, and it takes a histogram for each row. */
const [mostTurns, mostHistograms] = [8, 16];

/** Along the last axis, the k greatest elements in falling order, and their positions as i32. NaN is the greatest, and of equals the first comes first. */
export function topK(
  source: Traced,
  k: number,
  options: { readonly smallest?: boolean } = {},
): [values: Tile, positions: Tile] {
  checkTraced(source);
  const { smallest = false } = checkOptions(topOptions, options, "T.topK");
  const order = ordered(source, !smallest, "T.topK");
  const length = source.shape[source.shape.length - 1];
  if (!Number.isInteger(k) || k < 1 || k > length)
    refuse(`T.topK of ${source} takes a JavaScript integer from 1 to ${length}, not ${k}`);
  const inTurn = k <= mostTurns || product(source.shape) / length > mostHistograms;
  const [keys, positions] = inTurn ? selectInTurn(order.keys, k) : selectByRadix(order, k);
  return [held(order.elementsOf(keys)), positions];
}
