/** Keeps the tensor cores busy across a loop's iterations. Each planner only picks a stage and an order for the ops. */

import { arith, Builder, carriedBy, effectsOf, flow, isPure, type Operation, type Value } from "@core/ir";
import { buffersWrittenBy } from "../../analysis/dependence.ts";
import { Role } from "../../ir/block/roles.ts";
import { ConvertLayout } from "../../ir/block/tiles.ts";
import { isTile, registersOf } from "../../ir/block/types.ts";
import { note } from "../../ir/kernels.ts";
import { overlapsArithmetic } from "../../ir/schedule/annotations.ts";
import {
  Await,
  type AwaitOp,
  Commit,
  channelOf,
  Ready,
  Release,
  ReleaseAfterProducts,
  StartDot,
  Wait,
} from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { type Rotation, rotateLoop } from "./rotate-loop.ts";
import { releasesBy, startAhead } from "./start-ahead.ts";
import { releasesAfter } from "./start-products.ts";

const bodyOf = (loop: flow.ForOp): Operation[] => loop.body.operations.slice(0, -1);

const releasedBy = (op: Operation): Value[] => (op.is(Release) || op.is(ReleaseAfterProducts) ? [op.channel] : []);

/** The wait with which an iteration ends, and the releases that follow it, if they can be put off to the next. */
function closingWait(loop: flow.ForOp): [AwaitOp, ...Operation[]] | undefined {
  const wait = bodyOf(loop).findLast((op) => op.is(Await));
  if (!wait || wait.windows.some((window) => window.isDefinedInside(loop)) || buffersWrittenBy(loop).size > 0)
    return undefined;
  const closing: [AwaitOp, ...Operation[]] = [wait, ...releasesAfter(wait)];
  return closing[closing.length - 1].next === loop.body.terminator ? closing : undefined;
}

/** The next iteration's copies must not need a slot that is released late, since the producer issues them in order. */
function hasSlotsFor(loop: flow.ForOp, late: ReadonlySet<Operation>): boolean {
  const waits = bodyOf(loop).filter((op) => op.is(Wait));
  return waits.every((wait) => {
    const { depth, transport } = channelOf(wait.channel);
    const isHeld = [...late].some((op) => releasedBy(op).includes(wait.channel));
    return transport === "barriers" && (depth > 1 || !isHeld);
  });
}

/** ptxas guards the registers that a product reads only as far as the end of the iteration that started it. */
function leavesRegistersInFlight(late: ReadonlySet<Operation>): boolean {
  return [...late].some((op) => {
    const start = op.is(Await) ? op.future.definedBy(StartDot) : undefined;
    return start !== undefined && !late.has(start) && (isTile(start.a) || start.positions !== undefined);
  });
}

/** start(i); await(i − 1); release(i − 1): one product is always queued behind the one that runs. */
function keepOneInFlight(loop: flow.ForOp): Rotation | undefined {
  const closing = closingWait(loop);
  if (!closing?.[0].future.definedBy(StartDot) || closing[0].result.users.size > 0) return undefined;
  return { order: bodyOf(loop), late: new Set(closing) };
}

/**
 * With arithmetic between a first product and a last, such as attention's softmax, the last is put off until the next
 * iteration's first has started. It then runs beside that iteration's arithmetic.
 */
function overlapArithmetic(loop: flow.ForOp, registers: number): Rotation | undefined {
  const body = bodyOf(loop);
  const closing = closingWait(loop);
  const [first, last] = [body.find((op) => op.is(StartDot)), closing?.[0].future.definedBy(StartDot)];
  if (!closing || !first || !last || first === last || !isTile(last.a)) return undefined;

  // All that depends on the last product goes with it, around the loop too, and so do the waits for its slots.
  const late = new Set<Operation>([last, ...releasesBy(last), ...closing]);
  const released = [...late].flatMap(releasedBy);
  const isReadEarly = (wait: Operation): boolean => wait.precedes(first);
  for (const op of body) if (op.is(Wait) && released.includes(op.channel) && !isReadEarly(op)) late.add(op);
  const ready = last.accumulator.definedBy(Ready);
  if (ready?.region === loop.body) late.add(ready);
  for (const op of late) {
    const onward = carriedBy(loop).flatMap(({ yielded, argument }) => (yielded.producer === op ? [argument] : []));
    for (const user of [...op.results, ...onward].flatMap(({ users }) => [...users])) {
      if (user !== loop.body.terminator) late.add(user.ancestorIn(loop.body) as Operation);
    }
  }
  const early = body.filter((op) => !late.has(op));
  const readsLateSlot = early.some(
    (op) =>
      [...late].some((wait) => wait.is(Wait) && wait.precedes(op)) &&
      (op.regions.length > 0 || op.definition.effects?.(op).some(({ buffer }) => buffer)),
  );
  // Only the last product's slots are held for the late stage.
  const readsReleasedSlot = [...late].some(
    (op) => op !== last && !closing.includes(op) && effectsOf(op).some(({ buffer }) => buffer),
  );
  // The late stage's carried values lag an iteration, so none may be handed on as another.
  const handsOnLateValue = carriedBy(loop).some(
    ({ yielded, argument }) =>
      yielded.producer && late.has(yielded.producer) && argument.users.has(loop.body.terminator),
  );
  if (late.has(first) || readsLateSlot || readsReleasedSlot || handsOnLateValue) return undefined;

  const held = [first.accumulator.definedBy(Ready)?.tile, closing[0].result, last.a].map((tile) =>
    tile ? registersOf(tile) : 0,
  );
  if (held[0] + held[1] + held[2] + workingRegisters > registers) return undefined;

  // The next left operand is packed only after the wait, when the registers of the one before it are free.
  const packing: Operation[] = [];
  for (
    let op = last.a.producer;
    op?.region === loop.body && (op.is(arith.Cast) || op.is(ConvertLayout)) && op.result.hasOneUse;
    op = op.source.producer
  )
    packing.unshift(op);
  const opening = early.slice(0, early.indexOf(releasesBy(first).at(-1) ?? first) + 1);
  const middle = early.filter((op) => !opening.includes(op) && !packing.includes(op));
  const starting = body.filter((op) => late.has(op) && !closing.includes(op));
  return { order: [...opening, ...starting, ...middle, ...closing, ...packing], late };
}

/**
 * wait(i); await(i − 1); add(i − 1); start(i). Where arithmetic takes the last product's result, a warp has nothing queued
 * meanwhile, so it at least waits for the next slots while that product still runs.
 */
function waitAhead(loop: flow.ForOp): Rotation | undefined {
  const body = bodyOf(loop);
  const [first, wait] = [body.findIndex((op) => op.is(Ready)), body.findLast((op) => op.is(Await))];
  if (first < 0 || !wait?.result.users.size || wait.windows.length > 0 || buffersWrittenBy(loop).size > 0)
    return undefined;
  const closing = [wait, ...releasesAfter(wait)];
  const after = body.slice(body.indexOf(wait) + closing.length);
  const late = new Set([...closing, ...after.filter((op) => op.definition.elementwise && isTile(op.result))]);
  const lateValues = [...late].flatMap(({ results }) => results);
  const onward = carriedBy(loop).flatMap(({ yielded, argument }) => (lateValues.includes(yielded) ? [argument] : []));
  const staysLate = (value: Value): boolean =>
    [...value.users].every((user) => late.has(user) || (user === loop.body.terminator && !onward.includes(value)));
  if (!after.every(isPure) || ![...lateValues, ...onward].every(staysLate)) return undefined;
  return { order: [...body.slice(0, first), ...late, ...body.slice(first).filter((op) => !late.has(op))], late };
}

/** A loop that waits an iteration early holds two slots, and needs as many again for the copies in flight. */
const depthToWaitEarly = 4;

/**
 * start(i − 1); wait(i); load(i); await(i − 1). A sparse product reads its positions from registers, and so cannot stay in flight.
 * The next one's are loaded beside it. Their last arithmetic fills those registers, and is left until they are free.
 */
function loadPositionsAhead(loop: flow.ForOp): Rotation | undefined {
  const [body, closing] = [bodyOf(loop), closingWait(loop)];
  const start = closing?.[0].future.definedBy(StartDot);
  if (!closing || !start?.positions?.hasOneUse || isTile(start.a) || closing[0].result.users.size > 0) return undefined;
  const filling = start.positions.producer;
  if (filling?.region !== loop.body || !filling.definition.elementwise) return undefined;
  const late = new Set([filling, start, ...closing]);
  const early = body.filter((op) => !late.has(op));
  const isShallow = (op: Operation): boolean => op.is(Wait) && channelOf(op.channel).depth < depthToWaitEarly;
  if (early.some((op) => op.is(StartDot) || op.is(Await) || op.is(Ready) || isShallow(op))) return undefined;
  return { order: [filling, start, ...early, ...closing], late };
}

/** What a thread needs besides its large tiles: addresses, counters and row statistics. */
const workingRegisters = 32;

/** Where the warps copy for themselves, they issue a later iteration's copies while this one's first product runs. */
function copyBesideProduct(loop: flow.ForOp): void {
  const body = bodyOf(loop);
  const [commit, start] = [body.find((op) => op.is(Commit)), body.find((op) => op.is(StartDot))];
  const copies = commit?.previous;
  if (!commit || !start || !copies?.is(flow.If) || channelOf(commit.channel).depth === 1) return;
  const after = Builder.after(start);
  for (const op of [copies, commit]) after.insert(op);
}

function overlap(loop: flow.ForOp, target: Target): void {
  copyBesideProduct(loop);
  const registers = loop.enclosing(Role)?.registers ?? target.limits.registersPerThread;
  const safe = (plan: Rotation | undefined): Rotation | undefined =>
    plan && !leavesRegistersInFlight(plan.late) ? plan : undefined;
  const inFlight = safe(keepOneInFlight(loop));
  const beside = inFlight ? undefined : overlapArithmetic(loop, registers);
  const rotation = inFlight ?? beside ?? safe(waitAhead(loop)) ?? loadPositionsAhead(loop);
  if (!rotation || !hasSlotsFor(loop, rotation.late)) return;
  if (beside) note(loop, "this loop's last product overlaps the next iteration's arithmetic");
  const isHeld = [...rotation.late].some((op) => op.is(Release));
  const steady = rotateLoop(loop, rotation);
  // The producer might come to a slot that is released late before the one that the next iteration's product waits for.
  const ahead = beside && target.tensorMemory && !isHeld ? startAhead(steady) : undefined;
  if (ahead) note(steady, "its first product is started an iteration early, and overlaps the arithmetic too");
  overlapsArithmetic.set(ahead ? rotateLoop(steady, ahead) : steady, beside && true);
}

export const overlapProducts: ProgramPass = {
  name: "overlap-products",
  run(program, { target }) {
    // Rotation peels off a first iteration and a last, which the bounds of a guarded loop do not promise.
    for (const loop of program.findAll(flow.For))
      if (!loop.guarded && loop.findAll(flow.For).length === 0) overlap(loop, target);
  },
};
