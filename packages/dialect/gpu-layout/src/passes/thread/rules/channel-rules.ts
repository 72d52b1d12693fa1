/**
 * Channels. Between roles each slot has two phase barriers: `full`, at which the producers arrive and bulk copies
 * count their bytes, and `empty`, at which the consumers of each block that shares the slot arrive. Within one role,
 * a channel is groups of the threads' own copies.
 */
import { arith, arithmetic, type Builder, buildIf, flow, i32, type Operation, type Value } from "@core/ir";
import { accessesOf, strideOf } from "../../../analysis/shared-memory.ts";
import { Role } from "../../../ir/block/roles.ts";
import { layoutOf, sharedType } from "../../../ir/block/types.ts";
import {
  Acquire,
  Advance,
  type ChannelOp,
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
  SumsRing,
  Wait,
} from "../../../ir/schedule/ops.ts";
import * as thread from "../../../ir/thread/ops.ts";
import { binaryPart, log2, range } from "../../../layout/extent.ts";
import type { Target } from "../../../target/target.ts";
import { bulkEngine, copyInBulk, inOneLane, rankOf } from "./bulk-rules.ts";
import { type Context, type Rule, rule } from "./context.ts";
import { copyByThreads, copyPlainly } from "./memory-rules.ts";
import { placeOf } from "./places.ts";
import { sharedAccessor } from "./shared-memory.ts";

interface PingPong {
  readonly channel: Value;
  readonly position: Value;
}

/** A position counts to twice the depth: the slot, and the parity of the lap. */
export function decode(builder: Builder, context: Context, turn: PingPong): { slot: Value; lap: Value } {
  const { and, cast, lessEqual, select, shiftRight, sub } = arithmetic(builder);
  const { depth } = channelOf(turn.channel);
  const position = context.get(turn.position);
  if (binaryPart(depth) === depth)
    return { slot: and(position, depth - 1).named("slot"), lap: shiftRight(position, log2(depth)) };
  const isSecondLap = lessEqual(depth, position);
  return { slot: select(isSecondLap, sub(position, depth), position).named("slot"), lap: cast(isSecondLap, i32) };
}

function barrierOf(
  builder: Builder,
  target: Target,
  { depth, offset = 0 }: ChannelOp,
  which: "full" | "empty",
  slot: Value,
): Value {
  const { add, mul } = arithmetic(builder);
  const { bytes } = bulkEngine(target).barriers;
  return add(mul(slot, bytes), offset + (which === "empty" ? depth * bytes : 0)).named(which);
}

export const barrierFor = (builder: Builder, context: Context, turn: PingPong, which: "full" | "empty"): Value =>
  barrierOf(builder, context.target, channelOf(turn.channel), which, decode(builder, context, turn).slot);

function waitAt(builder: Builder, context: Context, turn: PingPong, which: "full" | "empty", parity: Value): void {
  const { fillers, releasedBy } = channelOf(turn.channel);
  const isShared = fillers.length > 1 || releasedBy === "pair";
  bulkEngine(context.target).barriers.wait(builder, barrierFor(builder, context, turn, which), parity, isShared);
}

const hasBarriers = ({ channel }: PingPong): boolean => channelOf(channel).transport === "barriers";

const multiplies = (op: Operation): boolean => op.is(StartDot) || op.is(IssueDot);
const holdsSums = ({ users }: Value): boolean => [...users].some((op) => op.is(SumsRing));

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
  // Each has fenced its own moves of tensor memory.
  if (holdsSums(channel)) return which === "full";
  const bytes = touchedByThreads(channel, which).reduce((total, ring) => total + sharedType(ring).bytes, 0);
  return bytes >= bytesWorthEveryArrival;
}

function gatherLanes(builder: Builder, { channel }: PingPong, which: "full" | "empty"): void {
  if (touchedByThreads(channel, which).length > 0 && !everyLaneArrives(channel, which))
    builder.create(thread.SyncWarp, {});
}

/**
 * The engine's next copy could overtake the threads' loads from a slot, unless a fence stands between them. That costs least in
 * the producer, but covers only its own block's memory.
 */
function fenceReads(builder: Builder, { target }: Context, { channel }: PingPong, side: "producer" | "consumer"): void {
  const loaded = touchedByThreads(channel, "empty");
  const chosen = loaded.flatMap(accessesOf).some((op) => op.is(CopyAsync) && op.multicast) ? "consumer" : "producer";
  const acquires = [...channel.users].filter((op) => op.is(Acquire));
  const isRefilled = acquires.length > 1 || acquires.some((op) => op.enclosing(flow.For));
  if (side === chosen && isRefilled && loaded.length > 0) bulkEngine(target).fence(builder);
}

/** For one thread to run before any role starts. */
export function initialiseBarriers(builder: Builder, whole: Context, channel: ChannelOp): void {
  const [{ target }, { result, depth, fillers, releasedBy }] = [whole, channel];
  function arrivals(which: "full" | "empty"): number {
    const arrival = [...result.users].find((op) => (which === "full" ? op.is(Commit) : op.is(Release)));
    return (arrival?.enclosing(Role)?.warps ?? 1) * (everyLaneArrives(result, which) ? target.waveSize : 1);
  }
  const initialiser = (fromPeer: number) => (inner: Builder) => {
    const counts = { full: arrivals("full") + fromPeer, empty: arrivals("empty") * fillers.length };
    for (const slot of range(depth).map((at) => arithmetic(inner).number(at, i32)))
      for (const which of ["full", "empty"] as const)
        bulkEngine(target).barriers.initialise(inner, barrierOf(inner, target, channel, which, slot), counts[which]);
  };
  if (releasedBy !== "pair") initialiser(0)(builder);
  else
    buildIf(builder, leadsPair(builder, whole), initialiser(holdsSums(result) ? arrivals("full") : 1), initialiser(0));
}

export const leadsPair = (builder: Builder, context: Context): Value =>
  arithmetic(builder).equal(rankOf(builder, context), 0);

function arriveAtLeader(builder: Builder, context: Context, turn: PingPong): void {
  const [full, first] = [barrierFor(builder, context, turn, "full"), arithmetic(builder).number(0, i32)];
  bulkEngine(context.target).barriers.arriveAt(builder, full, first);
}

/** The blocks that must learn that a slot is free, as a bit for each rank. Undefined for this one alone. */
function ranksToTell(builder: Builder, context: Context, { fillers, releasedBy }: ChannelOp): Value | undefined {
  const { add, number, xor } = arithmetic(builder);
  if (releasedBy === "pair") return number(0b11, i32);
  if (fillers.length === 1) return undefined;
  const bitOf = (right: Value): Value => builder.value(arith.ShiftLeft, { left: number(1, i32), right });
  return fillers.map((bits) => bitOf(xor(rankOf(builder, context), bits))).reduce((all, bit) => add(all, bit));
}

/** Runs in the thread that issues the products: one of the issuer's, and of a pair's first block. */
export function inIssuingThread(
  builder: Builder,
  context: Context,
  paired: boolean,
  body: (inner: Builder) => void,
): void {
  if (paired) buildIf(builder, leadsPair(builder, context), (inner) => inIssuingThread(inner, context, false, body));
  else inOneLane(builder, context, "each", body);
}

function releaseAfterProducts(builder: Builder, context: Context, turn: PingPong): void {
  const channel = channelOf(turn.channel);
  const paired = channel.releasedBy === "pair";
  inIssuingThread(builder, context, paired, (inner) => {
    const [empty, ranks] = [barrierFor(inner, context, turn, "empty"), ranksToTell(inner, context, channel)];
    context.target.tensorMemory?.commit(inner, empty, ranks, paired || undefined);
  });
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

  // A fresh barrier counts as having ended a phase of parity 1, so the first lap does not wait.
  rule(Acquire, (turn, builder, context) => {
    if (!hasBarriers(turn)) return;
    waitAt(builder, context, turn, "empty", arithmetic(builder).xor(decode(builder, context, turn).lap, 1));
    fenceReads(builder, context, turn, "producer");
    if (holdsSums(turn.channel)) context.target.tensorMemory?.fence(builder, "after");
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
    if (holdsSums(commit.channel)) context.target.tensorMemory?.fence(builder, "before");
    if (holdsSums(commit.channel) && channelOf(commit.channel).releasedBy === "pair")
      return arriveAtLeader(builder, context, commit);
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
    const wait = (inner: Builder): void => waitAt(inner, context, turn, "full", decode(inner, context, turn).lap);
    const paired = channelOf(turn.channel).releasedBy === "pair";
    // Both epilogues arrive in the first block.
    if (paired && holdsSums(turn.channel)) return void buildIf(builder, leadsPair(builder, context), wait);
    wait(builder);
    // The producer's copies end after it has gone on, so the fence between them and a tensor core is the reader's.
    const users = [...turn.channel.users];
    const isMultiplied = users.some((ring) => ring.is(Ring) && accessesOf(ring.result).some(multiplies));
    if (isMultiplied && users.some((op) => op.is(Commit) && op.issued)) bulkEngine(context.target).fence(builder);
    // The second block's issuer only tells the first that its factors have come.
    if (paired)
      buildIf(builder, arithmetic(builder).equal(rankOf(builder, context), 1), (inner) =>
        inOneLane(inner, context, "each", (lane) => arriveAtLeader(lane, context, turn)),
      );
  }),

  rule(Release, (turn, builder, context) => {
    if (channelOf(turn.channel).releasedBy) return releaseAfterProducts(builder, context, turn);
    const { barriers } = bulkEngine(context.target);
    const { fillers } = channelOf(turn.channel);
    const [empty, blocks] = [barrierFor(builder, context, turn, "empty"), fillers.length];
    const { less, number } = arithmetic(builder);
    fenceReads(builder, context, turn, "consumer");
    gatherLanes(builder, turn, "empty");
    const arriveAt = (inner: Builder, which: Value): void =>
      barriers.arriveAt(inner, empty, fillerAt(inner, context, fillers, which));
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
