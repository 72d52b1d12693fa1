/** Whether the bulk engine can move a window, and in which boxes. */
import type { DType, IntegerFacts } from "@core/ir";
import { narrowLimit } from "@core/runtime";
import type { WindowOp } from "../block/memory.ts";
import { describeTensor } from "../block/program.ts";
import { range } from "../layout/extent.ts";
import type { Coordinates, Layout } from "../layout/layout.ts";
import { offsetMap, panelsOf, type SwizzleBytes, swizzleRows } from "../layout/shared.ts";
import type { BulkCopies } from "../target.ts";
import { accessOf } from "./analyse-windows.ts";

/** A tile that starts this far from the origin, either way, lies outside every narrow tensor. */
export const farCoordinate = narrowLimit + 2 ** 20;

/** Whether the engine's own idea of the tensor's edges and alignment serves this window. */
export function suitsBulkEngine(window: WindowOp, engine: BulkCopies, integers: IntegerFacts): boolean {
  const { facts, parameter } = describeTensor(window.base);
  const { baseEdges, multiples } = accessOf(window);
  if (!facts || facts.alignment < engine.globalAlignment || !window.axes.includes(facts.unitAxis)) return false;
  const startsAligned = (multiples[facts.unitAxis] * parameter.dtype.bits) % (8 * engine.globalAlignment) === 0;
  // Its coordinates have 32 bits. Larger ones are clamped, which only a narrow tensor is sure to end before.
  const fits =
    !facts.wide ||
    window.origin.every((at) => Math.max(-integers.of(at).least, integers.of(at).greatest) <= farCoordinate);
  return baseEdges && startsAligned && fits && parameter.shape.length <= engine.mostAxes;
}

export interface Boxes {
  /** The fields of the tensor's descriptor. */
  readonly descriptor: {
    readonly axes: readonly number[];
    readonly box: readonly number[];
    readonly swizzleBytes: SwizzleBytes;
  };
  /** Where each box starts, in the buffer's coordinates. */
  readonly origins: readonly Coordinates[];
}

/**
 * Cuts `part` of a buffer into boxes that each lie in shared memory as the engine writes them. `tensorAxes` gives the
 * tensor's axis for each of the buffer's, or -1.
 */
export function cutIntoBoxes(
  buffer: { readonly layout: Layout; readonly element: DType; readonly part?: readonly number[] },
  window: WindowOp,
  tensorAxes: readonly number[],
  engine: BulkCopies,
): Boxes | undefined {
  const { layout, element, part = layout.shape } = buffer;
  const panels = panelsOf(layout, element);
  if (!panels || tensorAxes[panels.order[0]] !== describeTensor(window.base).facts?.unitAxis) return undefined;
  const { order, swizzleBytes } = panels;
  const elementBytes = element.bits / 8;
  const box = part.map(() => 1);
  for (const [at, axis] of order.entries()) {
    const whole = at === 0 && swizzleBytes > 0 ? swizzleBytes / elementBytes : part[axis];
    const step = at === 0 ? engine.globalAlignment / elementBytes : at === 1 && swizzleBytes > 0 ? swizzleRows : 1;
    const side = range(engine.longestBoxSide + 1, step).findLast((length) => whole % length === 0);
    if (side === undefined) return undefined;
    box[axis] = side;
    // A box is dense, so it can go on to the next axis only if memory does.
    const isDense =
      at === 0 ? side === whole : order.slice(0, at + 1).every((inner) => box[inner] === layout.shape[inner]);
    if (!isDense) break;
  }
  const origins = part.reduce<Coordinates[]>(
    (heads, extent, axis) => heads.flatMap((head) => range(extent, box[axis]).map((at) => [...head, at])),
    [[]],
  );
  const offsets = offsetMap(layout);
  if (origins.some((origin) => (offsets.of(origin) * elementBytes) % engine.sharedAlignment !== 0)) return undefined;
  const axes = [...new Set([...order.map((axis) => tensorAxes[axis]), ...window.origin.keys()])].filter(
    (axis) => axis >= 0,
  );
  return { descriptor: { axes, box: axes.map((axis) => box[tensorAxes.indexOf(axis)] ?? 1), swizzleBytes }, origins };
}

/** For each axis of a copy's buffer, the axis of its tensor. */
export const tensorAxesOf = (source: WindowOp, target: WindowOp): number[] =>
  target.origin.map((_, axis) => source.axes[target.axes.indexOf(axis)] ?? -1);

/** Each block of a cluster fetches this part of the buffer, the rank-th along `axis`. */
export function multicastPart(
  layout: Layout,
  element: DType,
  blocks: number,
): { axis: number; part: number[] } | undefined {
  const panels = panelsOf(layout, element);
  const axis = panels?.swizzleBytes ? panels.order[1] : undefined;
  if (axis === undefined || layout.shape[axis] % (blocks * swizzleRows) !== 0) return undefined;
  return { axis, part: layout.shape.with(axis, layout.shape[axis] / blocks) };
}
