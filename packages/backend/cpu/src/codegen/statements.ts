/** What one point of a grid does, op by op. */
import {
  type AnyOpDefinition,
  arith,
  elementOf,
  flow,
  type OpDefinition,
  type Operation,
  type Region,
  type Value,
} from "@core/ir";
import { rowMajorStrides } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import type { Context, Memory } from "./context.ts";
import { Elements } from "./elements.ts";
import { isView } from "./fusion.ts";
import { origin } from "./homes.ts";
import { homeOfUnchanged, writableHomeOf } from "./in-place.ts";
import { emitAtomic, emitGather, emitScatter } from "./indexed.ts";
import { copyHome, copyOf, denseHomeOf, eachElement, fill, rangesOf } from "./loops.ts";
import { emitAssert, emitCheck } from "./messages.ts";
import { emitDot } from "./product.ts";
import { emitCombining, emitReduce } from "./reductions.ts";
import { valueType } from "./scalars.ts";
import { emitAllocate, emitCopy, emitLoad, emitStore } from "./windows.ts";

type Emitter<Op> = (context: Context, op: Op) => void;

const rule = <Op extends Operation>(
  definition: OpDefinition<never, Op>,
  emitter: Emitter<Op>,
): readonly [AnyOpDefinition, Emitter<Operation>] => [definition, (context, op) => emitter(context, op as Op)];

function emitScalar(context: Context, op: Operation): void {
  if (op.is(arith.Constant)) return;
  const elements = new Elements(context, undefined, new Map());
  const operands = op.operands.map((operand) => elements.at(operand, []));
  context.name(op.result, elements.apply(op, operands).text);
  for (const line of elements.before) context.writer.line(line);
}

/** A variable for each scalar, and a home for each tile. */
function declare(context: Context, values: readonly Value[]): void {
  for (const value of values) {
    if (block.isTile(value)) {
      const { element, shape } = block.tileType(value);
      context.homes.set(value, context.newHome(element, shape));
    } else {
      context.name(value, context.writer.fresh());
      context.writer.line(`${valueType(elementOf(value.type))} ${context.nameOf(value)};`);
    }
  }
}

function assign(context: Context, target: Value, source: Value): void {
  const home = context.homes.get(target);
  if (!home) context.writer.line(`${context.nameOf(target)} = ${context.nameOf(source)};`);
  else if (context.homes.get(source) !== home) fill(context, source, home);
}

/** The sources may read the targets, so all are worked out before any is written. */
function assignTogether(context: Context, targets: readonly Value[], sources: readonly Value[]): void {
  const slots = new Set(targets.map((target) => context.locate(target)?.slot));
  const writes = targets.map((target, at): (() => void) => {
    const [source, home] = [sources[at], context.homes.get(target)];
    if (!home) {
      const next = context.writer.let(valueType(elementOf(source.type)), context.nameOf(source));
      return () => context.writer.line(`${context.nameOf(target)} = ${next};`);
    }
    if (context.homes.get(source) === home) return () => {};
    const known = context.locate(source);
    const next = known && !slots.has(known.slot) ? known : copyOf(context, source);
    return () => copyHome(context, block.tileType(source).shape, next, home);
  });
  for (const write of writes) write();
}

function emitFor(context: Context, { lower, upper, step, initial, guarded, body, results }: flow.ForOp): void {
  const [{ writer }, [counter, ...carried]] = [context, body.arguments];
  declare(context, results);
  for (const [at, result] of results.entries()) assign(context, result, initial[at]);
  // The counter is wider than its type, so that the last step cannot wrap.
  const [i, type] = [writer.fresh("k"), valueType(elementOf(counter.type))];
  const [from, to, by] = [lower, upper, step].map((value) => context.nameOf(value));
  const guard = guarded ? `${context.nameOf(results[0])} && ` : "";
  const wide = counter.type.kind === "scalar" && counter.type.name === "index" ? "i64" : "__int128";
  writer.line(`for (${wide} ${i} = ${from}; ${guard}${i} < ${to}; ${i} += ${by}) {`);
  context.name(counter, writer.let(type, i));
  for (const [at, argument] of carried.entries()) {
    const home = context.homes.get(results[at]);
    if (home) context.homes.set(argument, home);
    else context.name(argument, writer.let(valueType(elementOf(argument.type)), context.nameOf(results[at])));
  }
  writer.looping(() => {
    emitRegion(context, body);
    assignTogether(context, results, body.terminator.operands);
  });
  writer.line("}");
}

function emitIf(context: Context, op: flow.IfOp): void {
  const [{ condition, regions, results }, kept] = [op, homeOfUnchanged(context, op)];
  if (kept) context.homes.set(results[0], kept);
  else declare(context, results);
  for (const [at, region] of regions.entries()) {
    context.writer.line(at === 0 ? `if (${context.nameOf(condition)}) {` : "} else {");
    emitRegion(context, region);
    for (const [position, result] of results.entries()) assign(context, result, region.terminator.operands[position]);
  }
  context.writer.line("}");
}

const emitters = new Map([
  rule(flow.For, emitFor),
  rule(flow.If, emitIf),
  rule(block.Assert, emitAssert),
  rule(block.Check, emitCheck),
  rule(block.Stride, (context, { tensor, axis, result }) =>
    context.name(result, `((i64)${(context.memories.get(tensor) as Memory).strides[axis]})`),
  ),
  rule(block.Allocate, emitAllocate),
  rule(block.Load, emitLoad),
  rule(block.Store, emitStore),
  rule(block.Copy, emitCopy),
  rule(block.Gather, emitGather),
  rule(block.Scatter, emitScatter),
  rule(block.Atomic, emitAtomic),
  rule(block.Reduce, emitReduce),
  rule(block.Fold, (context, op) => emitCombining(context, op, (step) => emitScalar(context, step))),
  rule(block.Scan, (context, op) => emitCombining(context, op, (step) => emitScalar(context, step))),
  rule(block.Dot, emitDot),
  rule(block.Reshape, (context, { source, result }) => {
    const strides = rowMajorStrides(block.tileType(result).shape);
    context.homes.set(result, { ...denseHomeOf(context, source, context.locate(source)?.type), strides });
  }),
  rule(block.Item, (context, { source, result }) => {
    declare(context, [result]);
    const at = block.tileType(source).shape.map(() => origin);
    eachElement(
      context,
      rangesOf([]),
      [source],
      (elements) => `${context.nameOf(result)} = ${elements.at(source, at).text};`,
    );
  }),
]);

/** These are worked out where they are used. */
const isDeferred = (op: Operation): boolean =>
  isView(op) || op.is(arith.Constant) || op.is(arith.Splat) || op.is(block.Iota) || op.is(block.Window);

/** Whether there is C for an op. There is none for warps with roles, and their barriers. */
export const isSupported = (op: Operation): boolean =>
  emitters.has(op.definition) ||
  isDeferred(op) ||
  op.definition.elementwise === true ||
  op.is(flow.Yield) ||
  op.is(block.Print);

/** All but its terminator. */
export function emitRegion(context: Context, region: Region): void {
  for (const op of region.operations) {
    context.writer.nextOp();
    const emitter = emitters.get(op.definition);
    if (emitter) emitter(context, op);
    else if (!op.definition.elementwise) continue;
    else if (!block.isTile(op.result)) emitScalar(context, op);
    else if (context.fusion.isStored(op.result)) context.homes.set(op.result, writableHomeOf(context, op.result));
  }
}
