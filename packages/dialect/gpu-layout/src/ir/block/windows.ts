/** Making windows, for passes. */

import { arithmetic, type Builder, constantOf, index, type Operand, type Scalar, type Value } from "@core/ir";
import type { Layout } from "../../layout/layout.ts";
import { Allocate, Copy, Load, Store, Window, type WindowOp, windowOf } from "./memory.ts";
import { describeTensor } from "./program.ts";
import { SharedType, sharedType, TileType, tileType, WindowType, windowType } from "./types.ts";

export function wholeWindow(builder: Builder, buffer: Value): Value {
  const { element, shape } = sharedType(buffer);
  const { number } = arithmetic(builder);
  const zeros = shape.map(() => number(0, index));
  const fields = {
    base: buffer,
    origin: zeros,
    start: zeros,
    end: shape.map((size) => number(size, index)),
    axes: [...shape.keys()],
  };
  return builder.value(Window, fields, new WindowType(element, shape));
}

/** Cuts a tensor into tiles of that shape, and loads the one with those numbers. */
export function loadTile(builder: Builder, base: Value, numbers: readonly Operand[], shape: readonly number[]): Value {
  const { parameter, sizes } = describeTensor(base);
  const { mul, number } = arithmetic(builder);
  const asValue = (operand: Operand): Value => (typeof operand === "object" ? operand : number(operand, index));
  const origin = numbers.map((at, axis) => mul(asValue(at), shape[axis]));
  const fields = { base, origin, start: shape.map(() => asValue(0)), end: sizes.map(asValue), axes: [...shape.keys()] };
  const window = builder.value(Window, fields, new WindowType(parameter.dtype, shape));
  return builder.value(Load, { window }, new TileType(parameter.dtype, shape));
}

/** The part of a window that has `shape` and starts at `offsets` along the window's own axes. */
export function subWindow(
  builder: Builder,
  whole: Value,
  offsets: readonly Operand[],
  shape: readonly number[],
): Value {
  const { base, origin, start, end, axes } = windowOf(whole);
  const { add } = arithmetic(builder);
  const moved = origin.map((at, axis) => add(at, offsets[axes.indexOf(axis)] ?? 0));
  return builder.value(
    Window,
    { base, origin: moved, start, end, axes },
    new WindowType(windowType(whole).element, shape),
  );
}

/** Whether a window spans its shared buffer along one of the buffer's axes. */
export function isWholeAlong({ base, origin, start, end, axes, result }: WindowOp, axis: number): boolean {
  const size = sharedType(base).shape[axis];
  return (
    (windowType(result).shape[axes.indexOf(axis)] ?? 1) === size &&
    constantOf(origin[axis]) === 0 &&
    Number(constantOf(start[axis])) <= 0 &&
    Number(constantOf(end[axis])) >= size
  );
}

/** Whether a window is all of its shared buffer, in any order of axes. */
export const isWhole = (window: WindowOp): boolean =>
  window.base.type instanceof SharedType && window.origin.every((_, axis) => isWholeAlong(window, axis));

/** Makes a shared buffer, and gives the window on all of it. */
export const freshWindow = (builder: Builder, type: SharedType, name: string | undefined): Value =>
  wholeWindow(builder, builder.value(Allocate, {}, type).named(name));

/** Stores a tile in a fresh shared buffer, and gives the window on that. */
export function throughShared(builder: Builder, tile: Value, layout?: Layout): Value {
  const { element, shape } = tileType(tile);
  const window = freshWindow(builder, new SharedType(element, shape, layout), tile.name);
  builder.create(Store, { value: tile, window });
  return window;
}

/** Copies a window of a tensor to a fresh shared buffer, and gives the window on that. */
export function copyToShared(builder: Builder, source: Value, fill?: Scalar): Value {
  const { element, shape } = windowType(source);
  const target = freshWindow(builder, new SharedType(element, shape), `${windowOf(source).base.name}_shared`);
  builder.create(Copy, { source, target, fill });
  return target;
}
