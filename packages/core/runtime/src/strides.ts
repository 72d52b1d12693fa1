/** The arithmetic of strided views. Strides and offsets count elements. */
import { hostBytes } from "./storage.ts";

export interface Strided {
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  /** Where the element at the origin lies in the storage. */
  readonly offset: number;
}

export const formatShape = (shape: readonly (number | string)[]): string => `[${shape.join(", ")}]`;

export const elementCount = (shape: readonly number[]): number => shape.reduce((count, extent) => count * extent, 1);

export function rowMajorStrides(shape: readonly number[]): number[] {
  const strides = shape.map(() => 1);
  for (let axis = shape.length - 1; axis > 0; axis--) strides[axis - 1] = strides[axis] * Math.max(shape[axis], 1);
  return strides;
}

/** The least range of the storage that holds every element. That of an empty view is empty. */
export function footprint({ shape, strides, offset }: Strided): { readonly start: number; readonly end: number } {
  if (shape.includes(0)) return { start: 0, end: 0 };
  let start = offset;
  let end = offset + 1;
  for (let axis = 0; axis < shape.length; axis++) {
    const reach = (shape[axis] - 1) * strides[axis];
    if (reach < 0) start += reach;
    else end += reach;
  }
  return { start, end };
}

/** The innermost axes that together are one run of memory: the first of them, and the run's length. */
function innermostRun({ shape, strides }: Strided): { readonly axis: number; readonly length: number } {
  let axis = shape.length;
  let length = 1;
  while (axis > 0 && (shape[axis - 1] === 1 || strides[axis - 1] === length)) length *= shape[--axis];
  return { axis, length };
}

export const isRowMajor = (view: Strided): boolean => view.shape.includes(0) || innermostRun(view).axis === 0;

/** Visits the elements in row-major order, as runs that are adjacent in the storage. */
export function forEachRun(view: Strided, visit: (offset: number, length: number) => void): void {
  if (view.shape.includes(0)) return;
  const run = innermostRun(view);
  const walk = (axis: number, offset: number): void => {
    if (axis === run.axis) visit(offset, run.length);
    else for (let step = 0; step < view.shape[axis]; step++) walk(axis + 1, offset + step * view.strides[axis]);
  };
  walk(0, view.offset);
}

/** The same elements with the axes by falling stride, which gives the longest runs where order does not matter. */
export function inStorageOrder({ shape, strides, offset }: Strided): Strided {
  const axes = shape.map((_, axis) => axis).sort((a, b) => Math.abs(strides[b]) - Math.abs(strides[a]));
  return { shape: axes.map((axis) => shape[axis]), strides: axes.map((axis) => strides[axis]), offset };
}

/** Copies the elements of `view`, each `width` bytes of `source`, into row-major order. */
export function gather(source: Uint8Array, view: Strided, width: number): Uint8Array<ArrayBuffer> {
  const result = hostBytes(elementCount(view.shape) * width);
  let cursor = 0;
  forEachRun(view, (offset, length) => {
    for (let byte = offset * width, end = byte + length * width; byte < end; byte++) result[cursor++] = source[byte];
  });
  return result;
}

/** The coordinates of the element at `position` in row-major order. */
export function unravel(position: number, shape: readonly number[]): number[] {
  return rowMajorStrides(shape).map((stride, axis) => Math.floor(position / stride) % shape[axis]);
}
