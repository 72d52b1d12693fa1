/** What the choice of a tile's extents starts from. */
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";

/** The least power of two that holds `size`, within bounds. */
export const fitted = (size: number, least: number, most: number): number =>
  Math.min(most, Math.max(least, 2 ** Math.ceil(Math.log2(size))));

/** Hopper and its like, where a multiprocessor holds the stages of the largest tiles. */
export const isRoomy = (target: TargetInfo = T.target): boolean => target.sharedBytes > 200_000;

/** The extents that layouts take with no padding of their own. */
const extents = [16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256];
export const padded = (size: number): number => extents.find((extent) => extent >= size) ?? size;
