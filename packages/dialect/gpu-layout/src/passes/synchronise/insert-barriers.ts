/**
 * Puts a barrier wherever one thread's access could meet another's with no order between them, and a fence after each
 * ordinary access that an asynchronous one must follow. It runs once buffers have their offsets, so it also guards bytes
 * that one buffer inherits from another. What passes between roles is ordered by its channel.
 */

import {
  arithmetic,
  Builder,
  flow,
  type IntegerFacts,
  i32,
  isPure,
  type Operation,
  promoteVariables,
  type Region,
  type Value,
} from "@core/ir";
import { movesOn } from "../../analysis/dependence.ts";
import { claimOf } from "../../analysis/shared-memory.ts";
import { Allocate, Copy, Load, Store, type WindowOp, windowOf } from "../../ir/block/memory.ts";
import { factsOf } from "../../ir/block/program.ts";
import { Arrive, AwaitProducts, Barriers, Role } from "../../ir/block/roles.ts";
import { Atomic, acquires, releases } from "../../ir/block/scatter.ts";
import { isTile, layoutOf, SharedType, TensorType } from "../../ir/block/types.ts";
import { kernelOf, launchesOf } from "../../ir/kernels.ts";
import { independent } from "../../ir/schedule/annotations.ts";
import {
  Acquire,
  Await,
  AwaitCopy,
  Barrier,
  BulkStore,
  ClusterBarrier,
  CopyAsync,
  channelOf,
  Deposit,
  Fence,
  GatherAsync,
  Ring,
  StartCopy,
  StartDot,
  storageOf,
  Wait,
} from "../../ir/schedule/ops.ts";
import { movesFor, suitsMove } from "../../layout/banks.ts";
import { type Coordinates, isCopy, type Layout } from "../../layout/layout.ts";
import { offsetMap } from "../../layout/shared.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";

interface Access {
  readonly op: Operation;
  readonly storage: Value;
  readonly isWrite: boolean;
  /** Whether it must follow what came before, and whether what comes after must follow it. */
  readonly follows: boolean;
  readonly precedes: boolean;
}

const isBetweenRoles = (storage: Value): boolean => {
  const ring = storage.definedBy(Ring);
  return ring !== undefined && channelOf(ring.channel).transport === "barriers";
};

function accessesOf(op: Operation): Access[] {
  // An asynchronous copy is a write that begins at its acquire, and ends at its wait.
  if (op.is(Acquire) || op.is(Wait)) {
    const rings = [...op.channel.users].filter((user) => user.is(Ring) && !isBetweenRoles(user.result));
    const begins = op.definition === Acquire;
    return rings.map(({ result }) => ({ op, storage: result, isWrite: true, follows: begins, precedes: !begins }));
  }
  if (op.is(CopyAsync) || op.is(GatherAsync) || op.is(Deposit)) return [];
  // Each warp has staging buffers of its own, but they may inherit their bytes.
  if (op.is(BulkStore))
    return [{ op, storage: windowOf(op.through).base, isWrite: true, follows: true, precedes: false }];
  if (op.is(StartCopy) || op.is(AwaitCopy)) {
    const begins = op.definition === StartCopy;
    return [{ op, storage: windowOf(op.target).base, isWrite: true, follows: begins, precedes: !begins }];
  }
  // The author orders what comes after such a copy, and the team's products read until they are waited for.
  if (op.is(Copy) && op.barrier)
    return [{ op, storage: windowOf(op.target).base, isWrite: true, follows: true, precedes: false }];
  if (op.is(AwaitProducts)) {
    const started = (op.enclosing(Role) ?? kernelOf(op)).findAll(StartDot);
    return started.flatMap(accessesOf).map((access) => ({ ...access, op, follows: false }));
  }
  return (op.definition.effects?.(op) ?? []).flatMap(({ kind, buffer }) =>
    buffer && !(buffer.type instanceof flow.VariableType) && !isBetweenRoles(storageOf(buffer))
      ? [{ op, storage: storageOf(buffer), isWrite: kind === "write", follows: true, precedes: true }]
      : [],
  );
}

/** A matrix move has one lane reach a whole row, on behalf of the others that hold it. */
function movesByMatrices({ base, axes }: WindowOp, layout: Layout, { matrixMoves }: Target): boolean {
  const { type } = base;
  if (!(type instanceof SharedType && type.layout)) return false;
  const offsets = offsetMap(type.layout);
  const offsetOf = (step: Coordinates): number =>
    offsets.of(type.shape.map((_, axis) => step[axes.indexOf(axis)] ?? 0));
  return movesFor(type.element, matrixMoves).some((move) => suitsMove(layout, offsetOf, move));
}

/** Whether two ops touch each element from one and the same thread, which needs no barrier. */
function keepToTheirThreads(a: Operation, b: Operation, target: Target): boolean {
  const [first, second] = [a, b].map((op) =>
    op.is(Load) ? [op.window, op.result] : op.is(Store) ? [op.window, op.value] : undefined,
  );
  if (a === b || !first || !second || first[0] !== second[0] || !isTile(first[1])) return false;
  const layout = layoutOf(first[1]);
  return (
    layout.equals(layoutOf(second[1])) &&
    !layout.placed("lane", "warp").some(isCopy) &&
    !movesByMatrices(windowOf(first[0]), layout, target)
  );
}

/** Who meets at a barrier, and so which accesses it can order. */
interface Scope {
  concerns(a: Access, b: Access): boolean;
  isBarrier(op: Operation): boolean;
  insertBarrier(builder: Builder): void;
}

const withinBlock: Scope = {
  concerns: () => true,
  isBarrier: (op) => op.is(Barrier) || op.is(ClusterBarrier),
  insertBarrier: (builder) => builder.create(Barrier, {}),
};

const storesAcross = (op: Operation): boolean => op.is(Store) && op.across !== undefined;

/** The blocks of a cluster share its point's elements of each tensor, and write to each other's buffers. */
function acrossCluster(launch: Operation): Scope | undefined {
  const barriers = launch.findAll(Barriers).find(({ joinsCluster }) => joinsCluster)?.result;
  if (!barriers) return undefined;
  const top = Builder.atStart((launch.findAll(Role).at(-1) ?? launch).regions[0]);
  const variable = top.value(flow.Variable, { initial: arithmetic(top).number(0, i32) }).named("meetings");
  return {
    concerns: (...pair) => pair.some(({ op, storage }) => storage.type instanceof TensorType || storesAcross(op)),
    isBarrier: (op) => op.is(ClusterBarrier),
    insertBarrier(builder) {
      const { add, and } = arithmetic(builder);
      const turn = builder.value(flow.Read, { variable });
      builder.create(ClusterBarrier, { barriers, turn });
      builder.create(flow.Write, { variable, value: and(add(turn, 1), 3) });
    },
  };
}

/**
 * The wait for a product that only arithmetic separates from `op`. Warps are idle there, so a barrier costs least, and each group then
 * goes on at its own pace. But a barrier that guards a product's own operands must follow its wait, and a wait does not name rings.
 */
function idleBefore(op: Operation, open: ReadonlySet<Access>): Operation | undefined {
  const { operations } = op.region;
  const last = operations.slice(0, operations.indexOf(op)).findLast((each) => !isPure(each) && !each.is(Allocate));
  if (!last?.is(Await) || last.asynchronous || accessesOf(last).length > 0) return;
  return [...open].some(({ storage }) => storage.definedBy(Ring)) ? undefined : last;
}

class Synchroniser {
  readonly #scope: Scope;
  readonly #target: Target;
  readonly #facts: IntegerFacts;
  readonly #accesses = new Map<Operation, Access[]>();

  constructor(scope: Scope, target: Target, facts: IntegerFacts) {
    this.#scope = scope;
    this.#target = target;
    this.#facts = facts;
  }

  /** Takes the accesses that no barrier has followed yet, and gives those at the region's end. */
  walk(region: Region, entry: ReadonlySet<Access>): Set<Access> {
    let open = new Set(entry);
    for (const op of region.operations) {
      if (this.#scope.isBarrier(op)) {
        open.clear();
      } else if (op.is(flow.For)) {
        if (this.#meetsBefore(op, open)) {
          this.#scope.insertBarrier(Builder.before(op));
          open.clear();
        }
        const end = this.walk(op.body, open);
        this.walk(op.body, new Set([...open, ...[...end].filter((access) => this.#reachesNextIteration(access, op))]));
        open = new Set([...open, ...end]);
      } else if (op.regions.length > 0) {
        const ends = op.regions.map((inner) => this.walk(inner, open));
        if (op.is(flow.If)) open = new Set(ends.flatMap((end) => [...end]));
      } else {
        const accesses = this.#accesses.get(op) ?? accessesOf(op);
        this.#accesses.set(op, accesses);
        if (accesses.some((access) => access.follows && [...open].some((earlier) => this.#conflict(earlier, access)))) {
          this.#scope.insertBarrier(Builder.before(idleBefore(op, open) ?? op));
          open.clear();
        }
        for (const access of accesses) if (access.precedes) open.add(access);
      }
    }
    return open;
  }

  /** A cluster's meeting is slow. A loop that only reads needs it once, and not in each iteration. */
  #meetsBefore(loop: flow.ForOp, open: ReadonlySet<Access>): boolean {
    if (this.#scope === withinBlock || loop.nested.some(this.#scope.isBarrier)) return false;
    const accesses = loop.nested.flatMap(accessesOf);
    const conflicts = (access: Access): boolean => [...open].some((earlier) => this.#conflict(earlier, access));
    return accesses.every(({ isWrite }) => !isWrite) && accesses.some(conflicts);
  }

  /** A tensor's elements are another matter in each point of a grid, and in each step of a lone store that moves on. */
  #reachesNextIteration({ op, storage }: Access, loop: flow.ForOp): boolean {
    if (!(storage.type instanceof TensorType)) return true;
    const isAlone = !loop.nested.some(
      (other) => other !== op && accessesOf(other).some((access) => access.storage === storage),
    );
    return !(
      independent.of(loop) ||
      (isAlone && op.is(Store) && (op.adds || movesOn(windowOf(op.window), loop, this.#facts)))
    );
  }

  #conflict(a: Access, b: Access): boolean {
    if ((!a.isWrite && !b.isWrite) || !this.#scope.concerns(a, b)) return false;
    if (a.storage === b.storage)
      return !(keepToTheirThreads(a.op, b.op, this.#target) && !this.#movesBetween(a.op, b.op));
    const [first, second] = [a, b].map(({ storage: { producer } }) => {
      const start = Number(producer?.attributes.offset);
      return { start, end: start + ((producer && claimOf(producer, this.#target)?.bytes) ?? 0) };
    });
    return first.start < second.end && second.start < first.end;
  }

  /** Whether `later` may belong to a later iteration, in which the same window is somewhere else. */
  #movesBetween(earlier: Operation, later: Operation): boolean {
    const window = windowOf(earlier.is(Load) ? earlier.window : earlier.operands[1]);
    const loop = window.enclosing(flow.For);
    const isInOrder = earlier.region === later.region && earlier.precedes(later) && earlier.region === window.region;
    if (!loop || (isInOrder && movesOn(window, loop, this.#facts))) return false;
    // A grid's points have their own elements of a tensor, but one block's points all have the same shared memory.
    const isFixed = window.origin.every((at) => !at.isDefinedInside(loop));
    return !(independent.of(loop) && (isFixed || window.base.type instanceof TensorType));
  }
}

/** The buffers that a tensor core or the copy engine reads. */
const readAsynchronously = (launch: Operation): Value[] =>
  launch.nested.flatMap((op) =>
    (op.definition.effects?.(op) ?? []).flatMap(({ kind, buffer, proxy }) =>
      kind === "read" && proxy && buffer ? [storageOf(buffer)] : [],
    ),
  );

function insertFences(launch: Operation): void {
  const filled = new Set(launch.findAll(Copy).flatMap((op) => (op.barrier ? [windowOf(op.target).base] : [])));
  const seen = new Set([...filled, ...readAsynchronously(launch)]);
  const writes = launch.nested.filter((op) =>
    accessesOf(op).some(({ storage, isWrite, precedes }) => isWrite && precedes && seen.has(storage)),
  );
  const reads = launch.nested.filter((op) =>
    op.definition
      .effects?.(op)
      .some(({ kind, buffer, proxy }) => kind === "read" && !proxy && buffer && filled.has(buffer)),
  );
  for (const op of new Set([...writes, ...reads])) Builder.after(op).create(Fence, {});
  // A fence covers only its own block's memory, so what came from another block is fenced where it is read.
  if (writes.some(storesAcross))
    for (const barrier of launch.findAll(ClusterBarrier)) Builder.after(barrier).create(Fence, {});
}

/** An atomic's order and an arrival speak for the whole team, whose other threads meet the one that issues it. */
function orderSignals(launch: Operation, scope: Scope): void {
  for (const atomic of launch.findAll(Atomic)) {
    if (releases(atomic.order)) scope.insertBarrier(Builder.before(atomic));
    if (acquires(atomic.order)) scope.insertBarrier(Builder.after(atomic));
  }
  for (const arrive of launch.findAll(Arrive)) scope.insertBarrier(Builder.before(arrive));
}

export const insertBarriers: ProgramPass = {
  name: "insert-barriers",
  run(program, { target }) {
    for (const launch of launchesOf(program)) {
      const cluster = acrossCluster(launch);
      const synchronise = (scope: Scope): unknown =>
        new Synchroniser(scope, target, factsOf(program)).walk(launch.body, new Set());
      orderSignals(launch, cluster ?? withinBlock);
      if (cluster) synchronise(cluster);
      insertFences(launch);
      synchronise(withinBlock);
      promoteVariables(launch);
    }
  },
};
