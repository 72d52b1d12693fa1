/** Bits as another type. A change of width is shifts on unsigned integers, so it needs no op of its own. */
import {
  arith,
  arithmetic,
  bool,
  type DType,
  elementOf,
  index,
  isCoded,
  refuse,
  u8,
  u16,
  u32,
  u64,
  type Value,
} from "@core/ir";
import { Iota, Reduce, TileType } from "@dialect/gpu-layout/block";
import { reshaped } from "./reshape.ts";
import { broadcast, rearrange, type Shape, shapeOf } from "./shapes.ts";
import { here } from "./trace.ts";

/** The narrowest that holds so many bits. */
const unsignedOf = (bits: number): DType => [u8, u16, u32].find((each) => bits <= each.bits) ?? u64;

/** 0, `bits`, 2 · `bits`, … along an axis. */
function shifts(dtype: DType, shape: Shape, axis: number, bits: number): Value {
  const { cast, mul } = arithmetic(here());
  return mul(cast(here().value(Iota, { axis }, new TileType(index, shape)), dtype), bits);
}

/** Each word as `ratio` neighbours along `axis`, of so many bits each, the lowest first. */
export function parted(words: Value, ratio: number, bits: number, axis: number): Value {
  if (ratio === 1) return words;
  const { and, cast, shiftRight } = arithmetic(here());
  const own = shapeOf(words);
  const spread = own.toSpliced(axis + 1, 0, ratio);
  const copies = broadcast(rearrange(words, [...own.keys()].toSpliced(axis + 1, 0, -1)), spread);
  const parts = cast(shiftRight(copies, shifts(elementOf(words.type), spread, axis + 1, bits)), unsignedOf(bits));
  return reshaped(bits < 8 ? and(parts, 2 ** bits - 1) : parts, own.with(axis, own[axis] * ratio));
}

/** The inverse of `parted`. */
export function merged(parts: Value, ratio: number, bits: number, axis: number): Value {
  if (ratio === 1) return parts;
  const [own, word] = [shapeOf(parts), unsignedOf(ratio * bits)];
  const spread = own.toSpliced(axis, 1, own[axis] / ratio, ratio);
  const left = arithmetic(here()).cast(reshaped(parts, spread), word);
  const source = here().value(arith.ShiftLeft, { left, right: shifts(word, spread, axis + 1, bits) });
  const sums = here().value(Reduce, { source, kind: "add", axis: axis + 1 });
  return rearrange(sums, [...spread.keys()].toSpliced(axis + 1, 1));
}

/** A coded type comes and goes as its codes. */
export function bitcast(source: Value, from: DType, to: DType): Value {
  if ([from, to].some((dtype) => dtype === bool || dtype === index))
    refuse(`the bits of ${from.name} cannot be read as ${to.name}`, "both must be number types of a fixed width");
  const { bitcast: relabel } = arithmetic(here());
  const stored = isCoded(to) ? u8 : to;
  if (from.bits === to.bits) return relabel(source, stored);
  const unsigned = relabel(source, unsignedOf(from.bits));
  const words = shapeOf(source).length > 0 ? unsigned : broadcast(unsigned, [1]);
  const last = shapeOf(words).length - 1;
  if (from.bits > to.bits) return relabel(parted(words, from.bits / to.bits, to.bits, last), stored);
  const [row, ratio] = [shapeOf(words)[last], to.bits / from.bits];
  if (row % ratio !== 0) refuse(`a row of ${row} elements of ${from.name} is not whole elements of ${to.name}`);
  return relabel(merged(words, ratio, from.bits, last), stored);
}
