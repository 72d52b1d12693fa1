/** The loops that the tile language adds to `T.grid` and `T.serial`. */
import { index } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import {
  checkOptions,
  checkShape,
  countedLoop,
  here,
  type Range,
  type Shape,
  serialOptions,
  Tile,
  tracedLoop,
  type VariablesFor,
} from "@dialect/gpu-layout/lang";
import { z } from "zod";
import { Parallel } from "./dialect.ts";

const pipelinedOptions = serialOptions.extend({
  /** How many iterations' copies are in flight. Left out, it is the most that fit. */
  stages: z.int().positive().optional(),
});
export type PipelinedOptions = z.input<typeof pipelinedOptions>;

/** Means what `T.serial` does, but its copies to shared memory run ahead of the iterations that use them. */
export function pipelined(range: Range, options: PipelinedOptions = {}): Iterable<Tile> {
  const { stages, ...counting } = checkOptions(pipelinedOptions, options, "a pipelined loop");
  return countedLoop(range, counting, (loop) => block.requestPipelining(loop, stages ?? "most"));
}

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
