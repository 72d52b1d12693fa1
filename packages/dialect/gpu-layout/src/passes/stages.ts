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
import { analyseWindows } from "../analysis/windows.ts";
import { Program, type ProgramOp } from "../ir/block/program.ts";
import type { ProgramPass } from "../target/compilation.ts";
import type { Target } from "../target/target.ts";
import { closeInductions } from "./canonicalise/close-inductions.ts";
import { feedProducts } from "./canonicalise/feed-products.ts";
import { flattenIndices } from "./canonicalise/flatten-indices.ts";
import { raisePointers } from "./canonicalise/raise-pointers.ts";
import { recordMessages } from "./canonicalise/record-messages.ts";
import { simplify } from "./canonicalise/simplify.ts";
import { specialise } from "./canonicalise/specialise.ts";
import { widenArithmetic } from "./canonicalise/widen-arithmetic.ts";
import { splitTiles } from "./cluster/split-tiles.ts";
import { assignLayouts } from "./layout/assign-layouts.ts";
import { chooseInstructions } from "./layout/choose-instructions.ts";
import { expandCombiners } from "./layout/expand-combiners.ts";
import { expandExchanges } from "./layout/expand-exchanges.ts";
import { findRuns } from "./layout/find-runs.ts";
import { layOutShared } from "./layout/lay-out-shared.ts";
import { moveConversions } from "./layout/move-conversions.ts";
import { padExtents } from "./layout/pad-extents.ts";
import { planStores } from "./layout/plan-stores.ts";
import { chooseDepths } from "./pipeline/choose-depths.ts";
import { hoistLoads } from "./pipeline/hoist-loads.ts";
import { launchGrids } from "./pipeline/launch-grids.ts";
import { limitRegisters } from "./pipeline/limit-registers.ts";
import { overlapProducts } from "./pipeline/overlap-products.ts";
import { placeRoles } from "./pipeline/place-roles.ts";
import { planChannels } from "./pipeline/plan-channels.ts";
import { prefetch } from "./pipeline/prefetch.ts";
import { splitRoles } from "./pipeline/specialise-warps.ts";
import { startProducts } from "./pipeline/start-products.ts";
import { countWaits } from "./synchronise/count-waits.ts";
import { insertBarriers } from "./synchronise/insert-barriers.ts";
import { takeTurns } from "./synchronise/ping-pong.ts";
import { placeShared } from "./synchronise/place-shared.ts";
import { lowerToThreads } from "./thread/lower-to-threads.ts";
import { narrowIndices } from "./thread/narrow-indices.ts";
import { shareDivisions } from "./thread/share-divisions.ts";
import { skipIdleUpdates } from "./thread/skip-idle-updates.ts";

const promote: ProgramPass = { name: "promote-variables", run: promoteVariables };

const selectInstructions: ProgramPass = {
  name: "select-instructions",
  run: (program, { target }) => target.selections && applyPatterns(program, target.selections),
};

const stages = {
  /** Which instruction does each product, which thread holds each element, and how each buffer is swizzled. */
  layout: [
    specialise,
    recordMessages,
    promote,
    simplify,
    closeInductions,
    raisePointers,
    feedProducts,
    flattenIndices,
    widenArithmetic,
    splitTiles,
    padExtents,
    analyseWindows,
    chooseInstructions,
    widenArithmetic,
    simplify,
    analyseWindows,
    findRuns,
    assignLayouts,
    moveConversions,
    expandCombiners,
    widenArithmetic,
    planStores,
    expandExchanges,
    simplify,
    analyseWindows,
    layOutShared,
  ],
  /** Which warps do what and when, where each buffer lies, and what keeps them apart. */
  schedule: [
    hoistLoads,
    planChannels,
    chooseDepths,
    prefetch,
    launchGrids,
    splitRoles,
    promote,
    simplify,
    placeRoles,
    limitRegisters,
    startProducts,
    overlapProducts,
    simplify,
    placeShared,
    countWaits,
    insertBarriers,
    takeTurns,
  ],
  /** What one thread does, an instruction at a time. */
  thread: [shareDivisions, narrowIndices, lowerToThreads, selectInstructions, simplify, skipIdleUpdates],
} as const satisfies Record<string, readonly ProgramPass[]>;

export const blockPasses: readonly ProgramPass[] = Object.values(stages).flat();

export type Stage = keyof typeof stages;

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
  const names = Object.keys(stages) as Stage[];
  const passes = names
    .slice(0, names.indexOf(options.until ?? "thread") + 1)
    .flatMap((name): readonly ProgramPass[] => stages[name]);
  const program = source.clone();
  const rerun = { pipeline: "block", setting: { target: target.name, variant }, restart: () => source.clone() };
  return { program, timings: runPasses(program, passes, { target, variant }, options, rerun) };
}
