/** Helpers in a file other than their kernel's. */
import type { Index, Tile } from "tilewright/tile";

export const isLow = (v: Tile): Tile => v.lt(-1);

export function pickOne(isPositive: Tile, v: Tile): Tile {
  return isPositive ? v.abs() : v.neg(); // here
}

export const scaled = (v: Tile, factor: Index): Tile => (factor === 1 ? v : v.mul(factor));
