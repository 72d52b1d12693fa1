/** What the choice of a tile's extents starts from. */
import type { Index } from "@frontend/tracer";

/** The least power of two that holds `size`, within bounds. */
export const fitted = (size: number, least: number, most: number): number =>
  Math.min(most, Math.max(least, 2 ** Math.ceil(Math.log2(size))));

export const roundUp = (size: number, step: number): number => Math.ceil(size / step) * step;

export const isPowerOfTwo = (size: number): boolean => Number.isInteger(Math.log2(size));

/** A size that is known while tracing stays so. */
export const ceilDiv = (size: Index, step: number): Index =>
  typeof size === "number" ? Math.ceil(size / step) : size.ceilDiv(step);

export const times = (a: Index, b: Index): Index =>
  typeof a !== "number" ? a.mul(b) : typeof b !== "number" ? b.mul(a) : a * b;

export const plus = (a: Index, b: Index): Index =>
  typeof a !== "number" ? a.add(b) : typeof b !== "number" ? b.add(a) : a + b;

export const minus = (a: Index, b: Index): Index => (a === b ? 0 : plus(a, times(b, -1)));

/** The extents that layouts take with no padding of their own. */
const extents = [16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256];
export const padded = (size: number): number => extents.find((extent) => extent >= size) ?? size;

/** One for each 16 rows of an accumulator, which is the height of a tensor core's instruction. */
export const warpsFor = (rows: number): number => Math.ceil(rows / 16);
