/** Where a tile's elements lie: in scratch memory, or still in the tensor that they were loaded from. A view only has other strides. */
import type { DType, Operation } from "@core/ir";
import { rowMajorStrides } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import type { Slot } from "./writer.ts";

/** A number, or the name of one. */
export type Stride = number | string;

export interface Home {
  readonly dtype: DType;
  /** The C type of an element. A narrow float may be its bits or an f32, and an index may have 32 bits. */
  readonly type: string;
  readonly pointer: string;
  readonly strides: readonly Stride[];
  readonly slot?: Slot;
}

/** A loop's counter plus a number, or with no counter, that number. */
export interface Coordinate {
  readonly counter?: string;
  readonly offset: number;
}

export const origin: Coordinate = { offset: 0 };

export const textOf = ({ counter, offset }: Coordinate): string =>
  !counter ? `${offset}` : offset === 0 ? counter : `(${counter} + ${offset})`;

export function offsetOf(strides: readonly Stride[], at: readonly Coordinate[]): string {
  const terms = strides.flatMap((stride, axis) => {
    const position = textOf(at[axis]);
    return stride === 0 || position === "0" ? [] : stride === 1 ? position : `${position} * ${stride}`;
  });
  return terms.join(" + ") || "0";
}

export const cellOf = ({ pointer, strides }: Pick<Home, "pointer" | "strides">, at: readonly Coordinate[]): string =>
  `${pointer}[${offsetOf(strides, at)}]`;

export function isDense({ strides }: Home, shape: readonly number[]): boolean {
  const dense = rowMajorStrides(shape);
  return shape.every((extent, axis) => extent === 1 || strides[axis] === dense[axis]);
}

/** Where a view reads its source. */
export function throughView(view: Operation, at: readonly Coordinate[]): Coordinate[] {
  return block.tileType(view.operands[0]).shape.map((extent, axis) => {
    if (extent === 1) return origin;
    if (view.is(block.Permute)) return at[view.order.indexOf(axis)];
    return view.is(block.Slice) ? { ...at[axis], offset: at[axis].offset + view.origin[axis] } : at[axis];
  });
}

export function homeOfView(view: Operation, source: Home): Home {
  const { shape } = block.tileType(view.operands[0]);
  const strides = source.strides.map((stride, axis) => (shape[axis] === 1 ? 0 : stride));
  if (view.is(block.Permute)) return { ...source, strides: view.order.map((axis) => strides[axis] ?? 0) };
  if (!view.is(block.Slice)) return { ...source, strides };
  const start = offsetOf(
    strides,
    view.origin.map((offset) => ({ offset })),
  );
  return { ...source, strides, pointer: `(${source.pointer} + ${start})` };
}
