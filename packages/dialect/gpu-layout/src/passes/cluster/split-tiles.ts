/**
 * Decides which block of a cluster holds which part of each tile, by the same propagation that later gives the parts their
 * layouts. Elements that must change blocks go through a shared buffer. `keepParts` then leaves one block's program.
 */
import { Builder, eliminateDeadCode, type Operation, Refusal, type Value } from "@core/ir";
import { scaledMmas, wantsWholeRows } from "../../analysis/product-layouts.ts";
import { Scan } from "../../ir/block/combining.ts";
import { Load } from "../../ir/block/memory.ts";
import type { GridOp } from "../../ir/block/program.ts";
import { Barriers } from "../../ir/block/roles.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { ConvertLayout, Dot, type DotOp, Reshape, Slice } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, SharedType, tileType } from "../../ir/block/types.ts";
import { throughShared } from "../../ir/block/windows.ts";
import { gridsOf, note } from "../../ir/kernels.ts";
import { product } from "../../layout/extent.ts";
import type { Layout } from "../../layout/layout.ts";
import { reshapedLayout } from "../../layout/reshaping.ts";
import { halving, keepingCuts, partShape, splitOf, statedSplit, withinBlock } from "../../layout/split.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { LayoutPropagation } from "../layout/layout-propagation.ts";
import { needsPadding } from "../layout/pad-extents.ts";
import { factorSplit, keepParts } from "./keep-parts.ts";

/** Halves the longer side, which leaves the least to fetch, while the halves are whole instructions of the fastest unit. */
function productSplit(dot: DotOp, blocks: number, target: Target): Layout {
  const [mma] = dot.aScales ? scaledMmas(dot.a, dot.aScales, target) : target.mmaInstructions;
  const least = [mma.m, mma.n.step];
  const prefersRows = wantsWholeRows(dot);
  return halving(tileType(dot.result).shape, blocks, (part) =>
    (prefersRows || part[0] >= part[1] ? [0, 1] : [1, 0]).filter((axis) => part[axis] % (2 * least[axis]) === 0),
  );
}

/** Whether one instruction could compute both blocks' rows. Later passes find whether the first block can issue it. */
function suitsPair(dot: DotOp, blocks: number, target: Target): boolean {
  const [{ pairs, lanes = 0 } = {}, { shape }] = [target.tensorMemory, tileType(dot.result)];
  if (!pairs || blocks !== 2 || dot.operands.length > 3 || isTile(dot.b)) return false;
  const [m, n] = partShape(productSplit(dot, blocks, target));
  return 2 * m === shape[0] && m % lanes === 0 && n % pairs.step === 0 && n <= pairs.most && !needsPadding(shape);
}

/** Has an op work on operands split as `from`, giving results split as `to`, whatever those around it are. */
function isolate(op: Operation, from: Layout, to: Layout): void {
  const convert = (builder: Builder, source: Value, split: Layout): Value =>
    builder.value(ConvertLayout, { source }, tileType(source).withLayout(split));
  op.setOperands(
    op.operands.map((operand) => (isTile(operand) ? convert(Builder.before(op), operand, from) : operand)),
  );
  for (const result of op.results.filter(({ users }) => users.size === 0))
    result.type = tileType(result).withLayout(to);
  for (const result of op.results.filter(({ users }) => users.size > 0)) {
    const converted = convert(Builder.after(op), result, layoutOf(result));
    result.replaceUsesWith(converted, (user) => user !== converted.producer);
    result.type = tileType(result).withLayout(to);
  }
}

/** An op that moves elements along an axis needs that axis whole. */
function keepAxesWhole(op: Operation): void {
  if (!(op.is(Scan) || op.is(Slice) || op.is(Reshape))) return;
  const [from, to] = [op.operands[0], op.results[0]].map(layoutOf);
  if (op.is(Reshape) && reshapedLayout(from, to.shape).equals(to)) return;
  const kept = keepingCuts(from, (axis) =>
    op.is(Scan) ? axis !== op.axis : op.is(Slice) && from.shape[axis] === to.shape[axis],
  );
  isolate(
    op,
    kept,
    kept.mapBases(to.shape, (basis) => to.shape.map((_, axis) => basis[axis] ?? 0)),
  );
}

/** Each block has its own copy of a buffer that indices name, and so makes every update. */
function updateEveryCopy(op: Operation): void {
  if (!(op.is(Scatter) || op.is(Atomic)) || !(op.base.type instanceof SharedType)) return;
  if (op.results.some(({ users }) => users.size > 0))
    throw new Refusal(
      "in a cluster, an atomic on a shared buffer cannot give its old values, which would differ from block to block",
      {
        location: op.location,
        notes: ["leave out the cluster, or keep the counters in a T.scratch tensor"],
      },
    );
  const whole = keepingCuts(layoutOf(op.mask), () => false);
  isolate(op, whole, whole);
}

function exchange(conversion: Operation): void {
  const [source] = conversion.operands;
  if (layoutOf(source).equals(layoutOf(conversion.result))) return;
  note(
    conversion,
    `a ${tileType(source).shape.join("×")} tile is split anew among the blocks, through their shared memory`,
  );
  const builder = Builder.before(conversion);
  conversion.setOperand(0, builder.value(Load, { window: throughShared(builder, source) }, conversion.result.type));
}

function splitGrid(grid: GridOp, blocks: number, target: Target): void {
  const threads = grid.warps * target.waveSize;
  const propagation = new LayoutPropagation(grid, {
    // Rows stay whole as long as they can, and no tile is cut smaller than its block.
    plain: (tile) =>
      halving(tileType(tile).shape, blocks, (part) => (product(part) >= 2 * threads ? [...part.keys()] : [])),
    admit: splitOf,
  });
  const stated = new Map<Value, Layout>();
  for (const conversion of grid.findAll(ConvertLayout)) {
    const { layout } = tileType(conversion.result);
    if (!layout) continue;
    propagation.pin(conversion, statedSplit(layout, blocks, conversion.location));
    stated.set(conversion.result, withinBlock(layout));
  }
  const paired = grid.findAll(Dot).every((dot) => suitsPair(dot, blocks, target)) || undefined;
  for (const dot of grid.findAll(Dot)) {
    dot.update({ paired });
    const split = productSplit(dot, blocks, target);
    propagation.pin(
      dot,
      split,
      dot.operands.map((_, at) => (at === 2 ? undefined : factorSplit(dot, at, split))),
    );
    note(dot, `each of the cluster's ${blocks} blocks computes ${partShape(split).join("×")} of this product`);
  }
  propagation.spread();
  propagation.finish();
  for (const op of grid.nested) keepAxesWhole(op);
  for (const op of grid.nested) updateEveryCopy(op);
  for (const conversion of grid.findAll(ConvertLayout)) exchange(conversion);
  keepParts(grid, blocks);
  for (const [value, layout] of stated) value.type = tileType(value).withLayout(layout);
  // Two take turns, so that a block which hurries on to the next meeting is not counted for the last.
  Builder.atStart(grid.body).create(Barriers, { count: 2, arrivals: blocks, joinsCluster: true });
}

export const splitTiles: ProgramPass = {
  name: "split-tiles",
  run(program, { target }) {
    const clustered = gridsOf(program).filter(({ cluster = 1 }) => cluster > 1);
    for (const grid of clustered) splitGrid(grid, grid.cluster ?? 1, target);
    if (clustered.length > 0) eliminateDeadCode(program);
  },
};
