import { T } from "@frontend/tile-dsl";
import type { Tile, TilePlace } from "@frontend/tracer";

/** `count` positions from `first`, along one of two axes. */
export const positions = (first: Tile, count: number, axis: 0 | 1): Tile =>
  T.iota([1, 1].with(axis, count), axis).add(first);

/** `score` and `finish` need not use their coordinates, so these are made only when asked for. */
export const placeOf = (batch: Tile, [row, column]: readonly Tile[], [bm, bn]: readonly number[]): TilePlace => ({
  batch,
  get rows() {
    return positions(row, bm, 0);
  },
  get columns() {
    return positions(column, bn, 1);
  },
});
