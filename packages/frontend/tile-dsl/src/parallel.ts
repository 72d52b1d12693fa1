import { index } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { checkShape, here, type Shape, Tile, tracedLoop, type VariablesFor } from "@frontend/tracer";
import { Parallel } from "./dialect.ts";

/** Runs each statement of the body for all points at once. Each variable is a tile that counts along its own axis. */
export function parallel<const Extents extends Shape>(shape: Extents): Iterable<VariablesFor<Extents>> {
  const extents = checkShape(shape);
  const variable = (axis: number): Tile => {
    const own = extents.map((extent, other) => (other === axis ? extent : 1));
    return new Tile(here().value(block.Iota, { axis }, new block.TileType(index, own)), { mayGoUnused: true });
  };
  return tracedLoop({
    kind: "loop",
    parallelExtents: extents,
    create: () => here().create(Parallel, { extents }).body,
    begin: () => [...extents.keys()].map(variable) as VariablesFor<Extents>,
  });
}
