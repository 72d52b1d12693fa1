/** Bits as another type. A change of width is shifts on unsigned integers, so it needs no primitive. */
import { arith, bool, type DType, refuse, u2, u4, u8, u16, u32, u64 } from "@core/ir";
import { isMultiple } from "../sizes/decisions.ts";
import { floorDiv, times } from "../sizes/size.ts";
import { unlessEmpty } from "./emit.ts";
import type { GraphValue } from "./value.ts";

const unsignedOf = ({ bits }: DType): DType => [u2, u4, u8, u16, u32].find((each) => each.bits === bits) ?? u64;

/** The narrowest that has arithmetic. */
const carrierOf = (dtype: DType): DType => (dtype.bits < 8 ? u8 : unsignedOf(dtype));

const sameWidth = (x: GraphValue, to: DType): GraphValue =>
  x.dtype === to
    ? x
    : x.derive((builder, source) =>
        unlessEmpty(builder, to, x.sizes, () => builder.value(arith.Bitcast, { source, to })),
      );

function parted(words: GraphValue, to: DType): GraphValue {
  const [ratio, carrier] = [words.dtype.bits / to.bits, carrierOf(words.dtype)];
  const column = words.to(carrier).expand(-1);
  const [lowest, ...others] = Array.from({ length: ratio }, (_, at) => column.shiftRight(at * to.bits));
  const shape = [...words.sizes.slice(0, -1), times(words.sizes.at(-1) ?? 1, ratio)];
  return lowest
    .concat(-1, ...others)
    .to(unsignedOf(to))
    .reshape(shape);
}

function merged(parts: GraphValue, to: DType): GraphValue {
  const [ratio, length] = [to.bits / parts.dtype.bits, parts.sizes.at(-1) ?? 1];
  if (!isMultiple(length, ratio)) refuse(`a row of ${parts} is not whole elements of ${to.name}`);
  const groups = parts.reshape([...parts.sizes.slice(0, -1), floorDiv(length, ratio), ratio]).to(carrierOf(to));
  return Array.from({ length: ratio }, (_, at) => groups.slice(-1, at, at + 1).shiftLeft(at * parts.dtype.bits))
    .reduce((low, high) => low.or(high))
    .squeeze(-1)
    .to(unsignedOf(to));
}

export function bitcast(x: GraphValue, to: DType): GraphValue {
  if (x.dtype === bool) return bitcast(x.to(u8), to);
  if (to === bool) return bitcast(x, u8).to(bool);
  if (x.dtype.bits === to.bits) return sameWidth(x, to);
  return sameWidth((x.dtype.bits > to.bits ? parted : merged)(sameWidth(x, unsignedOf(x.dtype)), to), to);
}
