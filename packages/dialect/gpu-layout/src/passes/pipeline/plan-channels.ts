/**
 * Finds the copies that can run ahead of their readers, and puts a channel around each. The result is still one
 * sequential program, right at any depth: the ops that fill a slot are only annotated as the producer's, and a later pass
 * moves them, to warps of their own or to an earlier iteration.
 */

import {
  arith,
  arithmetic,
  Builder,
  counterOf,
  flow,
  type IntegerFacts,
  i32,
  type Operation,
  type OpOf,
  Refusal,
  type Value,
} from "@core/ir";
import { boxesOfCopy } from "../../analysis/bulk-boxes.ts";
import { isZeroFill, whyNotByEngine, whyNotByThreads } from "../../analysis/copy-engines.ts";
import {
  backwardSlice,
  buffersWrittenBy,
  inputsOfAccess,
  isHeldByAll,
  isRepeatable,
} from "../../analysis/dependence.ts";
import { movesWords } from "../../analysis/register-stage.ts";
import { Copy, type CopyOp, Gather, isGlobal, Load, Store, Window, windowOf } from "../../ir/block/memory.ts";
import { pipelineAround, requestedStages, type Stages } from "../../ir/block/pipelining.ts";
import { describeTensor, factsOf, type GridOp, Program } from "../../ir/block/program.ts";
import { Role } from "../../ir/block/roles.ts";
import { Broadcast, ConvertLayout, Dot, Iota, Permute, Reshape } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, sharedType, tileType } from "../../ir/block/types.ts";
import { canUnfold, Unfold, type UnfoldOp } from "../../ir/block/unfold.ts";
import { isWhole } from "../../ir/block/windows.ts";
import { gridsOf, kernelOf, note } from "../../ir/kernels.ts";
import { produces } from "../../ir/schedule/annotations.ts";
import * as schedule from "../../ir/schedule/ops.ts";
import { onFewerWarps } from "../../layout/reshaping.ts";
import { ranksWithin } from "../../layout/split.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { copiesAsynchronously, type Target } from "../../target/target.ts";

/** No larger cluster has been tried with multicast. */
const mostSharingSlots = 4;

export const isProducers = (op: Operation): boolean => produces.of(op) === true;
export const hasRoles = (kernel: Operation): boolean =>
  kernel.findAll(schedule.Channel).some(({ transport }) => transport === "barriers");

/** A `block.copy`, or the store of a gather that the threads could issue ahead. */
interface Transfer {
  readonly copy: CopyOp | OpOf<typeof Store>;
  /** The window that is copied, or the gather's result. */
  readonly source: Value;
  readonly target: Value;
}

/** A transfer that can run ahead, with the first and the last op of its region that read what it brings. */
interface Feed extends Transfer {
  readonly buffer: Value;
  readonly first: Operation;
  readonly last: Operation;
  readonly engine: schedule.CopyAsyncOp["engine"];
  readonly multicast: number;
}

/** Feeds that take their turns together. */
interface Group {
  readonly feeds: readonly Feed[];
  readonly stages: Stages;
  readonly loop: Operation | undefined;
}

/** The gather from a tensor that a pipelined loop stores to shared memory, if the op does that. */
function gatherStoredBy(op: Operation): OpOf<typeof Gather> | undefined {
  if (!op.is(Store) || !pipelineAround(op) || op.across || isGlobal(op.window)) return undefined;
  const gather = op.value.definedBy(Gather);
  return gather?.flat && gather.region === op.region && op.value.hasOneUse ? gather : undefined;
}

function whyNoTransfer({ runs, fill, result }: OpOf<typeof Gather>, { threadCopies }: Target): string | undefined {
  if (!isZeroFill(fill)) return "its fill is not zero";
  const run = runs && !runs.repeats ? Math.min(runs.run, layoutOf(result).run(runs.axis)) : 0;
  const bytes = (run * tileType(result).element.bits) / 8;
  const isWide = threadCopies ? threadCopies.bytes.includes(bytes) : movesWords(bytes);
  return isWide ? undefined : "it is not known to read runs of 4 aligned bytes";
}

/** The ops whose results each thread makes from what it holds itself, however many warps there are. */
const keepToTheirWarps: readonly unknown[] = [arith.Splat, Iota, Broadcast, Permute, Reshape, Load, Gather];

/** How many products and loops come before the op in its region. Between two of those, a warp has little to do while it waits. */
const phaseOf = (op: Operation): number =>
  op.region.operations.filter((other) => other.precedes(op) && (other.is(Dot) || other.regions.length > 0)).length;

/** Whether one op is the first to read both, or both serve only the next product, as its factors and their scales do. */
function areNeededTogether(a: Feed, b: Feed): boolean {
  const readers = [a.first, a.last, b.first, b.last];
  return a.first === b.first || (readers.some((op) => op.is(Dot)) && new Set(readers.map(phaseOf)).size === 1);
}

function startCopy(
  { copy, source, target, engine, multicast }: Feed,
  turn: { channel: Value; position: Value },
): Operation {
  if (copy.is(Copy))
    return schedule.CopyAsync.create(
      { source, target, fill: copy.fill, engine, multicast, ...turn },
      undefined,
      copy.location,
    );
  const { base, mask, indices, flat, runs } = source.producer as OpOf<typeof Gather>;
  return schedule.GatherAsync.create({ base, mask, indices, flat, runs, target, ...turn }, undefined, copy.location);
}

class Planner {
  readonly #grid: GridOp;
  readonly #target: Target;
  readonly #facts: IntegerFacts;
  readonly #written: ReadonlySet<Value | undefined>;
  readonly #transfers: readonly Transfer[];
  /** Whether the producer will be warps of its own. */
  readonly #specialised: boolean;

  constructor(grid: GridOp, target: Target, facts: IntegerFacts) {
    this.#grid = grid;
    this.#target = target;
    this.#facts = facts;
    this.#written = buffersWrittenBy(grid);
    this.#transfers = grid.nested.flatMap((op) => this.#transferOf(op) ?? []);
    this.#specialised = this.#specialises();
  }

  #transferOf(copy: Operation): Transfer | undefined {
    if (copy.is(Copy)) return copy.barrier ? undefined : { copy, source: copy.source, target: copy.target };
    const gather = gatherStoredBy(copy);
    if (!gather || !copy.is(Store)) return undefined;
    const transfer = { copy, source: gather.result, target: copy.window };
    const obstacle =
      whyNoTransfer(gather, this.#target) ??
      (!this.#isForeseen(transfer) && "its indices do not follow from the loop's counter");
    if (obstacle) note(copy, `this gather is not pipelined, since ${obstacle}`);
    return obstacle ? undefined : transfer;
  }

  /** Where the author has dealt out the roles, each copies for itself. Gathers alone are best issued by all the warps. */
  #specialises(): boolean {
    const [grid, { bulkCopies, limits }] = [this.#grid, this.#target];
    if (!bulkCopies || grid.findAll(Role).length > 0) return false;
    const gathers = this.#transfers.filter(({ copy }) => !copy.is(Copy));
    const loser = this.#transfers.find(
      ({ copy }) => copy.is(Copy) && pipelineAround(copy) && !whyNotByEngine(copy, bulkCopies, this.#facts),
    );
    const held = gathers.find(
      (gather) => !this.#suitsProducer(gather, Math.min(bulkCopies.handOver.warps, grid.warps)),
    );
    const obstacle =
      (limits.warpsPerBlock - grid.warps < bulkCopies.handOver.warps &&
        "the block has no room for warps that only copy") ||
      (gathers.length > 0 &&
        grid.enclosing(Program)?.options?.gatherInProducer === false &&
        "gatherInProducer is off") ||
      (held && "only the warps that compute can work out the indices of a gather in its grid");
    if (obstacle && loser) note(loser.copy, `this grid's copies do not use TMA, since ${obstacle}`);
    return !obstacle && (gathers.length === 0 || loser !== undefined);
  }

  /** Whether so many other warps could compute all of a gather's offsets for themselves. */
  #suitsProducer({ copy, source }: Transfer, warps: number): boolean {
    return [...inputsOfAccess(copy, source, this.#grid)].every((value) => {
      const op = value.producer;
      if (!isRepeatable(value, this.#written)) return false;
      if (!isTile(value)) return true;
      const isLocal =
        op !== undefined &&
        (op.definition.elementwise ||
          keepToTheirWarps.includes(op.definition) ||
          (op.is(ConvertLayout) && layoutOf(op.source).sharesThreadsWith(layoutOf(value))));
      return isLocal && onFewerWarps(layoutOf(value), warps) !== undefined;
    });
  }

  run(): void {
    const feeds = this.#transfers.flatMap((transfer) => this.#feedOf(transfer) ?? []);
    if (!feeds.some(({ copy }) => pipelineAround(copy))) return;
    const rings: Group[][] = [];
    for (const group of this.#groupsOf(feeds)) {
      const shared = this.#specialised
        ? rings.find((others) => others.every((other) => canShareRing(group, other)))
        : undefined;
      if (shared) shared.push(group);
      else rings.push([group]);
    }
    for (const groups of rings) this.#connect(groups);
  }

  #feedOf(transfer: Transfer): Feed | undefined {
    const { copy, source, target } = transfer;
    const loop = pipelineAround(copy);
    const buffer = windowOf(target).base;
    const accesses = [...buffer.users].flatMap((user) => (user.is(Window) ? [...user.result.users] : [user]));
    const others = accesses.filter((op) => op !== copy);
    const readers = others.map((op) => op.ancestorIn(copy.region));
    const obstacle =
      (!isWhole(windowOf(target)) && "it fills only a part of the buffer") ||
      (others.some((op) => buffersWrittenBy(op).has(buffer)) && "something else writes the buffer too") ||
      (readers.some((reader) => !reader || !copy.precedes(reader)) &&
        "the buffer is read before it, or after its iteration") ||
      (copy.is(Copy) && this.#written.has(windowOf(source).base) && "this kernel also writes its tensor") ||
      (!this.#canRunAhead(transfer) && "where it reads, or whether it runs, is not known ahead");
    if (obstacle && loop)
      note(copy, `the copy into ${buffer.name ?? "this buffer"} is not pipelined, since ${obstacle}`);
    const ordered = copy.region.operations.filter((op) => readers.includes(op));
    if (obstacle || ordered.length === 0) return undefined;
    const engine = copy.is(Copy) ? this.#engineFor(copy) : "threads";
    // Outside a pipelined loop only the bulk engine is worth a channel: all the warps together copy faster than a few.
    if (!loop && engine !== "bulk") return undefined;
    const { bulkCopies } = this.#target;
    const mayShare = this.#target.hasMulticast && (this.#grid.cluster ?? 1) <= mostSharingSlots;
    const multicast =
      mayShare && engine === "bulk" && bulkCopies && copy.is(Copy) && boxesOfCopy(copy, bulkCopies, copy.sharedBy ?? 0)
        ? (copy.sharedBy ?? 0)
        : 0;
    return { ...transfer, buffer, first: ordered[0], last: ordered[ordered.length - 1], engine, multicast };
  }

  #canRunAhead(transfer: Transfer): boolean {
    if (!this.#specialised || !transfer.copy.is(Copy)) return this.#isForeseen(transfer);
    const inputs = inputsOfAccess(transfer.copy, transfer.source, this.#grid);
    return [...inputs].every((value) => isHeldByAll(value) && isRepeatable(value, this.#written));
  }

  /** Whether the same warps can issue it some iterations early, when only the loop's counter is known. */
  #isForeseen({ copy, source }: Transfer): boolean {
    const loop = pipelineAround(copy);
    if (!loop?.is(flow.For) || loop.guarded || copy.parent !== loop) return false;
    const isForeseen = (value: Value): boolean =>
      !value.isDefinedInside(loop) ||
      value === counterOf(loop) ||
      (value.producer?.regions.length === 0 && isRepeatable(value, this.#written));
    return [...backwardSlice([source], loop)].every(isForeseen);
  }

  /** The fastest. In a loop, the report says why it is no faster one. */
  #engineFor(copy: CopyOp): Feed["engine"] {
    const { bulkCopies } = this.#target;
    const notBulk = this.#specialised && bulkCopies ? whyNotByEngine(copy, bulkCopies, this.#facts) : undefined;
    if (this.#specialised && !notBulk) return "bulk";
    const notThreads = whyNotByThreads(copy, this.#target);
    if (pipelineAround(copy) && copiesAsynchronously(this.#target) && (notThreads || notBulk))
      note(
        copy,
        notThreads
          ? `this copy takes plain loads, since ${notThreads}`
          : `each thread issues its part of this copy, and not TMA, since ${notBulk}`,
      );
    return notThreads ? "plain" : "threads";
  }

  /** With roles, neighbours that are needed together share their barriers. Without, all of one loop's copies do. */
  #groupsOf(feeds: readonly Feed[]): Group[] {
    const groups: Feed[][] = [];
    for (const feed of feeds) {
      const group = groups.findLast(([other]) => other.copy.region === feed.copy.region);
      if (group && (!this.#specialised || group.some((other) => areNeededTogether(other, feed)))) group.push(feed);
      else groups.push([feed]);
    }
    return groups.map((members) => {
      const loop = pipelineAround(members[0].copy);
      return { feeds: members, loop, stages: (loop && requestedStages.of(loop)) ?? 1 };
    });
  }

  /** Builds one channel, with a ring for each feed of a group, and gives each group its turn on it. */
  #connect(groups: readonly Group[]): void {
    const [{ feeds: model, stages, loop }] = groups;
    const outside = this.#specialised || !loop ? Builder.atStart(this.#grid.body) : Builder.before(loop);
    outside.location = loop?.location ?? model[0].copy.location;
    const fillers = [...new Set(model.flatMap(({ multicast }) => ranksWithin(multicast)))];
    const transport = this.#specialised ? "barriers" : "groups";
    const channel = outside.create(schedule.Channel, { depth: 1, stages, transport, fillers }).result.named("channel");
    const rings = model.map(({ buffer }) => outside.value(schedule.Ring, { channel }, buffer.type).named(buffer.name));
    const variable = outside.value(flow.Variable, { initial: arithmetic(outside).number(0, i32) }).named("position");

    for (const { feeds } of groups) {
      const { region } = feeds[0].copy;
      // A region gives each of its channels one turn, so the position can be read at its start and moved at its end.
      const top = region === this.#grid.body ? Builder.after(variable.producer as Operation) : Builder.atStart(region);
      const turn = { channel, position: top.value(flow.Read, { variable }) };
      for (const [at, { buffer }] of feeds.entries())
        replaceBuffer(buffer, top.value(schedule.Slot, { ring: rings[at], position: turn.position }), top);

      const inOrder = (ops: readonly Operation[]): Operation[] => region.operations.filter((op) => ops.includes(op));
      const filler = Builder.before(feeds[feeds.length - 1].copy);
      const bulk = feeds.filter(({ engine }) => engine === "bulk");
      const producing = [
        filler.create(schedule.Acquire, turn),
        ...feeds.map((feed) => filler.insert(startCopy(feed, turn))),
        filler.create(schedule.Commit, {
          ...turn,
          expected: bulk.reduce((bytes, { buffer }) => bytes + sharedType(buffer).bytes, 0),
          written: feeds.some(({ engine }) => engine === "plain"),
          issued: (this.#specialised && feeds.some(({ engine }) => engine === "threads")) || undefined,
        }),
      ];
      for (const op of producing) produces.set(op, true);
      Builder.before(inOrder(feeds.map(({ first }) => first))[0]).create(schedule.Wait, turn);
      Builder.after(inOrder(feeds.map(({ last }) => last)).at(-1) as Operation).create(schedule.Release, turn);
      const bottom = Builder.atEnd(region);
      bottom.create(flow.Write, { variable, value: bottom.value(schedule.Advance, turn) });
      for (const { copy, source, buffer, multicast } of feeds) {
        if (multicast) note(copy, `${ranksWithin(multicast).length} blocks share this copy by multicast`);
        copy.erase();
        source.definedBy(Gather)?.erase();
        buffer.producer?.erase();
      }
    }
  }
}

/** Groups in loops that follow one another can take turns on one ring, if they fill it alike. */
function canShareRing(a: Group, b: Group): boolean {
  if (!a.loop || !b.loop || a.loop === b.loop || a.loop.isInside(b.loop) || b.loop.isInside(a.loop)) return false;
  const key = ({ feeds, stages }: Group): string =>
    JSON.stringify([
      stages,
      feeds.map(({ buffer, engine, multicast }) => [sharedType(buffer).text, engine, multicast]),
    ]);
  return key(a) === key(b);
}

/** Puts a slot in a buffer's place. Windows that were made before the slot's region are made again inside it. */
function replaceBuffer(buffer: Value, slot: Value, after: Builder): void {
  const { owner } = slot.region;
  for (const user of [...buffer.users]) if (!user.isInside(owner)) after.insert(user);
  buffer.replaceUsesWith(slot.named(buffer.name));
}

/** What the engine cannot take is done before its team arrives, and so needs nothing more of the barrier. */
function settleStatedCopy(copy: CopyOp, target: Target, facts: IntegerFacts): void {
  const { base } = windowOf(copy.source);
  const obstacle =
    (buffersWrittenBy(kernelOf(copy)).has(base) && `the kernel also writes ${base.name}`) ||
    (target.bulkCopies ? whyNotByEngine(copy, target.bulkCopies, facts) : `${target.name} has no copy engine`);
  if (!obstacle) return;
  note(copy, `this copy takes plain loads, since ${obstacle}`);
  copy.setOperands([copy.source, copy.target], [1, 1, 0]);
}

function checkUnfolded(unfold: UnfoldOp, { unfoldingLimits, name }: Target): void {
  const { facts, parameter } = describeTensor(unfold.images);
  const readers = [...unfold.result.users].flatMap((user) => (user.is(Window) ? [...user.result.users] : [user]));
  const isCopied = readers.every((op) => op.is(schedule.CopyAsync) && op.engine === "bulk");
  if (
    !(isCopied && parameter.role === "input" && facts && unfoldingLimits && canUnfold(unfold, facts, unfoldingLimits))
  )
    throw new Refusal(`no copy engine of ${name} can unfold ${parameter.name} so`, {
      location: unfold.location,
      notes: ["compile the model for this target, and not the text of one of its kernels"],
    });
}

export const planChannels: ProgramPass = {
  name: "plan-channels",
  run(program, { target }) {
    const facts = factsOf(program);
    for (const grid of gridsOf(program)) new Planner(grid, target, facts).run();
    for (const copy of program.findAll(Copy)) if (copy.barrier) settleStatedCopy(copy, target, facts);
    for (const unfold of program.findAll(Unfold)) checkUnfolded(unfold, target);
  },
};
