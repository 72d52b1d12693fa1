/** Making views, and seeing through them. */
import { arith, type Builder, type Operation, type Value } from "@core/ir";
import { type IndexMap, isLong, isSameShape, type Shape, stridesOf } from "../sizes/shape.ts";
import { exactQuotient, magnitudeOf, productOf, type Size, times } from "../sizes/size.ts";
import { Extent, View, type ViewOp } from "./ops.ts";
import { Position, ravel } from "./position.ts";
import { ArrayType, arrayType } from "./types.ts";

export const wholeOf = (shape: Shape): IndexMap => ({ shape, strides: stridesOf(shape), offset: 0 });

export const mapOf = ({ strides, offset, result }: ViewOp): IndexMap => ({
  shape: arrayType(result).shape,
  strides,
  offset,
});

export const beforeViews = (value: Value): Value =>
  value.producer?.is(View) ? beforeViews(value.producer.source) : value;

/** The same map on as few axes as will do, which leaves the least to divide. */
function coalesced({ shape, strides, offset }: IndexMap): IndexMap {
  const [extents, steps]: Size[][] = [[], []];
  for (const [axis, extent] of shape.entries()) {
    if (extent === 1) continue;
    const continues = steps.at(-1) === times(strides[axis], extent);
    if (continues) steps.pop();
    extents.push(times(extent, continues ? (extents.pop() as Size) : 1));
    steps.push(strides[axis]);
  }
  return { shape: extents, strides: steps, offset };
}

/** Where in its source a view finds the element at `position`. */
export function throughMap(map: IndexMap, position: Position): Position {
  const { shape, strides, offset } = coalesced(map);
  return ravel(position.unravel(shape), strides, offset);
}

/** The one map that does `inner` and then `outer`, if there is one. */
function composed(inner: IndexMap, outer: IndexMap): IndexMap | undefined {
  const axes = outer.shape.map((extent, axis) => Position.variable(`${axis}`, extent));
  const position = throughMap(inner, ravel(axes, outer.strides, outer.offset));
  if (!position.isLinear) return undefined;
  return {
    shape: outer.shape,
    strides: axes.map((_, axis) => position.strideOf(`${axis}`)),
    offset: position.constant,
  };
}

/** Whether a map keeps every element of `source` at its position. */
function keepsPositions({ shape, strides, offset }: IndexMap, source: Value): boolean {
  const dense = stridesOf(shape);
  return (
    offset === 0 &&
    productOf(shape) === arrayType(source).size &&
    shape.every((extent, axis) => extent === 1 || strides[axis] === dense[axis])
  );
}

export const isReshape = (op: Operation): boolean => op.is(View) && keepsPositions(mapOf(op), op.source);

/** The order in which a view's axes lie in its source, if it takes each element once. */
export function orderInMemory({ shape, strides, offset }: IndexMap, source: Value): number[] | undefined {
  const order = [...shape.keys()]
    .filter((axis) => isLong(shape[axis]))
    .sort((a, b) => magnitudeOf(strides[b]) - magnitudeOf(strides[a]));
  // An axis of extent 1 could stand anywhere, and keeps its place.
  for (const axis of shape.keys()) if (shape[axis] === 1) order.splice(axis, 0, axis);
  const sorted = (values: readonly Size[]): Size[] => order.map((axis) => values[axis]);
  return keepsPositions({ shape: sorted(shape), strides: sorted(strides), offset }, source) ? order : undefined;
}

/** Whether a view takes every element of its source, once or as a broadcast does. */
export function coversSource(view: ViewOp): boolean {
  const { shape, strides, offset } = mapOf(view);
  const once = shape.map((extent, axis) => (strides[axis] === 0 ? 1 : extent));
  return orderInMemory({ shape: once, strides, offset }, view.source) !== undefined;
}

/** A simpler way to the same view, if there is one: from the source of `source`, or with no map at all. */
export function mergedMap(source: Value, map: IndexMap): { source: Value; map?: IndexMap } | undefined {
  if (isSameShape(arrayType(source).shape, map.shape) && keepsPositions(map, source)) return { source };
  const inner = source.definedBy(View);
  const merged = inner && !map.shape.includes(0) && composed(mapOf(inner), map);
  return merged ? { source: inner.source, map: merged } : undefined;
}

/** A view in its simplest form. */
export function viewOf(builder: Builder, source: Value, map: IndexMap): Value {
  const type = new ArrayType(arrayType(source).element, map.shape);
  const scalar = source.definedBy(arith.Splat)?.scalar;
  if (scalar) return builder.value(arith.Splat, { scalar }, type);
  const size = source.definedBy(Extent)?.size;
  if (size !== undefined) return builder.value(Extent, { size }, type);
  const merged = mergedMap(source, map);
  if (merged) return merged.map ? viewOf(builder, merged.source, merged.map) : source;
  const strides = map.strides.map((stride, axis) => (map.shape[axis] === 1 ? 0 : stride));
  return builder.value(View, { source, strides, offset: map.offset }, type);
}

export const reshaped = (builder: Builder, source: Value, shape: Shape): Value =>
  viewOf(builder, source, wholeOf(shape));

/** Axis `i` of the result is axis `order[i]` of the source. */
export function permuted(builder: Builder, source: Value, order: readonly number[]): Value {
  const { shape, strides } = wholeOf(arrayType(source).shape);
  return viewOf(builder, source, {
    shape: order.map((axis) => shape[axis]),
    strides: order.map((axis) => strides[axis]),
    offset: 0,
  });
}

/** `count` positions along an axis, from `start`, by a step that may be negative. */
export function sliced(builder: Builder, source: Value, axis: number, start: Size, count: Size, step = 1): Value {
  const { shape, strides } = wholeOf(arrayType(source).shape);
  return viewOf(builder, source, {
    shape: shape.with(axis, count),
    strides: strides.with(axis, times(strides[axis], step)),
    offset: times(start, strides[axis]),
  });
}

/** As NumPy does it. The shapes must fit. */
export function broadcast(builder: Builder, source: Value, shape: Shape): Value {
  const own = wholeOf(arrayType(source).shape);
  const strides = shape.map((extent, axis) => {
    const at = axis - shape.length + own.shape.length;
    return own.shape[at] === extent ? own.strides[at] : 0;
  });
  return viewOf(builder, source, { shape, strides, offset: 0 });
}

export function beforeReshapes(value: Value): Value {
  const view = value.definedBy(View);
  return view && isReshape(view) ? beforeReshapes(view.source) : value;
}

/** One row of an array, if all its rows of that length are views of the same elements, as those of a bias are. */
export function commonRow(builder: Builder, value: Value, length: Size): Value | undefined {
  const rows = exactQuotient(arrayType(value).size, length);
  if (rows === undefined) return undefined;
  const matrix = reshaped(builder, value, [rows, length]);
  const repeats = rows === 1 || matrix.definedBy(arith.Splat) || matrix.definedBy(View)?.strides[0] === 0;
  return repeats ? viewOf(builder, matrix, { shape: [length], strides: [1], offset: 0 }) : undefined;
}
