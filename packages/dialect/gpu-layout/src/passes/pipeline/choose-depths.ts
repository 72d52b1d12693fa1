/** Gives each channel its depth: what the author stated, or else the most that fits in its share of a multiprocessor. */

import { Builder, type IntegerFacts, type Operation } from "@core/ir";
import { controlAround } from "../../analysis/dependence.ts";
import { blocksByMemory, registersEach } from "../../analysis/occupancy.ts";
import { whyNoRegisterStage } from "../../analysis/register-stage.ts";
import { kibibytes, planSharedMemory, refuseTooMuchMemory, strideOf } from "../../analysis/shared-memory.ts";
import { Store, windowOf } from "../../ir/block/memory.ts";
import { factsOf, type GridOp, Program } from "../../ir/block/program.ts";
import { Atomic } from "../../ir/block/scatter.ts";
import { gridsOf, note } from "../../ir/kernels.ts";
import { residentBlocks } from "../../ir/schedule/annotations.ts";
import { BulkStore, Channel, type ChannelOp, Ring, Staging } from "../../ir/schedule/ops.ts";
import { product, range } from "../../layout/extent.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { copiesAsynchronously, type Target } from "../../target/target.ts";
import { hasRoles } from "./plan-channels.ts";
import { blocksForChain, canBeDealtOut, sharingOf } from "./share-multiprocessor.ts";

/** More stages than this hide no more latency, and only keep other blocks off the multiprocessor. */
const mostStages = 8;
/** With fewer, no copy overlaps any reader. */
const fewestUsefulStages = 2;
/** Up to this many, one more stage is worth more than a second buffer for the results on their way out. */
const enoughStages = 4;

/** With a stage in registers, one slot overlaps copies with their readers, and leaves the most room for other blocks. */
function statedDepth({ stages, inRegisters }: ChannelOp): number | undefined {
  if (inRegisters) return typeof stages === "number" ? stages - 1 : 1;
  return typeof stages === "number" ? stages : undefined;
}

const counted = (stages: number): string => `${stages} ${stages === 1 ? "stage" : "stages"}`;

function offerRegisters(channel: ChannelOp, target: Target): void {
  const obstacle = whyNoRegisterStage(channel, target);
  if (obstacle) note(channel, `this loop does not load ahead, since ${obstacle}`);
  else channel.update({ inRegisters: true });
}

function setDepth(channel: ChannelOp, depth: number): void {
  channel.update({ depth });
}

/** Takes stages away, where other blocks or the loop's length make them useless. `fitsAt` sets the depths. */
function leaveRoom(
  grid: GridOp,
  deepest: number,
  fitsAt: (depth: number) => boolean,
  target: Target,
  facts: IntegerFacts,
): void {
  const sharing = sharingOf(grid, target, facts);
  if (!sharing || grid.enclosing(Program)?.options?.shareMultiprocessors === false) return;
  const { steps, fewestStages } = sharing;
  // The next point's copies then run beside this one's last steps. With atomics, a block might wait for a point that has not begun.
  if (steps !== undefined && grid.persistent === undefined && hasRoles(grid) && grid.findAll(Atomic).length === 0) {
    grid.update({ persistent: true });
    note(grid, `the grid is persistent, since its loop takes at most ${steps} steps`);
  }
  const useful = steps === undefined || grid.persistent ? deepest : Math.min(deepest, Math.max(1, steps));
  for (let blocks = sharing.blocks; blocks > 1; blocks--) {
    for (let depth = useful; depth >= Math.min(fewestStages, steps ?? fewestStages); depth--) {
      if (depth === 0 || !fitsAt(depth) || blocksByMemory(grid, target) < blocks) continue;
      residentBlocks.set(grid, blocks);
      const reason =
        steps === undefined
          ? "one group of warps cannot multiply during its own arithmetic"
          : `its loop takes at most ${steps} steps`;
      note(grid, `stages and registers leave room for ${blocks} blocks on a multiprocessor, since ${reason}`);
      return;
    }
  }
  fitsAt(useful);
}

/** Nothing hides the start and the end of a block that is alone on its multiprocessor, but the copies of its own next point. */
function persistIfAlone(grid: GridOp, target: Target, facts: IntegerFacts): void {
  const isOpen = grid.persistent === undefined && (grid.cluster ?? 1) === 1 && hasRoles(grid);
  if (!isOpen || grid.enclosing(Program)?.options?.shareMultiprocessors === false) return;
  const points = product(grid.extents.map((extent) => facts.of(extent).greatest));
  if (points <= target.multiprocessors || blocksByMemory(grid, target) > 1 || !canBeDealtOut(grid)) return;
  grid.update({ persistent: true });
  note(grid, "the grid is persistent, since a block fills its multiprocessor, and each point takes as many steps");
}

/** A vendor's compiler takes all the registers that one block can have, unless it is told of the others. */
function leaveRoomBesideChain(grid: GridOp, target: Target): void {
  const { shareMultiprocessors = true, maxRegisters } = grid.enclosing(Program)?.options ?? {};
  const blocks = shareMultiprocessors && !maxRegisters && blocksForChain(grid, target);
  if (!blocks || registersEach(blocks * grid.warps, target) === registersEach(grid.warps, target)) return;
  residentBlocks.set(grid, blocks);
  note(
    grid,
    `registers leave room for ${blocks} blocks on a multiprocessor, since each waits for one product after another`,
  );
}

function chooseFor(grid: GridOp, target: Target, facts: IntegerFacts): void {
  const channels = grid.findAll(Channel);
  if (!copiesAsynchronously(target))
    for (const channel of channels) if (channel.stages !== 1) offerRegisters(channel, target);
  const fitsWith = (depthOf: (channel: ChannelOp) => number): boolean => {
    for (const channel of channels) setDepth(channel, depthOf(channel));
    return planSharedMemory(grid, target).bytes <= target.sharedBytes;
  };
  const fitsAt = (depth: number): boolean => fitsWith((channel) => statedDepth(channel) ?? depth);

  // Those that run most often are the last to lose their buffers.
  const nesting = (store: Operation): number => controlAround(store, grid).length;
  for (const store of grid.findAll(BulkStore).sort((a, b) => nesting(a) - nesting(b))) {
    if (fitsAt(fewestUsefulStages)) break;
    note(store, "no shared memory is left to stage this store, so each thread writes its own elements");
    const { value, window, through, adds } = store;
    Builder.before(store).create(Store, { value, window, adds });
    store.erase();
    for (const made of [through, windowOf(through).base]) if (made.users.size === 0) made.producer?.erase();
  }
  // A plain copy has ended before its warp goes on, so a second slot spares a barrier and a third gains nothing.
  const most = copiesAsynchronously(target) ? mostStages : fewestUsefulStages;
  const depths = range(most).map((fewer) => most - fewer);
  const stagings = grid.findAll(Staging);
  const stageWith = (buffers: number): void => {
    for (const staging of stagings) staging.update({ buffers });
  };
  if (!fitsAt(enoughStages) && stagings.length > 0) {
    const [{ buffers }] = stagings;
    const depth = depths.find(fitsAt);
    stageWith(1);
    if (depths.find(fitsAt) === depth) stageWith(buffers);
  }
  const fitting = depths.find(fitsAt);
  if (fitting !== undefined) {
    if (copiesAsynchronously(target) && channels.length > 0) leaveRoom(grid, fitting, fitsAt, target, facts);
    persistIfAlone(grid, target, facts);
    leaveRoomBesideChain(grid, target);
    for (const channel of channels) {
      const { depth, inRegisters, stages } = channel;
      if (inRegisters) note(channel, `the pipeline has ${counted(depth + 1)}, one of them in registers`);
      else if (depth > 1 || stages === "most") note(channel, `the pipeline has ${counted(depth)}`);
    }
    return;
  }

  const plan = planSharedMemory(grid, target);
  const [deepest] = channels.toSorted((a, b) => b.depth - a.depth);
  if (!deepest || deepest.depth === 1) refuseTooMuchMemory(plan, target);
  const rings = grid.findAll(Ring).filter((ring) => ring.channel.producer?.location === deepest.location);
  const stage = kibibytes(rings.reduce((bytes, ring) => bytes + strideOf(ring.result, target), 0));
  const fewer = range(Math.min(deepest.depth, 64)).findLast(
    (cap) => cap > 0 && fitsWith((channel) => Math.min(cap, statedDepth(channel) ?? 1)),
  );
  const remedy = fewer ? `${counted(fewer + Number(deepest.inRegisters ?? 0))} would fit` : "try smaller tiles";
  refuseTooMuchMemory(plan, target, { op: deepest, text: `this loop's copies take ${stage} a stage; ${remedy}` });
}

export const chooseDepths: ProgramPass = {
  name: "choose-depths",
  run(program, { target }) {
    const facts = factsOf(program);
    for (const grid of gridsOf(program)) chooseFor(grid, target, facts);
  },
};
