/** The whole road from a block program to the thread level, in order. */

import {
  applyPatterns,
  type Operation,
  type PassOptions,
  type PassTiming,
  promoteVariables,
  runPasses,
} from "@core/ir";
import type { Variant } from "@core/runtime";
import { Program, type ProgramOp } from "../ir/block/program.ts";
import { launchesOf, note } from "../ir/kernels.ts";
import type { ProgramPass } from "../target/compilation.ts";
import { type Target, usesTensorMemory } from "../target/target.ts";
import { PairMisfit, TensorMemoryMisfit } from "../target/tensor-memory.ts";
import { chooseAssembly } from "./canonicalise/choose-assembly.ts";
import { closeInductions } from "./canonicalise/close-inductions.ts";
import { feedProducts } from "./canonicalise/feed-products.ts";
import { flattenIndices } from "./canonicalise/flatten-indices.ts";
import { raisePointers } from "./canonicalise/raise-pointers.ts";
import { recordMessages } from "./canonicalise/record-messages.ts";
import { roundByAdding } from "./canonicalise/round-by-adding.ts";
import { simplify } from "./canonicalise/simplify.ts";
import { specialise } from "./canonicalise/specialise.ts";
import { widenArithmetic } from "./canonicalise/widen-arithmetic.ts";
import { splitTiles } from "./cluster/split-tiles.ts";
import { canonical, distributed, launched, perThread, synchronised } from "./contracts.ts";
import { assignLayouts } from "./layout/assign-layouts.ts";
import { chooseInstructions } from "./layout/choose-instructions.ts";
import { chooseScaled } from "./layout/choose-scaled.ts";
import { chooseSparse } from "./layout/choose-sparse.ts";
import { expandCombiners } from "./layout/expand-combiners.ts";
import { expandExchanges } from "./layout/expand-exchanges.ts";
import { findRuns } from "./layout/find-runs.ts";
import { layOutShared } from "./layout/lay-out-shared.ts";
import { moveConversions } from "./layout/move-conversions.ts";
import { padExtents } from "./layout/pad-extents.ts";
import { planStores } from "./layout/plan-stores.ts";
import { widenNarrowCopies } from "./layout/widen-narrow-copies.ts";
import { checkPairs } from "./pipeline/check-pairs.ts";
import { chooseDepths } from "./pipeline/choose-depths.ts";
import { hoistLoads } from "./pipeline/hoist-loads.ts";
import { issueInGroups } from "./pipeline/issue-in-groups.ts";
import { launchGrids } from "./pipeline/launch-grids.ts";
import { limitRegisters } from "./pipeline/limit-registers.ts";
import { overlapProducts } from "./pipeline/overlap-products.ts";
import { placeRoles } from "./pipeline/place-roles.ts";
import { planChannels } from "./pipeline/plan-channels.ts";
import { prefetch } from "./pipeline/prefetch.ts";
import { separateEpilogue } from "./pipeline/separate-epilogue.ts";
import { specialiseWarps } from "./pipeline/specialise-warps.ts";
import { startCopies } from "./pipeline/start-copies.ts";
import { startProducts } from "./pipeline/start-products.ts";
import { countWaits } from "./synchronise/count-waits.ts";
import { fenceTensorMemory } from "./synchronise/fence-tensor-memory.ts";
import { insertBarriers } from "./synchronise/insert-barriers.ts";
import { pingPong } from "./synchronise/ping-pong.ts";
import { placeShared } from "./synchronise/place-shared.ts";
import { placeTensorMemory } from "./synchronise/place-tensor-memory.ts";
import { comparePositions } from "./thread/compare-positions.ts";
import { foldDisplacements } from "./thread/fold-displacements.ts";
import { lowerToThreads } from "./thread/lower-to-threads.ts";
import { moveBits } from "./thread/move-bits.ts";
import { narrowIndices } from "./thread/narrow-indices.ts";
import { shareDivisions } from "./thread/share-divisions.ts";
import { skipIdleUpdates } from "./thread/skip-idle-updates.ts";
import { tidySource } from "./thread/tidy-source.ts";

const promote: ProgramPass = { name: "promote-variables", run: promoteVariables };

const selectInstructions: ProgramPass = {
  name: "select-instructions",
  run: (program, { target }) => target.selections && applyPatterns(program, target.selections),
};

type Contract = ProgramPass["ensures"];

/** The last pass of a stage answers for its contract. */
const stage = (ensures: Contract, passes: readonly ProgramPass[]): ProgramPass[] =>
  passes.map((pass, at) => (at === passes.length - 1 ? { ...pass, ensures } : pass));

/** The stages that lead to each level of the IR. */
const levels = {
  layout: [
    // Pointers become windows, variables become SSA, and what the variant knows is folded in.
    stage(canonical, [
      specialise,
      recordMessages,
      chooseAssembly,
      chooseSparse,
      chooseScaled,
      promote,
      simplify,
      closeInductions,
      raisePointers,
      feedProducts,
      flattenIndices,
      roundByAdding,
      widenArithmetic,
    ]),
    // Which block and thread hold each element, which instruction does each product, and how each buffer is swizzled.
    stage(distributed, [
      splitTiles,
      padExtents,
      widenNarrowCopies,
      chooseInstructions,
      widenArithmetic,
      simplify,
      findRuns,
      assignLayouts,
      moveConversions,
      expandCombiners,
      widenArithmetic,
      planStores,
      expandExchanges,
      simplify,
      layOutShared,
    ]),
  ],
  schedule: [
    // Which warps do what, and how far ahead.
    stage(launched, [
      hoistLoads,
      planChannels,
      startCopies,
      chooseDepths,
      prefetch,
      launchGrids,
      specialiseWarps,
      checkPairs,
      separateEpilogue,
      issueInGroups,
      promote,
      simplify,
      placeRoles,
      limitRegisters,
      startProducts,
      overlapProducts,
      simplify,
    ]),
    // Where each buffer lies, and what keeps its readers and writers apart.
    stage(synchronised, [placeShared, countWaits, insertBarriers, pingPong, placeTensorMemory, fenceTensorMemory]),
  ],
  thread: [
    // What one thread does, an instruction at a time.
    stage(perThread, [
      shareDivisions,
      narrowIndices,
      lowerToThreads,
      selectInstructions,
      simplify,
      moveBits,
      comparePositions,
      skipIdleUpdates,
      foldDisplacements,
      tidySource,
    ]),
  ],
};

export const blockPasses: readonly ProgramPass[] = Object.values(levels).flat(2);

export type Stage = keyof typeof levels;

export interface LoweringOptions extends PassOptions {
  /** The last stage to run. */
  readonly until?: Stage;
}

export interface Lowered {
  readonly program: ProgramOp;
  readonly timings: readonly PassTiming[];
}

/** Lowers a copy of a block program, for tensors with the facts of `variant`. */
export function lower(source: Operation, variant: Variant, target: Target, options: LoweringOptions = {}): Lowered {
  if (!source.is(Program)) throw new TypeError(`expected block.program, not ${source.name}`);
  const last = Object.keys(levels).indexOf(options.until ?? "thread");
  const passes = Object.values(levels)
    .slice(0, last + 1)
    .flat(2);
  const program = source.clone();
  const rerun = { pipeline: "block", setting: { target: target.name, variant }, restart: () => source.clone() };
  try {
    return { program, timings: runPasses(program, passes, { target, variant }, options, rerun) };
  } catch (error) {
    const retreat = retreatFrom(error, target);
    if (!retreat) throw error;
    const lowered = lower(source, variant, retreat.target, options);
    for (const launch of launchesOf(lowered.program)) note(launch, retreat.report);
    return lowered;
  }
}

/** The target without what a program has turned out not to suit. */
function retreatFrom(error: unknown, target: Target): { target: Target; report: string } | undefined {
  if (error instanceof PairMisfit && target.tensorMemory) {
    const tensorMemory = { ...target.tensorMemory, pairs: undefined };
    return { target: { ...target, tensorMemory }, report: `each block issues its own products, since ${error.reason}` };
  }
  if (!(error instanceof TensorMemoryMisfit)) return undefined;
  const mmaInstructions = target.mmaInstructions.filter((mma) => !usesTensorMemory(mma));
  const report = `no product uses tensor memory, since ${error.reason}`;
  return { target: { ...target, mmaInstructions, tensorMemory: undefined }, report };
}
