/**
 * Tensor memory: a multiprocessor's own store for accumulators, as lanes by columns of 32 bits. A product's rows lie in its lanes, and
 * each warp of a group can reach one quarter of those.
 *
 *   m = 128   rows 32w … 32w + 31 lie in the lanes 32w … 32w + 31
 *   m = 64    rows 16w … 16w + 15 lie in either half of the same lanes
 *
 * One thread issues a product, and its end is an arrival at a phase barrier.
 */
import type { Builder, DType, Value } from "@core/ir";
import type { Layout } from "../layout/layout.ts";

export interface TensorMemory {
  /** A block takes a power of two of them, from `least` to `most`. */
  readonly columns: { readonly least: number; readonly most: number };
  /** How many lanes a warp can reach, how many of those one move takes, and what a lane adds to an address. */
  readonly lanesOfWarp: number;
  readonly lanesMoved: number;
  readonly laneStride: number;
  /** One warp does each of these. The first leaves the address at that place in shared memory. */
  allocate(builder: Builder, place: Value, columns: number): void;
  free(builder: Builder, address: Value, columns: number): void;
  /** A move of sums takes a power of two of columns, up to so many, and lays them out so in its warp. */
  readonly widestMove: number;
  sums(columns: number): Layout;
  loadSums(builder: Builder, address: Value, columns: number, element: DType): Value;
  storeSums(builder: Builder, address: Value, sums: Value): void;
  /** The same, of one instruction's step along K of a left factor. */
  factor(element: DType): Layout;
  storeFactor(builder: Builder, address: Value, fragment: Value): void;
  awaitMoves(builder: Builder, kind: "loads" | "stores"): void;
  /** Threads order their uses of it only by a barrier that has one of these on each side. */
  fence(builder: Builder, side: "before" | "after"): void;
  /** Arrives at the barrier once this thread's products have ended. */
  commit(builder: Builder, barrier: Value): void;
}
