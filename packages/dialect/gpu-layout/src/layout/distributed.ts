/** Constructors of layouts over threads. Each order lists axes from the fastest to the slowest. */
import { isPlain } from "./bases.ts";
import { binaryPart, log2 } from "./extent.ts";
import { type Digit, isCopy, type Layout } from "./layout.ts";
import { Spread } from "./spread.ts";

export interface Blocking {
  readonly perThread: readonly number[];
  readonly lanes: readonly number[];
  readonly warps: readonly number[];
  readonly order: readonly number[];
}

/** Each thread holds a small block, then lanes and warps tile the axes, and registers cover what is left. */
export function blockedLayout(shape: readonly number[], { perThread, lanes, warps, order }: Blocking): Layout {
  const spread = new Spread(shape);
  for (const axis of order) spread.along("register", axis, perThread[axis]);
  for (const axis of order) spread.along("lane", axis, lanes[axis]);
  for (const axis of order) spread.along("warp", axis, warps[axis]);
  return spread.fill("register", order);
}

export interface Threads {
  readonly waveSize: number;
  readonly warps: number;
}

/** Why these threads cannot hold a tile in a layout that someone has stated, if they cannot. */
export function whyUnfit(layout: Layout, { waveSize, warps }: Threads): string | undefined {
  if (layout.size("offset") > 1) return "is one of shared memory, not of registers";
  if (layout.size("block") > 1) return `is for a cluster of ${layout.size("block")} blocks, and the grid has none`;
  if (layout.size("lane") !== waveSize) return `has ${layout.size("lane")} lanes, and a warp has ${waveSize}`;
  if (layout.size("warp") !== warps) return `is for ${layout.size("warp")} warps, and the block or role has ${warps}`;
  if (layout.digits("register").some(isCopy)) return "holds an element in two registers of one thread";
  return isPlain(layout) ? undefined : "has a basis that is repeated, or that moves more than one bit";
}

/** Neighbouring lanes hold neighbouring runs of up to `run` elements along `axis`, as global memory likes. */
export function coalescedLayout(shape: readonly number[], axis: number, run: number, threads: Threads): Layout {
  const order = [axis, ...[...shape.keys()].reverse().filter((other) => other !== axis)];
  // A longer run than this would leave threads with nothing but copies.
  const share =
    shape.reduce((total, extent) => total * binaryPart(extent), 1) / (threads.waveSize * binaryPart(threads.warps));
  return new Spread(shape)
    .along("register", axis, Math.max(1, Math.min(run, share, binaryPart(shape[axis]))))
    .over("lane", order, threads.waveSize)
    .over("warp", [...order.slice(1), axis], threads.warps)
    .fill("register", order);
}

/**
 * Deals out again what each warp holds, so that a thread has runs of `run` along the axis, and `lanes` neighbouring lanes have neighbouring
 * runs. Undefined if the warps hold no such spans.
 */
export function regroupedLayout(layout: Layout, axis: number, run: number, lanes: number): Layout | undefined {
  if (layout.run(axis, ["register", "lane"]) < run * lanes) return undefined;
  const placeOf = ({ radix, basis }: Digit): number => (radix === 2 && basis[axis] > 0 ? basis[axis] : Infinity);
  const digits = [...layout.digits("lane"), ...layout.digits("register")];
  const span = digits.filter((digit) => placeOf(digit) < run * lanes).sort((a, b) => placeOf(a) - placeOf(b));
  const others = digits.filter((digit) => !span.includes(digit));
  const across = others.filter(({ radix }) => radix === 2).slice(0, layout.digits("lane").length - log2(lanes));
  const registers = [...span.slice(0, log2(run)), ...others.filter((digit) => !across.includes(digit))];
  const regrouped = layout.withDigits("lane", [...span.slice(log2(run)), ...across]).withDigits("register", registers);
  return regrouped.size("lane") === layout.size("lane") && !registers.some(isCopy) ? regrouped : undefined;
}

/** How the warps, or groups of them, divide a product's result. */
export interface WarpGrid {
  /** How many atoms lie side by side, along rows and along columns. */
  readonly counts: readonly [rows: number, columns: number];
  /** The axis along which the warp's number changes first. */
  readonly fastest: 0 | 1;
}

const gridOrder = ({ fastest }: WarpGrid): number[] => [fastest, 1 - fastest];

/** A product's result: `atom`, the layout of one instruction's, repeated over warps and then over registers. */
export function accumulatorLayout(shape: readonly number[], atom: Layout, grid: WarpGrid): Layout {
  const spread = new Spread(shape, atom);
  for (const axis of gridOrder(grid)) spread.along("warp", axis, grid.counts[axis]);
  return spread.fill("register", [1, 0]);
}

/** A product's operand in registers. It follows the result along the axis that they share, and is copied along K. */
export function operandLayout(shape: readonly number[], atom: Layout, grid: WarpGrid, side: "a" | "b"): Layout {
  const shared = side === "a" ? 0 : 1;
  const spread = new Spread(shape, atom);
  for (const axis of gridOrder(grid)) spread.along("warp", axis === shared ? axis : undefined, grid.counts[axis]);
  return spread.fill("register", [1 - shared, shared]);
}

/** `parent` with one axis reduced away. */
export function sliceLayout(parent: Layout, axis: number): Layout {
  const kept = [...parent.shape.keys()].filter((other) => other !== axis);
  return parent.collapse(parent.shape.with(axis, 1)).permute(kept);
}
