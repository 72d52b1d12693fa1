/** Who holds what while a copy passes through registers. */
import type { WindowOp } from "../ir/block/memory.ts";
import { layoutOf, windowType } from "../ir/block/types.ts";
import { coalescedLayout, type Threads } from "../layout/distributed.ts";
import { binaryPart } from "../layout/extent.ts";
import type { Layout } from "../layout/layout.ts";
import { pieceBytes } from "../layout/shared.ts";
import { Spread } from "../layout/spread.ts";
import { globalRun } from "./windows.ts";

/** With a piece each, this many lanes read a whole line of memory. */
const lanesInLine = 8;

/** The axis along which a buffer's elements are neighbours, or -1. */
export const innerAxis = (buffer: Layout): number => buffer.digits("offset")[0]?.basis.indexOf(1) ?? -1;

/** The same, among the axes of a window on the buffer. */
export const innerAxisOf = ({ base, axes }: WindowOp): number => axes.indexOf(innerAxis(layoutOf(base)));

/**
 * For a window of a tensor, or a slab of one, on its way to a buffer that has its neighbours along `inner`. If the
 * tensor has them along another axis, each thread loads a few rows, and can then store columns.
 */
export function copyLayout(source: WindowOp, inner: number, threads: Threads, slab?: readonly number[]): Layout {
  const { element, shape: whole } = windowType(source.result);
  const shape = slab ?? whole;
  const { axis, run } = globalRun(source);
  const coalesced = coalescedLayout(shape, axis, run, threads);
  if (inner < 0 || inner === axis) return coalesced;
  const length = Math.min(run, coalesced.run(axis));
  const column = Math.min((8 * pieceBytes) / element.bits, binaryPart(shape[inner]));
  const rows = Math.min(column, binaryPart(coalesced.size("register")) / length);
  // Lanes that complete each other's columns store together, or they would leave banks idle.
  const completing = Math.min(column / rows, threads.waveSize / lanesInLine);
  const order = [...new Set([axis, inner, ...[...shape.keys()].reverse()])];
  return new Spread(shape)
    .along("register", axis, length)
    .along("register", inner, rows)
    .over("lane", order, lanesInLine)
    .over("lane", [inner, ...order], completing)
    .over("lane", order, threads.waveSize / lanesInLine / completing)
    .over("warp", [...order.slice(1), axis], threads.warps)
    .fill("register", order);
}
