/**
 * Channels, as threads commit and release them. Between roles the producers arrive at a slot's `full` barrier, where bulk copies count
 * their bytes too, and the consumers of each block that shares the slot arrive at its `empty` one. Within one role, a channel is groups
 * of the threads' own copies.
 */
import { arithmetic, type Builder, buildIf, flow, i32, type Operation, type Value } from "@core/ir";
import { accessesOf, strideOf } from "../../../analysis/shared-memory.ts";
import { Role } from "../../../ir/block/roles.ts";
import { layoutOf, sharedType } from "../../../ir/block/types.ts";
import {
  Acquire,
  Advance,
  Commit,
  CopyAsync,
  channelOf,
  Deposit,
  GatherAsync,
  IssueDot,
  Release,
  Ring,
  Slot,
  StartDot,
  type Turn,
  Wait,
} from "../../../ir/schedule/ops.ts";
import * as thread from "../../../ir/thread/ops.ts";
import { binaryPart, range } from "../../../layout/extent.ts";
import type { Target } from "../../../target/target.ts";
import { bulkEngine, copyInBulk, inOneLane, rankOf } from "./bulk-rules.ts";
import { barrierFor, decode, waitAt } from "./channel-barriers.ts";
import { type Context, type Rule, rule } from "./context.ts";
import { copyByThreads, copyPlainly } from "./memory-rules.ts";
import { placeOf } from "./places.ts";
import { sharedAccessor } from "./shared-memory.ts";

const hasBarriers = ({ channel }: Turn): boolean => channelOf(channel).transport === "barriers";

const multiplies = (op: Operation): boolean => op.is(StartDot) || op.is(IssueDot);

/** The rings that the threads touch themselves on their way to that barrier, and not only the engine or a tensor core. */
function touchedByThreads(channel: Value, which: "full" | "empty"): Value[] {
  const users = [...channel.users];
  const rings = users.filter((op) => op.is(Ring)).map(({ result }) => result);
  if (which === "full") return users.some((op) => op.is(Commit) && op.written) ? rings : [];
  const isThreads = (op: Operation): boolean => !op.is(CopyAsync) && !op.is(GatherAsync) && !multiplies(op);
  return rings.filter((ring) => accessesOf(ring).some(isThreads));
}

/** Below this, a warp's arrivals one by one take longer than its share of the slot does. */
const bytesWorthEveryArrival = 4096;

/**
 * One lane may speak for its warp, after a warp sync if the others touched the slot. Vendors' race checkers cannot follow
 * that order, so each lane arrives for itself wherever that costs little.
 */
function everyLaneArrives(channel: Value, which: "full" | "empty"): boolean {
  const bytes = touchedByThreads(channel, which).reduce((total, ring) => total + sharedType(ring).bytes, 0);
  return bytes >= bytesWorthEveryArrival;
}

function gatherLanes(builder: Builder, { channel }: Turn, which: "full" | "empty"): void {
  if (touchedByThreads(channel, which).length > 0 && !everyLaneArrives(channel, which))
    builder.create(thread.SyncWarp, {});
}

/** Whether the threads themselves load from a ring that another block's copies fill. */
const loadsFromMulticast = (channel: Value): boolean =>
  touchedByThreads(channel, "empty")
    .flatMap(accessesOf)
    .some((op) => op.is(CopyAsync) && op.multicast);

/**
 * The engine's next copy could overtake the threads' loads from a slot, unless a fence stands between them. That costs least in
 * the producer, but covers only its own block's memory.
 */
function fenceReads(builder: Builder, { target }: Context, { channel }: Turn, side: "producer" | "consumer"): void {
  const loaded = touchedByThreads(channel, "empty");
  const chosen = loadsFromMulticast(channel) ? "consumer" : "producer";
  const acquires = [...channel.users].filter((op) => op.is(Acquire));
  const isRefilled = acquires.length > 1 || acquires.some((op) => op.enclosing(flow.For));
  if (side === chosen && isRefilled && loaded.length > 0) bulkEngine(target).fence(builder);
}

/** How many arrivals a phase of that barrier gets from the threads of one block, which commit or release. */
export function threadArrivals(channel: Value, which: "full" | "empty", { waveSize }: Target): number {
  const arrival = [...channel.users].find((op) => (which === "full" ? op.is(Commit) : op.is(Release)));
  return (arrival?.enclosing(Role)?.warps ?? 1) * (everyLaneArrives(channel, which) ? waveSize : 1);
}

/** The rank of one of the blocks that fill this one's slots. Any other gets no release, since it may be a lap behind. */
function fillerAt(builder: Builder, context: Context, fillers: readonly number[], which: Value): Value {
  if (fillers.length === context.launch.cluster) return which;
  const { equal, number, select, xor } = arithmetic(builder);
  const bits = fillers.reduce((other, own, at) => select(equal(which, at), own, other), number(0, i32));
  return xor(rankOf(builder, context), bits);
}

export const channelRules: readonly Rule[] = [
  rule(Slot, ({ ring, position }, builder, context) => {
    const { add, mul } = arithmetic(builder);
    const { channel, offset = 0 } = ring.definedBy(Ring) as ReturnType<typeof Ring.create>;
    return add(mul(decode(builder, context, { channel, position }).slot, strideOf(ring, context.target)), offset);
  }),

  rule(Advance, ({ channel, position }, builder, context) => {
    const { add, and, equal, select } = arithmetic(builder);
    const period = 2 * channelOf(channel).depth;
    const next = add(context.get(position), 1);
    return binaryPart(period) === period ? and(next, period - 1) : select(equal(next, period), 0, next);
  }),

  rule(Acquire, (turn, builder, context) => {
    if (!hasBarriers(turn)) return;
    waitAt(builder, context, turn, "empty");
    fenceReads(builder, context, turn, "producer");
  }),

  rule(CopyAsync, (copy, builder, context) => {
    const [source, target] = [placeOf(context, copy.source), placeOf(context, copy.target)];
    const { threadCopies } = context.target;
    if (copy.engine === "bulk")
      inOneLane(builder, context, "first", (inner) =>
        copyInBulk(inner, context, copy, barrierFor(inner, context, copy, "full"), copy.multicast),
      );
    else if (copy.engine === "threads" && threadCopies) copyByThreads(builder, context, source, target, threadCopies);
    else copyPlainly(builder, context, source, target, copy.fill);
  }),

  rule(Deposit, ({ value, target }, builder, context) =>
    sharedAccessor(builder, context, placeOf(context, target), layoutOf(value)).store(context.get(value)),
  ),

  rule(Commit, (commit, builder, context) => {
    if (!hasBarriers(commit)) {
      context.target.threadCopies?.commit(builder);
      return;
    }
    const { barriers, fence } = bulkEngine(context.target);
    const { all, equal } = arithmetic(builder);
    const full = barrierFor(builder, context, commit, "full");
    const inFirstWarp = context.warps > 1 ? equal(context.warp, 0) : undefined;
    const arrive = (inner: Builder, isFirst: Value): void => {
      const expecting = (bytes: number) => (side: Builder) => barriers.arrive(side, full, bytes);
      if (commit.expected > 0) buildIf(inner, isFirst, expecting(commit.expected), expecting(0));
      else expecting(0)(inner);
    };
    if (commit.written) fence(builder);
    if (commit.issued) {
      barriers.expectCopies(builder, full);
      // The phase must not end before each lane has said so.
      builder.create(thread.SyncWarp, {});
    } else gatherLanes(builder, commit, "full");
    if (everyLaneArrives(commit.channel, "full")) arrive(builder, all([inFirstWarp, equal(context.lane, 0)]));
    else inOneLane(builder, context, "each", (inner) => arrive(inner, arithmetic(inner).all([inFirstWarp])));
  }),

  rule(Wait, (turn, builder, context) => {
    // The groups of the next depth − 2 iterations were committed after this one's.
    if (!hasBarriers(turn))
      return void context.target.threadCopies?.wait(builder, Math.max(0, channelOf(turn.channel).depth - 2));
    waitAt(builder, context, turn, "full");
    // The producer's copies end after it has gone on, so the fence between them and a tensor core is the reader's.
    const users = [...turn.channel.users];
    const isMultiplied = users.some((ring) => ring.is(Ring) && accessesOf(ring.result).some(multiplies));
    if (isMultiplied && users.some((op) => op.is(Commit) && op.issued)) bulkEngine(context.target).fence(builder);
  }),

  rule(Release, (turn, builder, context) => {
    const { barriers } = bulkEngine(context.target);
    const { fillers } = channelOf(turn.channel);
    const [empty, blocks] = [barrierFor(builder, context, turn, "empty"), fillers.length];
    const { less, number } = arithmetic(builder);
    fenceReads(builder, context, turn, "consumer");
    gatherLanes(builder, turn, "empty");
    const arriveAt = (inner: Builder, which: Value): void =>
      barriers.arriveAt(inner, empty, fillerAt(inner, context, fillers, which), !loadsFromMulticast(turn.channel));
    if (!everyLaneArrives(turn.channel, "empty")) {
      if (blocks === 1) inOneLane(builder, context, "each", (inner) => barriers.arrive(inner, empty, 0));
      else buildIf(builder, less(context.lane, blocks), (inner) => arriveAt(inner, context.lane));
    } else if (blocks === 1) {
      barriers.arrive(builder, empty, 0);
    } else {
      for (const which of range(blocks)) arriveAt(builder, number(which, i32));
    }
  }),
];
