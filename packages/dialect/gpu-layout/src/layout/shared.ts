/**
 * Layouts of shared memory. A buffer is cut along its innermost axis into panels, each some bytes wide and as tall as
 * the next axis. Within a panel, the 16-byte pieces of each row are permuted by the row's number, so that a column
 * spreads over all banks. This is the swizzle that bulk copies write and that tensor cores read:
 *
 *   row 0:  0 1 2 3 4 5 6 7
 *   row 1:  1 0 3 2 5 4 7 6        a panel 128 bytes wide
 *   row 2:  2 3 0 1 6 7 4 5
 */
import type { DType } from "@core/ir";
import { hasBit } from "./bases.ts";
import { binaryPart, log2 } from "./extent.ts";
import { isCopy, type Layout } from "./layout.ts";
import { Spread } from "./spread.ts";

export const swizzleWidths = [128, 64, 32] as const;
export type SwizzleBytes = 0 | (typeof swizzleWidths)[number];

export const pieceBytes = 16;
export const bankBytes = 4;
/** All the banks once. The pieces are permuted by the address's bits above this. */
export const bankCycleBytes = 128;
/** Every swizzle repeats after this many rows. */
export const swizzleRows = 8;

export interface Panels {
  /** Every axis, from the innermost. */
  readonly order: readonly number[];
  /** A panel's width. With 0 there is no swizzle, and one panel. */
  readonly swizzleBytes: SwizzleBytes;
}

/** The widest swizzle for a buffer whose rows are taken `run` elements at a time. */
export function widestSwizzle(
  shape: readonly number[],
  [, rows]: readonly number[],
  run: number,
  element: DType,
): SwizzleBytes {
  if (rows === undefined || shape[rows] % swizzleRows !== 0) return 0;
  return swizzleWidths.find((width) => (run * element.bits) % (width * 8) === 0) ?? 0;
}

export function panelLayout(shape: readonly number[], element: DType, { order, swizzleBytes }: Panels): Layout {
  const [inner, rows, ...outer] = order;
  if (swizzleBytes === 0) return new Spread(shape).fill("offset", order);
  const elementBytes = element.bits / 8;
  const plain = new Spread(shape)
    .along("offset", inner, swizzleBytes / elementBytes)
    .fill("offset", [rows, inner, ...outer]);
  const firstSwizzled = log2(bankCycleBytes / elementBytes);
  const digits = plain.digits("offset").map(({ radix, basis }, bit) => {
    const moved = pieceBytes * 2 ** (bit - firstSwizzled);
    return {
      radix,
      basis: bit >= firstSwizzled && moved < swizzleBytes ? basis.with(inner, moved / elementBytes) : basis,
    };
  });
  return plain.withDigits("offset", digits);
}

/** How a layout is made of panels, if it is. Copy engines and tensor cores can take no other. */
export function panelsOf(layout: Layout, element: DType): Panels | undefined {
  const { shape } = layout;
  const axes = layout.digits("offset").flatMap(({ basis }) => [...shape.keys()].filter((axis) => basis[axis] > 0));
  const order = [...new Set([...axes, ...shape.keys()])];
  const widest = widestSwizzle(shape, order, shape[order[0]], element);
  return [...swizzleWidths.filter((width) => width <= widest), 0 as const]
    .map((swizzleBytes) => ({ order, swizzleBytes }))
    .find((panels) => panelLayout(shape, element, panels).equals(layout));
}

/** The longest aligned run along a buffer's last axis that is an aligned run of offsets too, in the same order. */
export function vectorAlongLast(layout: Layout): number {
  const last = layout.shape.length - 1;
  const digits = layout.placed("offset");
  const allows = (length: number): boolean =>
    digits.every(({ radix, basis, place }) =>
      place < length
        ? radix === 2 && basis.every((step, axis) => step === (axis === last ? place : 0))
        : basis[last] % length === 0,
    );
  let length = 1;
  while (layout.shape[last] % (2 * length) === 0 && allows(2 * length)) length *= 2;
  return length;
}

/** How one coordinate moves the offset: by `stride` for each whole `period`, and by `low[bit]` for each bit below that. */
export interface AxisOffsets {
  readonly period: number;
  readonly stride: number;
  readonly low: readonly number[];
}

/**
 * A shared layout turned around, in the form that address arithmetic wants: the offsets of different coordinate bits
 * combine by XOR in the bits of `swizzled`, and by addition in all others.
 */
export interface OffsetMap {
  readonly swizzled: number;
  readonly axes: readonly AxisOffsets[];
  of(coordinates: readonly number[]): number;
}

const offsetMaps = new WeakMap<Layout, OffsetMap>();

export function offsetMap(layout: Layout): OffsetMap {
  const known = offsetMaps.get(layout);
  if (known) return known;
  const { shape } = layout;
  const of = (coordinates: readonly number[]): number => layout.locate(coordinates).offset;
  const along = (axis: number, step: number): number => of(shape.map((_, at) => (at === axis ? step : 0)));
  const binary = layout.placed("offset").filter((digit) => digit.radix === 2 && !isCopy(digit));
  const swizzled = binary
    .filter((digit) => binary.some((other) => other.place > digit.place && hasBit(digit.basis, other.basis)))
    .reduce((mask, { place }) => mask | place, 0);
  const axes = shape.map((extent, axis): AxisOffsets => {
    let period = binaryPart(extent);
    let stride = extent > period ? along(axis, period) : undefined;
    for (; period > 1; period /= 2) {
      const half = along(axis, period / 2);
      if (half & swizzled || (stride !== undefined && stride !== 2 * half)) break;
      stride = half;
    }
    return {
      period,
      stride: stride ?? 0,
      low: Array.from({ length: log2(period) }, (_, bit) => along(axis, 2 ** bit)),
    };
  });
  const map = { swizzled, axes, of };
  offsetMaps.set(layout, map);
  return map;
}
