/**
 * Tensor memory: a multiprocessor's own store for accumulators, as lanes by columns of 32 bits. A product's rows lie in its lanes, and
 * each warp of a group can reach one quarter of those.
 *
 *   m = 128   rows 32w … 32w + 31 lie in the lanes 32w … 32w + 31. In a group of eight, warp w + 4 takes the upper half of those.
 *   m = 64    rows 16w … 16w + 15 lie in either half of the same lanes
 *
 * One thread issues a product, and its end is an arrival at a phase barrier. In a cluster of two, one thread may issue it for the pair:
 * each block then has its own rows of A and of the result, and only its half of B's columns.
 */
import { type Builder, type DType, Refusal, type Value } from "@core/ir";
import { roundUp } from "../layout/extent.ts";
import type { Coordinates, Layout } from "../layout/layout.ts";

export interface TensorMemory {
  /** A block takes a power of two of them, from `least` to `most`. */
  readonly columns: { readonly least: number; readonly most: number };
  readonly lanes: number;
  /** How many lanes a warp can reach, how many of those one move takes, and what a lane adds to an address. */
  readonly lanesOfWarp: number;
  readonly lanesMoved: number;
  readonly laneStride: number;
  /** One warp does each of these. The first leaves the address at that place in shared memory. */
  allocate(builder: Builder, place: Value, columns: number, paired?: boolean): void;
  free(builder: Builder, address: Value, columns: number, paired?: boolean): void;
  /** A move of sums takes a power of two of columns, up to so many, and lays them out so in its warp. */
  readonly widestMove: number;
  sums(columns: number): Layout;
  loadSums(builder: Builder, address: Value, columns: number, element: DType): Value;
  storeSums(builder: Builder, address: Value, sums: Value): void;
  /** The same, of one instruction's step along K of a left factor. */
  factor(element: DType): Layout;
  storeFactor(builder: Builder, address: Value, fragment: Value): void;
  /**
   * Every warp stores all of an instruction's scales, four along K to a word. Those of row r, or of B's column r, go from lane
   * r mod 32 to column ⌊r / 32⌋. They take a multiple of `scaleColumns`.
   */
  readonly scaleColumns: number;
  storeScales(builder: Builder, address: Value, words: Value): void;
  awaitMoves(builder: Builder, kind: "loads" | "stores"): void;
  /** Threads order their uses of it only by a barrier that has one of these on each side. */
  fence(builder: Builder, side: "before" | "after"): void;
  /** Arrives at the barrier once this thread's products have ended. With `ranks`, it does so in each block of the cluster whose bit is set there. */
  commit(builder: Builder, barrier: Value, ranks?: Value, paired?: boolean): void;
  /** The N of a pair's product. */
  readonly pairs?: { readonly step: number; readonly most: number };
}

/** The fewest warps that reach all the lanes between them. */
export const warpsAcross = ({ lanes, lanesOfWarp }: TensorMemory): number => lanes / lanesOfWarp;

/** A slot of a `schedule.sums_ring` is a matrix whose rows fill the lanes, and then start again further along. */
export const columnOf = ([row, column]: Coordinates, shape: readonly number[], { lanes }: TensorMemory): number =>
  (row / lanes) * shape[1] + column;

export const slotColumns = (shape: readonly number[], memory: TensorMemory): number =>
  roundUp(columnOf([shape[0], 0], shape, memory), memory.columns.least);

/** It is thrown through the passes, which then start again with the instructions that need no tensor memory. */
export class TensorMemoryMisfit extends Refusal {}

/** The same, to start again with a product for each block. */
export class PairMisfit extends Refusal {}
