/**
 * Puts a barrier wherever one thread's access could meet another's with no order between them, and a fence after each
 * ordinary write that an asynchronous read will follow. It runs once buffers have their offsets, so it also guards bytes
 * that one buffer inherits from another. What passes between roles is ordered by its channel.
 */
import { Builder, flow, type IntegerFacts, type Operation, type Region, type Value } from "@core/ir";
import { Load, Store, windowOf } from "../block/memory.ts";
import { factsOf } from "../block/program.ts";
import { Atomic, acquires, releases } from "../block/scatter.ts";
import { isTile, layoutOf, TensorType } from "../block/types.ts";
import { isCopy } from "../layout/layout.ts";
import { Acquire, Barrier, BulkStore, CopyAsync, channelOf, Fence, Ring, storageOf, Wait } from "../scheduled/ops.ts";
import type { Target } from "../target.ts";
import { launchesOf } from "../thread/launch-plan.ts";
import type { ProgramPass } from "./compilation.ts";
import { movesOn } from "./dependence.ts";
import { claimOf } from "./shared-memory.ts";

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
  if (op.is(CopyAsync) || op.is(BulkStore)) return [];
  return (op.definition.effects?.(op) ?? []).flatMap(({ kind, buffer }) =>
    buffer && !isBetweenRoles(storageOf(buffer))
      ? [{ op, storage: storageOf(buffer), isWrite: kind === "write", follows: true, precedes: true }]
      : [],
  );
}

/** Whether two ops touch each element from one and the same thread, which needs no barrier. */
function keepToTheirThreads(a: Operation, b: Operation): boolean {
  const [first, second] = [a, b].map((op) =>
    op.is(Load) ? [op.window, op.result] : op.is(Store) ? [op.window, op.value] : undefined,
  );
  if (a === b || !first || !second || first[0] !== second[0] || !isTile(first[1])) return false;
  const layout = layoutOf(first[1]);
  return layout.equals(layoutOf(second[1])) && !layout.placed("lane", "warp").some(isCopy);
}

class Synchroniser {
  readonly #target: Target;
  readonly #facts: IntegerFacts;
  readonly #accesses = new Map<Operation, Access[]>();

  constructor(target: Target, facts: IntegerFacts) {
    this.#target = target;
    this.#facts = facts;
  }

  /** Takes the accesses that no barrier has followed yet, and gives those at the region's end. */
  walk(region: Region, entry: ReadonlySet<Access>): Set<Access> {
    let open = new Set(entry);
    for (const op of region.operations) {
      if (op.is(Barrier)) {
        open.clear();
      } else if (op.is(flow.For)) {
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
          Builder.before(op).create(Barrier, {});
          open.clear();
        }
        for (const access of accesses) if (access.precedes) open.add(access);
      }
    }
    return open;
  }

  /** A tensor's elements are another matter in each point of a grid, and in each step of a lone store that moves on. */
  #reachesNextIteration({ op, storage }: Access, loop: flow.ForOp): boolean {
    if (!(storage.type instanceof TensorType)) return true;
    const isAlone = !loop.nested.some(
      (other) => other !== op && accessesOf(other).some((access) => access.storage === storage),
    );
    return !(
      loop.annotations.independent ||
      (isAlone && op.is(Store) && movesOn(windowOf(op.window), loop, this.#facts))
    );
  }

  #conflict(a: Access, b: Access): boolean {
    if (!a.isWrite && !b.isWrite) return false;
    if (a.storage === b.storage) return !(keepToTheirThreads(a.op, b.op) && !this.#movesBetween(a.op, b.op));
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
    return !(loop.annotations.independent && (isFixed || window.base.type instanceof TensorType));
  }
}

function insertFences(launch: Operation): void {
  const operations = launch.nested;
  const effects = operations.flatMap((op) => op.definition.effects?.(op) ?? []);
  const readAsync = new Set(
    effects.flatMap(({ kind, buffer, proxy }) => (kind === "read" && proxy && buffer ? [storageOf(buffer)] : [])),
  );
  for (const op of operations) {
    if (accessesOf(op).some(({ storage, isWrite, precedes }) => isWrite && precedes && readAsync.has(storage)))
      Builder.after(op).create(Fence, {});
  }
}

/** An atomic's order speaks for the whole block, whose other threads meet the one that issues it at a barrier. */
function orderAtomics(launch: Operation): void {
  for (const atomic of launch.findAll(Atomic)) {
    if (releases(atomic.order)) Builder.before(atomic).create(Barrier, {});
    if (acquires(atomic.order)) Builder.after(atomic).create(Barrier, {});
  }
}

export const insertBarriers: ProgramPass = {
  name: "insert-barriers",
  run(program, { target }) {
    for (const launch of launchesOf(program)) {
      insertFences(launch);
      orderAtomics(launch);
      new Synchroniser(target, factsOf(program)).walk(launch.body, new Set());
    }
  },
};
