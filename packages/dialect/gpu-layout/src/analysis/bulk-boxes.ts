/** Whether the bulk engine can move a window, and in which boxes. */

import type { DType, IntegerFacts, Value } from "@core/ir";
import { narrowLimit } from "@core/runtime";
import { extentsInBase, type WindowOp, windowOf } from "../ir/block/memory.ts";
import { describeTensor } from "../ir/block/program.ts";
import { layoutOf, sharedType } from "../ir/block/types.ts";
import { originsIn, range } from "../layout/extent.ts";
import type { Coordinates, Layout } from "../layout/layout.ts";
import { offsetMap, panelsOf, type SwizzleBytes, swizzleRows } from "../layout/shared.ts";
import { ranksWithin } from "../layout/split.ts";
import type { BulkCopies } from "../target/target.ts";
import { accessOf, hasEdges } from "./windows.ts";

/** A tile that starts this far from the origin, either way, lies outside every tensor that is not long. */
export const farCoordinate = narrowLimit + 2 ** 20;

/** Why the engine's own idea of the tensor's edges and alignment does not serve this window, if it does not. */
export function whyNotInBulk(window: WindowOp, engine: BulkCopies, integers: IntegerFacts): string | undefined {
  const { facts, parameter } = describeTensor(window.base);
  const { baseEdges, multiples } = accessOf(window);
  const { globalAlignment, mostAxes } = engine;
  if (!facts || !window.axes.includes(facts.unitAxis))
    return `no axis of the tile has a stride of 1 in ${parameter.name}`;
  if (facts.alignment < globalAlignment)
    return `the rows of ${parameter.name} are not aligned to ${globalAlignment} bytes`;
  if ((multiples[facts.unitAxis] * parameter.dtype.bits) % (8 * globalAlignment) !== 0)
    return `the tile's rows are not known to start at a multiple of ${globalAlignment} bytes`;
  if (!baseEdges) return `the tile may reach past a slice, whose edge is not that of ${parameter.name}`;
  if (parameter.shape.length > mostAxes) return `${parameter.name} has more than ${mostAxes} axes`;
  // Its coordinates have 32 bits. Larger ones are clamped, which a long tensor may not end before.
  const fits =
    !facts.long ||
    window.origin.every((at) => Math.max(-integers.of(at).least, integers.of(at).greatest) <= farCoordinate);
  return fits ? undefined : "its coordinates may need more than 32 bits";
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
  const origins = originsIn(part, box);
  const offsets = offsetMap(layout);
  if (origins.some((origin) => (offsets.of(origin) * elementBytes) % engine.sharedAlignment !== 0)) return undefined;
  const axes = [...new Set([...order.map((axis) => tensorAxes[axis]), ...window.origin.keys()])].filter(
    (axis) => axis >= 0,
  );
  return { descriptor: { axes, box: axes.map((axis) => box[tensorAxes.indexOf(axis)] ?? 1), swizzleBytes }, origins };
}

export interface CopyBoxes extends Boxes {
  /** For each axis of the buffer, the axis of the tensor. */
  readonly tensorAxes: readonly number[];
  /** In the buffer's coordinates, from the boxes that one block of a multicast fetches to the next one's. */
  readonly share: Coordinates;
}

/** The boxes of a copy that fills whole panels. Blocks whose ranks differ only in `multicast` each take some of the rows. */
export function boxesOfCopy(
  copy: { source: Value; target: Value },
  engine: BulkCopies,
  multicast = 0,
): CopyBoxes | undefined {
  const [source, target] = [windowOf(copy.source), windowOf(copy.target)];
  const [layout, { element, shape }] = [layoutOf(target.base), sharedType(target.base)];
  const panels = panelsOf(layout, element);
  const extents = extentsInBase(target);
  const isSlab = (axis: number): boolean =>
    extents[axis] === 1 &&
    panels?.order.slice(panels.swizzleBytes ? 2 : 1).includes(axis) === true &&
    (offsetMap(layout).of(shape.map((_, at) => +(at === axis))) * element.bits) % (8 * engine.sharedAlignment) === 0;
  if (!panels || hasEdges(target) || !shape.every((size, axis) => extents[axis] === size || isSlab(axis)))
    return undefined;
  const [rows, blocks] = [panels.order[1], ranksWithin(multicast).length];
  if (multicast && (!panels.swizzleBytes || shape[rows] % (blocks * swizzleRows) !== 0)) return undefined;
  const part = multicast ? extents.with(rows, shape[rows] / blocks) : extents;
  const tensorAxes = shape.map((_, axis) => source.axes[target.axes.indexOf(axis)] ?? -1);
  const boxes = cutIntoBoxes({ layout, element, part }, source, tensorAxes, engine);
  return (
    boxes && { ...boxes, tensorAxes, share: part.map((extent, axis) => (multicast && axis === rows ? extent : 0)) }
  );
}
