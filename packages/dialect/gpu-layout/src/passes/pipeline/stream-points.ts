/**
 * A grid with no loop has no pipeline. Each block reads tiles that no other does, and begins by waiting for them. So its points are
 * walked in the order in which those tiles lie in memory, and a block may ask the L2 cache for the tiles of the one that will follow it.
 */
import { Builder, flow, type IntegerFacts, isPure, type Operation, type Value } from "@core/ir";
import { backwardSlice, buffersWrittenBy } from "../../analysis/dependence.ts";
import { isGlobal, Load, type WindowOp, windowOf } from "../../ir/block/memory.ts";
import { describeTensor, type GridOp } from "../../ir/block/program.ts";
import { Atomic } from "../../ir/block/scatter.ts";
import { Dot } from "../../ir/block/tiles.ts";
import { residentBlocks } from "../../ir/schedule/annotations.ts";
import { Prefetch, StartCopy } from "../../ir/schedule/ops.ts";
import { product } from "../../layout/extent.ts";
import type { Target } from "../../target/target.ts";

/** Whether arithmetic on all the axes of the point, and nothing else, says where the window is. */
function isOwnedByPoint(window: Value, grid: GridOp): boolean {
  const inputs = backwardSlice([window], grid);
  const isPlain = ({ producer }: Value): boolean =>
    !producer?.isInside(grid) || (isPure(producer) && producer.regions.length === 0);
  return grid.body.arguments.every((axis) => inputs.has(axis)) && [...inputs].every(isPlain);
}

const sourceOf = (op: Operation): Value[] => (op.is(StartCopy) ? [op.source] : op.is(Load) ? [op.window] : []);

/** The axes of the point that say where a window is in a row-major tensor, from the one with the shortest step. */
function axesByStep({ base, origin }: WindowOp, grid: GridOp): number[] {
  if (describeTensor(base).facts?.unitAxis !== origin.length - 1) return [];
  const axesOf = (at: Value): number[] =>
    grid.body.arguments.flatMap((axis, number) => (backwardSlice([at], grid).has(axis) ? [number] : []));
  return [...new Set(origin.toReversed().flatMap(axesOf))];
}

/** The grid's axes, from the one that changes fastest. With atomics, a block might wait for one that a new order starts later. */
export function walkingOrder(grid: GridOp): number[] {
  const written = [...grid.body.arguments.keys()];
  const sources = grid.findAll(StartCopy).map(({ source }) => source);
  const isFree = grid.findAll(flow.For).length + grid.findAll(Atomic).length === 0;
  if (!isFree || !sources.every((source) => isOwnedByPoint(source, grid))) return written;
  const [order, ...others] = sources.map((source) => axesByStep(windowOf(source), grid));
  return order?.length === written.length && others.every((other) => `${other}` === `${order}`) ? order : written;
}

/**
 * How many points ahead a block prefetches, if it should. A chain of products that registers keep to a few blocks on a multiprocessor
 * has too few reads in flight, and it begins each point with nothing else to do. Much further ahead, the tiles would leave the cache unused.
 */
export function prefetchDistance(grid: GridOp, facts: IntegerFacts, target: Target): number | undefined {
  const isChain = grid.findAll(flow.For).length === 0 && !grid.persistent && (grid.cluster ?? 1) === 1;
  const blocks = isChain && target.threadCopies ? residentBlocks.of(grid) : undefined;
  const points = product(grid.extents.map((extent) => facts.of(extent).greatest));
  return blocks && points > blocks * target.multiprocessors ? target.multiprocessors : undefined;
}

/** Before the grid's first product, fetches into the cache what the grid reads at another point. */
export function prefetchPoint(grid: GridOp, pointAt: (builder: Builder) => readonly Value[]): void {
  const [{ operations }, written] = [grid.body, buffersWrittenBy(grid)];
  const isStreamed = (window: Value): boolean =>
    isGlobal(window) && !written.has(windowOf(window).base) && isOwnedByPoint(window, grid);
  const windows = [...new Set(operations.flatMap(sourceOf))].filter(isStreamed);
  const first = operations.find((op) => op.is(Dot));
  if (!first || windows.length === 0) return;
  const builder = Builder.before(first);
  const point = pointAt(builder);
  const copies = new Map(grid.body.arguments.map((axis, at): [Value, Value] => [axis, point[at]]));
  const inputs = backwardSlice(windows, grid);
  for (const op of operations) if (op.results.some((result) => inputs.has(result))) builder.clone(op, copies);
  for (const window of windows) builder.create(Prefetch, { window: copies.get(window) ?? window });
}
