import { arithmetic, elementOf, index, type Value } from "@core/ir";
import { isPowerOfTwo, product } from "@dialect/gpu-layout";
import { Iota, Reshape, TileType } from "@dialect/gpu-layout/block";
import { load } from "./access.ts";
import { pick, whole } from "./placement.ts";
import { broadcast, rearrange, type Shape, sameShape, shapeOf } from "./shapes.ts";
import { here } from "./trace.ts";

/** The same elements, read row by row, in another shape. */
export function reshaped(source: Value, shape: Shape): Value {
  const [own, size] = [shapeOf(source), product(shape)];
  if (size === 1) return broadcast(rearrange(source, []), shape);
  if (sameShape(own, shape)) return source;
  const changed = own.filter((_, axis) => !sameShape(own.slice(0, axis + 1), shape.slice(0, axis + 1)));
  if (isPowerOfTwo(product(changed)))
    return here().value(Reshape, { source }, new TileType(elementOf(source.type), shape));
  // An odd factor cannot move from one axis to another within a layout, so each element is fetched by its number.
  const { add, div, mul, rem } = arithmetic(here());
  const stepOf = (extents: Shape, axis: number): number => product(extents.slice(axis + 1));
  const flat = shape
    .map((_, axis) => mul(here().value(Iota, { axis }, new TileType(index, shape)), stepOf(shape, axis)))
    .reduce((sum, term) => add(sum, term));
  const coordinates = own.map((extent, axis) => rem(div(flat, stepOf(own, axis)), extent));
  return load(pick(whole(source), coordinates));
}
