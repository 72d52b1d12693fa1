/** Shapes and strides whose extents may be free. In a graph's types, a free extent is never less than 1. */
import type { Strided } from "@core/runtime";
import { exampleOf, isBelow } from "./decisions.ts";
import { isNumber, minus, plus, productOf, type Size, times } from "./size.ts";

export type Shape = readonly Size[];

/** The element at (i, j, …) lies at `offset + i·strides[0] + j·strides[1] + …`. */
export interface IndexMap {
  readonly shape: Shape;
  readonly strides: readonly Size[];
  readonly offset: Size;
}

export const stridesOf = (shape: Shape): Size[] => shape.map((_, axis) => productOf(shape.slice(axis + 1)));

export const isSameShape = (a: Shape, b: Shape): boolean =>
  a.length === b.length && a.every((extent, axis) => extent === b[axis]);

/** Whether an axis may have a second position. */
export const isLong = (extent: Size): boolean => !isNumber(extent) || extent > 1;

export const evaluated = ({ shape, strides, offset }: IndexMap, of: (size: Size) => number = exampleOf): Strided => ({
  shape: shape.map(of),
  strides: strides.map(of),
  offset: of(offset),
});

/** The first and the last position that a map reaches. Its shape is not empty. */
export function reachOf({ shape, strides, offset }: IndexMap): [first: Size, last: Size] {
  const ends: [Size, Size] = [offset, offset];
  for (const [axis, stride] of strides.entries()) {
    const end = isBelow(stride, 0) ? 0 : 1;
    ends[end] = plus(ends[end], times(minus(shape[axis], 1), stride));
  }
  return ends;
}
