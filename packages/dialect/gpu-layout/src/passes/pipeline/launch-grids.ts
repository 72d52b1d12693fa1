/** Turns each grid into a launch of blocks in a line, which find their points, or loop over them, by their number. */

import { arithmetic, Builder, buildFor, flow, type IntegerFacts, index, type Operation, type Value } from "@core/ir";
import { sizeLimit } from "@core/runtime";
import { backwardSlice } from "../../analysis/dependence.ts";
import { Copy } from "../../ir/block/memory.ts";
import { factsOf, type GridOp, Require } from "../../ir/block/program.ts";
import { Barriers } from "../../ir/block/roles.ts";
import { Atomic } from "../../ir/block/scatter.ts";
import { gridsOf, notesOf } from "../../ir/kernels.ts";
import { independent, loadsAhead, residentBlocks } from "../../ir/schedule/annotations.ts";
import { Bounded, Channel, CopyAsync, GatherAsync, Ring, Staging } from "../../ir/schedule/ops.ts";
import { Id, Launch } from "../../ir/thread/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { prefetchDistance, prefetchPoint, walkingOrder } from "./stream-points.ts";

/** How many steps along the first axis are taken before one along the second, where both share operands. */
const groupRows = 16;

/** For each copy into shared memory, all that decides where it reads. */
function sourcesOf(grid: GridOp): Set<Value>[] {
  return grid.nested.flatMap((op) =>
    op.is(Copy) || op.is(CopyAsync)
      ? [backwardSlice([op.source], grid)]
      : op.is(GatherAsync)
        ? [backwardSlice(op.indices, grid)]
        : loadsAhead.of(op)
          ? [backwardSlice(op.operands, grid)]
          : [],
  );
}

/** Whether blocks along each of two axes read the same data, so that a compact patch of them spares the L2 cache most. */
function sharesAlongBothAxes(grid: GridOp): boolean {
  const sources = sourcesOf(grid);
  const [first, second] = grid.body.arguments;
  const dependsOnlyOn = (axis: Value, other: Value): boolean =>
    sources.some((inputs) => inputs.has(axis) && !inputs.has(other));
  return second !== undefined && dependsOnlyOn(first, second) && dependsOnlyOn(second, first);
}

/** Whether neighbouring points read the same data. With atomics, a block might wait for one that a new order starts later. */
function keepsNeighboursTogether(grid: GridOp): boolean {
  const [first] = grid.body.arguments;
  return grid.findAll(Atomic).length === 0 && sourcesOf(grid).some((inputs) => !inputs.has(first));
}

/**
 * Blocks are dealt to the chiplets in turn. This renumbers them so that each chiplet, and so each L2 cache, gets one run:
 *
 *   block   0 1 2 3 4 5 6 7      with 3 chiplets
 *   number  0 3 6 1 4 7 2 5
 */
function numberByChiplet(builder: Builder, block: Value, launched: Value, chiplets: number): Value {
  const { add, mul, div, rem, min } = arithmetic(builder);
  const chiplet = rem(block, chiplets);
  const first = add(mul(chiplet, div(launched, chiplets)), min(chiplet, rem(launched, chiplets)));
  return builder.value(Bounded, { value: add(first, div(block, chiplets)), bound: launched });
}

/** The point with that number. The first axis changes fastest, but for `group` steps at a time where that is given. */
function pointOf(builder: Builder, number: Value, extents: readonly Value[], group: number | undefined): Value[] {
  const { add, sub, mul, div, rem, min, less, select } = arithmetic(builder);
  const bounded = (value: Value, bound: Value): Value => builder.value(Bounded, { value, bound });
  const digits = (whole: Value, [size, ...others]: readonly Value[]): Value[] =>
    !size
      ? []
      : others.length === 0
        ? [bounded(whole, size)]
        : [bounded(rem(whole, size), size), ...digits(div(whole, size), others)];
  if (!group) return digits(number, extents);
  const [rows, columns, ...outer] = extents;
  const fitting = (size: Value): Value => min(size, sizeLimit);
  const [inPlane, ...rest] = digits(number, [fitting(mul(rows, columns)), ...outer]);
  const patch = fitting(mul(columns, group));
  const firstRow = bounded(mul(div(inPlane, patch), group), rows);
  const height = min(sub(rows, firstRow), group);
  const inPatch = rem(inPlane, patch);
  // Either divisor is known to the host, as `height` itself is not.
  const column = bounded(select(less(height, group), div(inPatch, rem(rows, group)), div(inPatch, group)), columns);
  const row = bounded(sub(inPatch, mul(column, height)), height);
  return [bounded(add(firstRow, row), rows), column, ...rest];
}

/** Channels between roles, with their rings and positions, barriers and staging buffers outlast a point of the grid. */
function outlastsPoint(op: Operation): boolean {
  const isPosition =
    op.is(flow.Variable) && op.region.operations.some((other) => other.is(Channel) && other.transport === "barriers");
  if (op.is(Ring)) return outlastsPoint(op.channel.producer as Operation);
  return isPosition || op.is(Staging) || op.is(Barriers) || (op.is(Channel) && op.transport === "barriers");
}

function launchGrid(
  grid: GridOp,
  facts: IntegerFacts,
  symbol: string,
  early: boolean | undefined,
  target: Target,
): void {
  const { chiplets } = target;
  const host = Builder.before(grid);
  const { mul, max, lessEqual, number } = arithmetic(host);
  const { cluster = 1 } = grid;
  const extents = grid.extents.map((extent) => max(extent, 0));
  const blocks = mul(
    extents.reduce((total, extent) => mul(total, extent), number(1, index)),
    cluster,
  );
  host.create(Require, {
    condition: lessEqual(blocks, sizeLimit),
    message: `this grid has more than ${Math.floor(sizeLimit / cluster)} points`,
  });

  const persistent = grid.persistent ?? false;
  const launch = host.create(Launch, {
    blocks,
    symbol,
    warps: grid.warps,
    cluster,
    persistent,
    early,
    notes: notesOf(grid),
  });
  residentBlocks.set(launch, residentBlocks.of(grid));
  const builder = Builder.atEnd(launch.body);
  const lasting = grid.body.operations.filter(outlastsPoint);
  for (const op of lasting) {
    if (op.is(flow.Variable)) op.setOperand(0, builder.clone(op.initial.producer as Operation).result);
    builder.insert(op);
  }
  const { cast, div } = arithmetic(builder);
  const [dealt, launched] = (["block", "blocks"] as const).map((of) =>
    cast(builder.value(Id, { of }), index).named(of),
  );
  const block = chiplets && keepsNeighboursTogether(grid) ? numberByChiplet(builder, dealt, launched, chiplets) : dealt;
  const isGrouped = sharesAlongBothAxes(grid) && facts.of(grid.extents[0]).greatest > groupRows / cluster;
  const group = isGrouped ? groupRows / cluster : undefined;

  const order = walkingOrder(grid);
  const pointAt = (inner: Builder, count: Value): Value[] => {
    const walked = pointOf(
      inner,
      count,
      order.map((axis) => extents[axis]),
      group,
    );
    return extents.map((_, axis) => walked[order.indexOf(axis)]);
  };

  const visit = (inner: Builder, count: Value): void => {
    const point = pointAt(inner, count);
    const distance = prefetchDistance(grid, facts, target);
    if (distance)
      prefetchPoint(grid, (ahead) => {
        const { add, min, sub } = arithmetic(ahead);
        return pointAt(
          ahead,
          ahead.value(Bounded, { value: min(add(count, distance), sub(blocks, 1)), bound: blocks }),
        );
      });
    for (const [axis, argument] of grid.body.arguments.entries())
      argument.replaceUsesWith(point[axis].named(argument.name));
    for (const op of grid.body.operations) inner.insert(op);
  };

  if (persistent) {
    const bounds = { lower: div(block, cluster), upper: div(blocks, cluster), step: div(launched, cluster) };
    independent.set(
      buildFor(builder, bounds, (inner, count) => visit(inner, count.named("point"))),
      true,
    );
  } else {
    visit(builder, div(block, cluster));
  }
  grid.erase();
}

export const launchGrids: ProgramPass = {
  name: "launch-grids",
  run(program, { target }) {
    const early = target.awaitPriorLaunch && program.options?.earlyLaunch;
    const [grids, facts] = [gridsOf(program), factsOf(program)];
    // A fixed ending keeps any user's name from being a keyword, or a function of the vendor's.
    const stem =
      program.symbol
        .replace(/[^A-Za-z0-9]+/g, "_")
        .replace(/^[_\d]+|_+$/g, "")
        .slice(0, 64) || "unnamed";
    for (const [at, grid] of grids.entries())
      launchGrid(grid, facts, `${stem}_kernel${grids.length > 1 ? `_${at}` : ""}`, early, target);
  },
};
