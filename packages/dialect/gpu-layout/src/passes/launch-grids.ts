/** Turns each grid into a launch of blocks in a line, which find their points, or loop over them, by their number. */
import { arithmetic, Builder, buildFor, buildIf, effectsOf, flow, index, type Operation, type Value } from "@core/ir";
import { sizeLimit } from "@core/runtime";
import { Copy } from "../block/memory.ts";
import { type GridOp, Require } from "../block/program.ts";
import { TensorType } from "../block/types.ts";
import { Bounded, Channel, CopyAsync, Ring, Staging } from "../scheduled/ops.ts";
import { Id, Launch } from "../thread/ops.ts";
import { gridsOf, note, notesOf, type ProgramPass } from "./compilation.ts";
import { backwardSlice, buffersWrittenBy } from "./dependence.ts";

/** How many steps along the first axis are taken before one along the second, where both share operands. */
const groupRows = 16;

/** Whether blocks along each of two axes read the same data, so that a compact patch of them spares the L2 cache most. */
function sharesAlongBothAxes(grid: GridOp): boolean {
  const sources = grid.nested.flatMap((op) =>
    op.is(Copy) || op.is(CopyAsync) ? [backwardSlice([op.source], grid)] : [],
  );
  const [first, second] = grid.body.arguments;
  const dependsOnlyOn = (axis: Value, other: Value): boolean =>
    sources.some((inputs) => inputs.has(axis) && !inputs.has(other));
  return second !== undefined && dependsOnlyOn(first, second) && dependsOnlyOn(second, first);
}

/** The point with that number. The first axis changes fastest, but for `group` steps at a time where that is given. */
function pointOf(builder: Builder, number: Value, extents: readonly Value[], group: number | undefined): Value[] {
  const { add, sub, mul, div, rem, min } = arithmetic(builder);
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
  return [bounded(add(firstRow, rem(inPatch, height)), rows), bounded(div(inPatch, height), columns), ...rest];
}

/** Channels between roles, with their rings and positions, and staging buffers outlast a point of the grid. */
function outlastsPoint(op: Operation): boolean {
  const isPosition =
    op.is(flow.Variable) && op.region.operations.some((other) => other.is(Channel) && other.transport === "barriers");
  if (op.is(Ring)) return outlastsPoint(op.channel.producer as Operation);
  return isPosition || op.is(Staging) || (op.is(Channel) && op.transport === "barriers");
}

/**
 * The last cluster along the first axis may have a block to spare. It repeats its neighbour's point, but leaves alone
 * the tensors that the neighbour writes, and takes zeros for what it would have read there.
 */
function guardOutputs(grid: GridOp, isReal: Value): void {
  const written = buffersWrittenBy(grid);
  const touchesOutput = (op: Operation): boolean =>
    op.regions.length === 0 &&
    effectsOf(op).some(({ buffer }) => buffer?.type instanceof TensorType && written.has(buffer));
  for (const op of grid.nested.filter(touchesOutput)) {
    const guarded = buildIf(
      Builder.before(op),
      isReal,
      (inner) => inner.clone(op).results,
      (inner) => op.results.map(({ type }) => arithmetic(inner).number(0, type)),
    );
    op.replaceWith(...guarded.results);
  }
}

function launchGrid(grid: GridOp, symbol: string): void {
  const host = Builder.before(grid);
  const { mul, max, ceilDiv, lessEqual, number } = arithmetic(host);
  const cluster = Math.max(1, ...grid.findAll(Channel).map(({ blocks }) => blocks));
  if (cluster > 1) note(grid, `clusters of ${cluster} blocks share copies by multicast`);
  else if ((grid.cluster ?? 1) > 1)
    note(grid, "blocks run alone, since no copy of theirs can be multicast on this target");
  const extents = grid.extents.map((extent, axis) => ceilDiv(max(extent, 0), axis === 0 ? cluster : 1));
  const blocks = mul(
    extents.reduce((total, extent) => mul(total, extent), number(1, index)),
    cluster,
  );
  host.create(Require, {
    condition: lessEqual(blocks, sizeLimit),
    message: `this grid has more than ${sizeLimit} points`,
  });

  const persistent = grid.persistent ?? false;
  const launch = host.create(Launch, { blocks, symbol, warps: grid.warps, cluster, persistent, notes: notesOf(grid) });
  const builder = Builder.atEnd(launch.body);
  const lasting = grid.body.operations.filter(outlastsPoint);
  for (const op of lasting) {
    if (op.is(flow.Variable)) op.setOperand(0, builder.clone(op.initial.producer as Operation).result);
    builder.insert(op);
  }
  const { cast, div, rem } = arithmetic(builder);
  const [block, launched] = (["block", "blocks"] as const).map((of) =>
    cast(builder.value(Id, { of }), index).named(of),
  );
  const group = sharesAlongBothAxes(grid) ? groupRows / cluster : undefined;

  const visit = (inner: Builder, count: Value): void => {
    const { add, mul, min, sub, less } = arithmetic(inner);
    const point = pointOf(inner, count, extents, group);
    if (cluster > 1) {
      const [extent] = grid.extents;
      const wanted = add(mul(point[0], cluster), rank);
      guardOutputs(grid, less(wanted, extent));
      point[0] = inner.value(Bounded, { value: min(wanted, sub(extent, 1)), bound: extent });
    }
    for (const [axis, argument] of grid.body.arguments.entries())
      argument.replaceUsesWith(point[axis].named(argument.name));
    for (const op of grid.body.operations) inner.insert(op);
  };
  const rank = rem(block, cluster).named("rank");
  if (persistent) {
    const bounds = { lower: div(block, cluster), upper: div(blocks, cluster), step: div(launched, cluster) };
    buildFor(builder, bounds, (inner, count) => visit(inner, count.named("point"))).annotate({ independent: true });
  } else {
    visit(builder, div(block, cluster));
  }
  grid.erase();
}

export const launchGrids: ProgramPass = {
  name: "launch-grids",
  run(program) {
    const grids = gridsOf(program);
    // A fixed ending keeps any user's name from being a keyword, or a function of the vendor's.
    const stem =
      program.symbol
        .replace(/[^A-Za-z0-9]+/g, "_")
        .replace(/^[_\d]+|_+$/g, "")
        .slice(0, 64) || "unnamed";
    for (const [at, grid] of grids.entries()) launchGrid(grid, `${stem}_kernel${grids.length > 1 ? `_${at}` : ""}`);
  },
};
