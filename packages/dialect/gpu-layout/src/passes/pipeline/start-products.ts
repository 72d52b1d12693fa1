/** Splits each product of an asynchronous unit into a start and a wait, and puts the wait as late as it can go. */

import { applyPatterns, Builder, carriedBy, effectsOf, flow, type Operation, pattern, type Value } from "@core/ir";
import { buffersWrittenBy } from "../../analysis/dependence.ts";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { accessesOf } from "../../analysis/shared-memory.ts";
import { Allocate, Copy, windowOf } from "../../ir/block/memory.ts";
import { AwaitProducts, Role } from "../../ir/block/roles.ts";
import { Dot, type DotOp, startsOnly } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, TensorType } from "../../ir/block/types.ts";
import { kernelOf } from "../../ir/kernels.ts";
import { Await, type AwaitOp, Ready, Release, Ring, Slot, StartDot, storageOf, Wait } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { MmaInstruction } from "../../target/target.ts";

/** Whether all that the buffer holds comes to the op's team through a barrier. */
function isOnlyHandedTo(op: Operation, buffer: Value): boolean {
  return accessesOf(buffer).every(
    (access) =>
      !buffersWrittenBy(access).has(buffer) ||
      access.enclosing(Role) !== op.enclosing(Role) ||
      (access.is(Copy) && access.barrier),
  );
}

function split(dot: DotOp, mma: MmaInstruction): void {
  const builder = Builder.before(dot);
  const { a, b, positions, aScales, bScales, paired, width = mma.n.step } = dot;
  const pieces = layoutOf(dot.result).size("register") / mma.accumulator(width).size("register");
  const accumulator = builder.value(Ready, { tile: dot.accumulator, pieces }).named(dot.accumulator.name);
  const future = builder
    .value(StartDot, { a, b, accumulator, positions, aScales, bScales, instruction: mma.name, width, paired })
    .named(dot.result.name);
  const isGuarded = (buffer: Value): boolean =>
    buffer.definedBy(Slot) !== undefined || (startsOnly(dot) && isOnlyHandedTo(dot, buffer));
  const windows = [a, b].filter((operand) => !isTile(operand) && !isGuarded(windowOf(operand).base));
  // Registers that a product reads are no more the author's to guard than a buffer that its own team writes.
  const asynchronous = startsOnly(dot) && windows.length === 0 && !isTile(a) && !positions;
  dot.replaceWith(builder.value(Await, { future, windows, asynchronous: asynchronous || undefined }));
}

/** ready(await(f)) → f, since one product can follow another into the same registers. */
const chainProducts = pattern(Ready, (ready, rewrite) => {
  const wait = ready.tile.definedBy(Await);
  if (wait?.region === ready.region && ready.tile.hasOneUse && piecesOf(wait.future) === ready.pieces)
    rewrite.replace(ready, wait.future);
});

function piecesOf(future: Value): number | undefined {
  const op = future.producer ?? future.region.owner;
  if (op.is(StartDot)) return piecesOf(op.accumulator);
  if (op.is(flow.For)) return piecesOf(op.initial[future.producer ? future.position : future.position - 1]);
  return op.is(Ready) ? op.pieces : undefined;
}

/** A loop that only adds products to a tile carries its future instead. */
const carryFuture = pattern(flow.For, (loop, rewrite) => {
  for (const [at, { initial, argument, yielded, result }] of carriedBy(loop).entries()) {
    const [ready] = argument.users;
    const wait = yielded.definedBy(Await);
    if (!argument.hasOneUse || !ready.is(Ready) || ready.region !== loop.body || wait?.region !== loop.body) continue;
    if (!yielded.hasOneUse || piecesOf(wait.future) !== ready.pieces) continue;
    const future = rewrite.value(Ready, { tile: initial, pieces: ready.pieces }).named(argument.name);
    loop.setTrailingOperands(loop.initial.with(at, future));
    loop.body.terminator.setOperand(at, wait.future);
    argument.type = result.type = future.type;
    ready.replaceWith(argument);
    const final = Builder.after(loop).create(Await, { future: result, windows: [] });
    result.replaceUsesWith(final.result.named(result.name), (user) => user !== final);
    for (const user of final.result.users) rewrite.changed(user);
    if (loop.parent) rewrite.changed(loop.parent);
  }
});

/** The releases that wait on a product: those that come straight after its wait. */
export function releasesAfter(wait: Operation): Operation[] {
  return wait.next?.is(Release) ? [wait.next, ...releasesAfter(wait.next)] : [];
}

function mayRead(future: Value, channel: Value): boolean {
  const start = future.definedBy(StartDot);
  const isFrom = (factor: Value): boolean => !isTile(factor) && storageOf(factor).definedBy(Ring)?.channel === channel;
  return !start || [start.a, start.b].some(isFrom);
}

function sink(wait: AwaitOp): void {
  const moving = [wait, ...releasesAfter(wait)];
  const channels = moving.slice(1).map((release) => release.operands[0]);
  const isIdleBranch = (op: Operation): boolean =>
    op.is(flow.If) &&
    effectsOf(op).length === 0 &&
    !op.nested.some((inner) => inner.is(Dot) || wait.result.users.has(inner));
  const isUnread = (buffer: Value | undefined): boolean =>
    buffer?.type instanceof TensorType ||
    (buffer?.definedBy(Allocate) !== undefined && wait.windows.every((window) => windowOf(window).base !== buffer));
  const mustPrecede = (op: Operation): boolean =>
    op.definition.terminator ||
    (op.regions.length > 0 && !isIdleBranch(op)) ||
    op.is(Await) ||
    // That slot may be one that this product reads, but that a later op was the last to.
    (op.is(Release) && mayRead(wait.future, op.channel)) ||
    wait.result.users.has(op) ||
    (op.is(Wait) && channels.includes(op.channel)) ||
    (!wait.asynchronous && ![...buffersWrittenBy(op)].every(isUnread));
  let next = moving[moving.length - 1].next;
  while (next && !mustPrecede(next)) next = next.next;
  const builder = new Builder(wait.region, next);
  for (const op of moving) builder.insert(op);
}

const isCarriedOn = (future: Value): boolean => [...future.users].some((user) => !user.is(Await));

export const startProducts: ProgramPass = {
  name: "start-products",
  run(program, { target }) {
    for (const dot of program.findAll(Dot)) {
      const mma = mmaNamed(dot.instruction, target);
      if (mma.issue.kind === "asynchronous") split(dot, mma);
    }
    for (const wait of program.findAll(AwaitProducts)) {
      const team = wait.enclosing(Role) ?? kernelOf(wait);
      // The unit cannot count a product that it does not run.
      if (team.findAll(Dot).some(startsOnly)) wait.update({ pending: 0 });
      if (team.findAll(StartDot).length === 0) wait.erase();
    }
    applyPatterns(program, [chainProducts, carryFuture]);
    for (const wait of program.findAll(Await).reverse()) {
      if (wait.asynchronous && wait.result.users.size === 0 && isCarriedOn(wait.future)) wait.erase();
      else sink(wait);
    }
  },
};
