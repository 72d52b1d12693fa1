/**
 * A layout can spread only a small odd factor, so a tile of 197 elements becomes one of 208. What the padding
 * holds is unspecified: it is kept out of memory by the windows' edges, and out of sums by a select.
 */
import { arithmetic, Builder, elementOf, index, type Operation, Refusal, type Scalar, type Value } from "@core/ir";
import { Fold, type FoldOp, Scan } from "../../ir/block/combining.ts";
import { Copy, Gather, Load, Store, Window, windowOf } from "../../ir/block/memory.ts";
import { Check } from "../../ir/block/messages.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { Dot, Iota, identityOf, Reduce, Slice } from "../../ir/block/tiles.ts";
import { isTile, TileType, tileType, WindowType, windowType } from "../../ir/block/types.ts";
import { subWindow, throughShared } from "../../ir/block/windows.ts";
import { oddPart, roundUp } from "../../layout/extent.ts";
import type { ProgramPass } from "../../target/compilation.ts";

const greatestOddPart = 15;
/** Padding goes on to a multiple of this, which suits every MMA instruction. */
const paddingStep = 16;

function paddedExtent(extent: number): number {
  if (oddPart(extent) <= greatestOddPart) return extent;
  let padded = roundUp(extent, paddingStep);
  while (oddPart(padded) > greatestOddPart) padded += paddingStep;
  return padded;
}

export const needsPadding = (shape: readonly number[]): boolean =>
  shape.some((extent) => paddedExtent(extent) !== extent);

/** `tile`, with `fill` in what will be its padding along `axis`. */
function fillPadding(builder: Builder, tile: Value, axis: number, fill: Scalar): Value {
  const { shape } = tileType(tile);
  if (!needsPadding([shape[axis]])) return tile;
  const { less, select, number } = arithmetic(builder);
  const isReal = less(builder.value(Iota, { axis }, new TileType(index, shape)), shape[axis]);
  return select(isReal, tile, number(fill, tile.type));
}

/** The window grown to its padded shape, with its old far side as an edge. */
function padWindow(builder: Builder, window: Value): Value {
  const { element, shape } = windowType(window);
  if (!needsPadding(shape)) return window;
  const { base, origin, start, end, axes } = windowOf(window);
  const { add, min } = arithmetic(builder);
  const edges = end.map((edge, axis) =>
    axes.includes(axis) ? min(edge, add(origin[axis], shape[axes.indexOf(axis)])) : edge,
  );
  return builder.value(
    Window,
    { base, origin, start, end: edges, axes },
    new WindowType(element, shape.map(paddedExtent)),
  );
}

/** An author's function has no known identity to pad with, but a scan reaches the last real element before any padding. */
function foldByScanning(fold: FoldOp): void {
  const builder = Builder.before(fold);
  const { sources, axis, combiner } = fold;
  const scan = builder.create(
    Scan,
    { sources, axis },
    sources.map(({ type }) => type),
  );
  const mapping = new Map(combiner.arguments.map((argument) => [argument, scan.combiner.addArgument(argument.type)]));
  for (const op of combiner.operations) scan.combiner.insert(op.clone(mapping));
  const origin = tileType(sources[0]).shape.map((extent, at) => (at === axis ? extent - 1 : 0));
  fold.replaceWith(
    ...scan.results.map((source, at) => builder.value(Slice, { source, origin }, fold.results[at].type)),
  );
}

function guard(op: Operation): void {
  const builder = Builder.before(op);
  if (op.is(Load) || op.is(Store)) {
    op.replaceOperand(op.window, padWindow(builder, op.window));
  } else if (op.is(Copy)) {
    for (const window of [op.source, op.target]) op.replaceOperand(window, padWindow(builder, window));
  } else if (op.is(Reduce)) {
    op.setOperand(0, fillPadding(builder, op.source, op.axis, identityOf(op.kind, elementOf(op.source.type))));
  } else if (op.is(Gather) || op.is(Scatter) || op.is(Atomic) || op.is(Check)) {
    const axes = [...tileType(op.mask).shape.keys()];
    op.setOperand(
      1,
      axes.reduce((mask, axis) => fillPadding(builder, mask, axis, 0), op.mask),
    );
  } else if (op.is(Dot)) {
    for (const [side, operand] of [op.a, op.b].entries()) {
      op.setOperand(side, isTile(operand) ? fillPadding(builder, operand, 1 - side, 0) : padWindow(builder, operand));
    }
  }
}

export const padExtents: ProgramPass = {
  name: "pad-extents",
  run(program) {
    for (const fold of program.findAll(Fold)) {
      if (needsPadding([tileType(fold.sources[0]).shape[fold.axis]])) foldByScanning(fold);
    }
    // A padded slice might reach past its source, which a window may and a slice may not.
    for (const slice of program.findAll(Slice)) {
      const type = tileType(slice.result);
      if (!needsPadding(type.shape)) continue;
      const builder = Builder.before(slice);
      const window = subWindow(builder, throughShared(builder, slice.source), slice.origin, type.shape);
      slice.replaceWith(builder.value(Load, { window }, type));
    }
    for (const op of program.nested) guard(op);
    for (const op of program.nested) {
      for (const value of [...op.results, ...op.regions.flatMap((region) => region.arguments)].filter(isTile)) {
        const { element, shape, layout } = tileType(value);
        if (layout && needsPadding(shape))
          throw new Refusal(`this layout has an extent whose odd part is above ${greatestOddPart}`, {
            location: op.location,
          });
        if (needsPadding(shape)) value.type = new TileType(element, shape.map(paddedExtent));
      }
    }
  },
};
