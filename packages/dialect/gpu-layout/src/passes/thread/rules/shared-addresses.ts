/**
 * Addresses in shared memory. A swizzled offset is linear in the coordinates' bits, so it splits into what the window,
 * the thread and the register each contribute. The register's part is a constant, which mostly becomes an immediate.
 */
import { arithmetic, type Builder, i32, type Operand, type Value } from "@core/ir";
import { accessOf } from "../../../analysis/windows.ts";
import { layoutOf, sharedType } from "../../../ir/block/types.ts";
import { longestVector } from "../../../layout/banks.ts";
import { binaryPart, log2 } from "../../../layout/extent.ts";
import type { Coordinates, Layout, PlacedDigit } from "../../../layout/layout.ts";
import { type OffsetMap, offsetMap, pieceBytes } from "../../../layout/shared.ts";
import type { Context } from "./context.ts";
import { combine, threadFields, weightedFields } from "./digits.ts";
import { firstElement, inBase, memoised, type Place } from "./places.ts";

/** A buffer: where it starts, and how it is laid out. */
export interface Buffer {
  readonly address: Value;
  readonly offsets: OffsetMap;
  readonly elementBytes: number;
}

export const bufferOf = (context: Context, value: Value, address = context.get(value)): Buffer => ({
  address,
  offsets: offsetMap(layoutOf(value)),
  elementBytes: sharedType(value).element.bits / 8,
});

/** Byte offsets that are still to be combined: some by XOR, and the rest by addition. */
interface Terms {
  readonly xor: readonly Operand[];
  readonly add: readonly Operand[];
}

/** `fields` evaluates some digits, given the weight in bytes of each offset. */
function split({ offsets, elementBytes }: Buffer, fields: (weigh: (offset: number) => number) => Value[]): Terms {
  return {
    xor: fields((offset) => (offset & offsets.swizzled) * elementBytes),
    add: fields((offset) => (offset & ~offsets.swizzled) * elementBytes),
  };
}

export function coordinateTerms(builder: Builder, buffer: Buffer, coordinates: readonly Value[]): Terms[] {
  const { mul, cast, shiftRight } = arithmetic(builder);
  return buffer.offsets.axes.map(({ period, stride, low }, axis) => {
    const at = cast(coordinates[axis], i32);
    const { xor, add } = split(buffer, (weigh) =>
      weightedFields(
        builder,
        at,
        low.map((offset) => ({ radix: 2, weight: weigh(offset) })),
      ),
    );
    return { xor, add: [...add, mul(shiftRight(at, log2(period)), stride * buffer.elementBytes)] };
  });
}

export const threadTerms = (
  builder: Builder,
  context: Context,
  buffer: Buffer,
  layout: Layout,
  offsetOf: (digit: PlacedDigit) => number,
): Terms => split(buffer, (weigh) => threadFields(builder, context, layout, (digit) => weigh(offsetOf(digit))));

/** Gives the address that is a constant offset, in elements, from the sum of `terms`. */
export function addressesFrom(builder: Builder, buffer: Buffer, terms: readonly Terms[]): (offset: number) => Value {
  const { add, xor } = arithmetic(builder);
  const { swizzled } = buffer.offsets;
  const mixed = combine(
    builder,
    "xor",
    terms.flatMap((term) => term.xor),
  );
  const summed = combine(builder, "add", [buffer.address, ...terms.flatMap((term) => term.add)]);
  const swizzle = memoised((bits) => add(summed, xor(mixed, bits * buffer.elementBytes)));
  return (offset) => add(swizzle(offset & swizzled), (offset & ~swizzled) * buffer.elementBytes);
}

/** Whether adding the origin's, the thread's and the register's coordinates can never carry within the swizzle. */
export function isAligned(buffer: Buffer, place: Place, layout: Layout): boolean {
  const extents = inBase(place, place.shape);
  const fits = buffer.offsets.axes.every(
    ({ period }, axis) => place.multiples[axis] >= Math.min(period, extents[axis]),
  );
  // Past the buffer's edges its layout says nothing, though the arithmetic for single coordinates still holds.
  const staysWithin = extents.every((extent, axis) => extent <= sharedType(place.window.base).shape[axis]);
  // An odd digit multiplies its offset, which is right only in whole periods.
  const stepsEvenly = layout
    .placed("lane", "warp")
    .filter(({ radix }) => radix > 2)
    .every(({ basis }) => inBase(place, basis).every((step, axis) => step % buffer.offsets.axes[axis].period === 0));
  return fits && staysWithin && stepsEvenly && accessOf(place.window).checkStart.length === 0;
}

/** The greatest power of two, up to `most`, that divides the offset of every origin that the place may have. */
export function originAlignment({ offsets }: Buffer, { multiples }: Place, most: number): number {
  const possible = offsets.axes.flatMap(({ period, stride, low }, axis) => [
    ...low.slice(log2(multiples[axis])),
    stride * Math.max(1, multiples[axis] / period),
  ]);
  return binaryPart(possible.reduce((bits, offset) => bits | offset, most));
}

export interface SharedAddresses {
  /** The axis along which elements are neighbours, and how many of them one access may take. */
  readonly axis: number;
  readonly length: number;
  address(step: Coordinates): Value;
}

export function sharedAddresses(
  builder: Builder,
  context: Context,
  buffer: Buffer,
  place: Place,
  layout: Layout,
): SharedAddresses {
  if (!isAligned(buffer, place, layout)) {
    const first = firstElement(builder, context, place, layout);
    const moved = (step: Coordinates): Value[] =>
      inBase(place, step).map((distance, axis) => arithmetic(builder).add(first[axis], distance));
    return {
      axis: 0,
      length: 1,
      address: (step) => addressesFrom(builder, buffer, coordinateTerms(builder, buffer, moved(step)))(0),
    };
  }
  const offsetOf = (step: Coordinates): number => buffer.offsets.of(inBase(place, step));
  const longest = originAlignment(buffer, place, pieceBytes / buffer.elementBytes);
  const { axis, length } = longestVector(layout, offsetOf, longest);
  const terms = [
    ...coordinateTerms(builder, buffer, place.origin),
    threadTerms(builder, context, buffer, layout, ({ basis }) => offsetOf(basis)),
  ];
  const at = addressesFrom(builder, buffer, terms);
  return { axis, length, address: (step) => at(offsetOf(step)) };
}
