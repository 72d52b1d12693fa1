/** Where only the threads' own vectors touch a buffer, no engine dictates its layout, and it can be fitted to them. */
import type { Operation, Value } from "@core/ir";
import { Copy, extentsInBase, Load, Store, Window, type WindowOp, windowOf } from "../ir/block/memory.ts";
import { teamOf } from "../ir/block/roles.ts";
import { Dot } from "../ir/block/tiles.ts";
import { isTile, layoutOf, sharedType } from "../ir/block/types.ts";
import { trafficOf } from "../layout/banks.ts";
import { binaryPart } from "../layout/extent.ts";
import type { Layout } from "../layout/layout.ts";
import { Spread } from "../layout/spread.ts";
import { bestSwizzle } from "../layout/swizzle.ts";
import type { Target } from "../target/target.ts";
import { copyLayout, innerAxis } from "./copy-layout.ts";
import { mmaNamed, productLayouts } from "./product-layouts.ts";
import { accessOf, hasEdges } from "./windows.ts";

interface Access {
  readonly direction: "store" | "load";
  /** Over the buffer's axes. That of a copy follows the axis along which the buffer has neighbours. */
  layout(inner: number): Layout;
}

/** Undefined for an op that is none of those that move a whole tile. */
function accessesBy(op: Operation, window: WindowOp, target: Target): Access[] | undefined {
  const { base, axes, result } = window;
  const { shape } = sharedType(base);
  // A part is taken to stand for all the others like it.
  const overBuffer = (part: Layout): Layout =>
    new Spread(shape, part.permute(shape.map((_, axis) => axes.indexOf(axis)))).fill("register", [...shape.keys()]);
  const access = (direction: Access["direction"], layout: (inner: number) => Layout): Access => ({
    direction,
    layout: (inner) => overBuffer(layout(axes.indexOf(inner))),
  });
  if (op.is(Copy)) {
    const threads = { waveSize: target.waveSize, warps: teamOf(op).warps };
    return [access("store", (inner) => copyLayout(windowOf(op.source), inner, threads))];
  }
  if (op.is(Store) && isTile(op.value)) return [access("store", () => layoutOf(op.value))];
  if (op.is(Load) && isTile(op.result)) return [access("load", () => layoutOf(op.result))];
  if (!op.is(Dot)) return undefined;
  const { a, b } = productLayouts(op, mmaNamed(op.instruction, target));
  return [op.a === result ? a : undefined, op.b === result ? b : undefined].flatMap((layout) =>
    layout ? [access("load", () => layout)] : [],
  );
}

/** Whether a window is one of the equal parts of its buffer, whose addresses any swizzle leaves simple. */
function isAlignedPart(window: WindowOp): boolean {
  const { shape } = sharedType(window.base);
  const tiles = (extent: number, axis: number): boolean =>
    extent === shape[axis] || (binaryPart(shape[axis]) % extent === 0 && accessOf(window).multiples[axis] >= extent);
  return !hasEdges(window) && extentsInBase(window).every(tiles);
}

function accessesOf(buffer: Value, target: Target): Access[] {
  const found = [...buffer.users].flatMap((window) =>
    window.is(Window) && isAlignedPart(window)
      ? [...window.result.users].map((op) => accessesBy(op, window, target))
      : [undefined],
  );
  return found.includes(undefined) ? [] : found.flatMap((accesses) => accesses ?? []);
}

/** Of `usual` and the best swizzle between each writer and each reader, the one that serves them all in the fewest passes. */
export function fitToBanks(buffer: Value, usual: Layout, target: Target): Layout {
  const { element, shape } = sharedType(buffer);
  const { matrixMoves, banks } = target;
  const accesses = accessesOf(buffer, target);
  const [writers, readers] = ["store", "load"].map((way) => accesses.filter(({ direction }) => direction === way));
  const swizzles = readers.flatMap(({ layout }) => {
    const to = layout(0);
    const runs = shape.map((_, axis) => to.run(axis));
    const inner = runs.lastIndexOf(Math.max(...runs));
    return writers.map((writer) => bestSwizzle(writer.layout(inner), to, element, matrixMoves, banks).buffer);
  });
  const passes = (candidate: Layout): number =>
    accesses
      .map(({ direction, layout }) =>
        trafficOf(direction, layout(innerAxis(candidate)), candidate, element, matrixMoves, banks),
      )
      .reduce((total, traffic) => total + traffic.passes, 0);
  return swizzles.reduce((best, candidate) => (passes(candidate) < passes(best) ? candidate : best), usual);
}
