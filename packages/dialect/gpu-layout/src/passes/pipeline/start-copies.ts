/**
 * A copy to shared memory that is in no pipeline is asynchronous too, where the threads can issue it so. It starts as early as
 * shared memory allows, and is waited for just before its buffer is next touched, so that several are in flight at once.
 */
import { Builder, effectsOf, type Operation, type Value } from "@core/ir";
import { whyNotByThreads } from "../../analysis/copy-engines.ts";
import { buffersWrittenBy } from "../../analysis/dependence.ts";
import { blocksByMemory } from "../../analysis/occupancy.ts";
import { Copy, type CopyOp, isGlobal, Load, windowOf } from "../../ir/block/memory.ts";
import { pipelineAround } from "../../ir/block/pipelining.ts";
import type { GridOp } from "../../ir/block/program.ts";
import { Barriers, Role } from "../../ir/block/roles.ts";
import { Dot } from "../../ir/block/tiles.ts";
import { gridsOf, note } from "../../ir/kernels.ts";
import { AwaitCopy, Channel, StartCopy } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { moveBefore } from "./hoist-loads.ts";

function split(copy: CopyOp): Operation {
  const { source, target, region, location } = copy;
  const { base } = windowOf(target);
  const mustFollow = (op: Operation): boolean =>
    op.definition.terminator || effectsOf(op).some(({ buffer }) => buffer === base);
  let next = copy.next;
  while (next && !mustFollow(next)) next = next.next;
  new Builder(region, next, location).create(AwaitCopy, { target, pending: 0 });
  const start = Builder.before(copy).create(StartCopy, { source, target });
  copy.erase();
  return start;
}

/** An earlier start lengthens the buffer's life. That may cost a multiprocessor one block of three or more, or all but three that multiply. */
function hoist(start: Operation, obstacle: Operation, grid: GridOp, target: Target): void {
  const home = start.next as Operation;
  const { base } = windowOf(start.operands[1]);
  const isFresh = base.region === start.region;
  const before = blocksByMemory(grid, target);
  if (obstacle === start || !isFresh) return;
  const isTouched = (op: Operation): boolean =>
    !op.precedes(obstacle) &&
    op.precedes(start) &&
    op !== base.producer &&
    effectsOf(op).some(({ buffer }) => buffer === base);
  if (start.region.operations.some(isTouched) || !moveBefore(obstacle, start)) return;
  const wanted = Math.min(before, Math.max(2, before - 1), grid.findAll(Dot).length > 0 ? 3 : Infinity);
  if (blocksByMemory(grid, target) < wanted) start.moveBefore(home);
}

/** The first op that has to wait for a load from a tensor, or else the start itself. */
function firstWaitUpTo(start: Operation): Operation {
  const isLoaded = ({ producer, region }: Value): boolean =>
    region === start.region && producer?.is(Load) === true && isGlobal(producer.window);
  return start.region.operations.find((op) => op === start || op.operands.some(isLoaded)) ?? start;
}

function startIn(grid: GridOp, target: Target): void {
  const written = buffersWrittenBy(grid);
  const starts = grid.findAll(Copy).flatMap((copy) => {
    if (copy.barrier || pipelineAround(copy)) return [];
    const obstacle = written.has(windowOf(copy.source).base)
      ? "this kernel also writes its tensor"
      : whyNotByThreads(copy, target);
    if (obstacle) note(copy, `this copy takes plain loads, since ${obstacle}`);
    return obstacle ? [] : split(copy);
  });
  if (grid.findAll(Channel).length === 0 && (grid.cluster ?? 1) === 1) {
    for (const [at, start] of starts.entries()) {
      const previous = starts[at - 1]?.region === start.region ? starts[at - 1] : undefined;
      hoist(start, previous?.next ?? firstWaitUpTo(start), grid, target);
    }
  }
  for (const wait of grid.findAll(AwaitCopy)) {
    const earlier = wait.region.operations.filter((op) => op.is(StartCopy)).filter((op) => op.precedes(wait));
    wait.update({ pending: earlier.length - 1 - earlier.findLastIndex((op) => op.target === wait.target) });
  }
}

export const startCopies: ProgramPass = {
  name: "start-copies",
  run(program, { target }) {
    // Where the author states roles or barriers, a copy with no barrier has ended before the next arrival.
    for (const grid of gridsOf(program))
      if (
        target.threadCopies &&
        grid.findAll(Role).length + grid.findAll(Barriers).filter(({ joinsCluster }) => !joinsCluster).length === 0
      )
        startIn(grid, target);
  },
};
