/** The road from a block program to the one that is written as C. A processor has no layouts, and no schedule. */
import { arithmetic, Builder, flow, index, type Operation, type Pass, type Value } from "@core/ir";
import { sizeLimit, type Variant } from "@core/runtime";
import { assumeVariant, block, closeInductions, recordPrints, simplify } from "@dialect/gpu-layout";

/** The one op that uses a window on all of a buffer, for each such use. Undefined if any use is of another kind. */
function wholeUsesOf(buffer: Value): { readonly window: block.WindowOp; readonly user: Operation }[] | undefined {
  const windows = [...buffer.users];
  if (!windows.every((op) => op.is(block.Window) && block.isWhole(op) && op.axes.length > 0)) return undefined;
  return (windows as block.WindowOp[]).flatMap((window) => [...window.result.users].map((user) => ({ window, user })));
}

/** A buffer that is written once, as a whole, and then only read so, is a tile. Its load may then leave it where it lies. */
function forwardBuffer({ result: buffer, region }: Operation): void {
  const uses = wholeUsesOf(buffer) ?? [];
  const [write, ...others] = uses.filter(({ user }) => user.is(block.Copy) || user.is(block.Store));
  if (!write || others.length > 0 || write.user.region !== region) return;
  const reads = uses.filter((use) => use !== write);
  if (!reads.every(({ user }) => write.user.precedes(user.ancestorIn(region) as Operation))) return;
  const { user: writer, window: written } = write;
  const { element, shape } = block.windowType(written.result);
  const tile = writer.is(block.Copy)
    ? Builder.before(writer).value(
        block.Load,
        { window: writer.source, fill: writer.fill },
        new block.TileType(element, shape),
      )
    : writer.operands[0];
  for (const { window, user } of reads) {
    const order = window.axes.map((axis) => (axis < 0 ? -1 : written.axes.indexOf(axis)));
    const view = Builder.before(user).value(block.Permute, { source: tile, order });
    if (user.is(block.Load)) user.replaceWith(view);
    else user.replaceOperand(window.result, view);
  }
  writer.erase();
}

const forwardBuffers: Pass<unknown, block.ProgramOp> = {
  name: "forward-buffers",
  run(program) {
    for (const op of program.findAll(block.Allocate)) forwardBuffer(op);
  },
};

/** The number of a grid's points, which the host works out, and refuses if it is too great. */
export function countPoints(grid: block.GridOp): Value {
  const builder = Builder.before(grid);
  const { lessEqual, max, min, mul, number } = arithmetic(builder);
  const points = grid.extents.reduce(
    (count, extent) => mul(min(count, sizeLimit + 1), max(extent, 0)),
    number(1, index),
  );
  builder.create(block.Require, {
    condition: lessEqual(points, sizeLimit),
    message: `this grid has more than ${sizeLimit} points`,
  });
  return points;
}

export const processorPasses: readonly Pass<Variant, block.ProgramOp>[] = [
  { name: "specialise", run: assumeVariant },
  { name: "take-meanings", run: block.takeMeanings },
  recordPrints,
  simplify,
  closeInductions,
  forwardBuffers,
  simplify,
];

/** Whether a loop or a branch hands on a buffer or a window. */
export const carriesMemory = (op: Operation): boolean =>
  (op.is(flow.For) || op.is(flow.If)) &&
  op.results.some((result) => result.type.kind !== "scalar" && !block.isTile(result));
