import { checkAxis, index } from "@core/ir";
import { Iota, TileType } from "@dialect/gpu-layout/block";
import { checkShape, type Shape } from "./shapes.ts";
import { here } from "./trace.ts";
import { Tile } from "./traced.ts";

/** A tile of `index` in which each element is its own coordinate along `axis`, which is by default the last. */
export function iota(shape: Shape, axis = -1): Tile {
  const type = new TileType(index, checkShape(shape));
  return new Tile(here().value(Iota, { axis: checkAxis(axis, shape.length) }, type));
}
