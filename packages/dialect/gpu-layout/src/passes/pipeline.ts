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
import { Program, type ProgramOp } from "../block/program.ts";
import { lowerToThreads } from "../lowering/lower-to-threads.ts";
import type { Target } from "../target.ts";
import { analyseWindows } from "./analyse-windows.ts";
import { assignLayouts } from "./assign-layouts.ts";
import { chooseDepths } from "./choose-depths.ts";
import { chooseInstructions } from "./choose-instructions.ts";
import { closeInductions } from "./close-inductions.ts";
import type { ProgramPass } from "./compilation.ts";
import { countWaits } from "./count-waits.ts";
import { expandCombiners } from "./expand-combiners.ts";
import { expandExchanges } from "./expand-exchanges.ts";
import { feedProducts } from "./feed-products.ts";
import { findRuns } from "./find-runs.ts";
import { flattenIndices } from "./flatten-indices.ts";
import { hoistLoads } from "./hoist-loads.ts";
import { insertBarriers } from "./insert-barriers.ts";
import { launchGrids } from "./launch-grids.ts";
import { layOutShared } from "./lay-out-shared.ts";
import { limitRegisters } from "./limit-registers.ts";
import { moveConversions } from "./move-conversions.ts";
import { narrowIndices } from "./narrow-indices.ts";
import { overlapProducts } from "./overlap-products.ts";
import { padExtents } from "./pad-extents.ts";
import { placeRoles } from "./place-roles.ts";
import { planChannels } from "./plan-channels.ts";
import { planStores } from "./plan-stores.ts";
import { prefetch } from "./prefetch.ts";
import { raisePointers } from "./raise-pointers.ts";
import { recordMessages } from "./record-messages.ts";
import { shareDivisions } from "./share-divisions.ts";
import { placeShared } from "./shared-memory.ts";
import { simplify } from "./simplify.ts";
import { skipIdleUpdates } from "./skip-idle-updates.ts";
import { specialise } from "./specialise.ts";
import { splitRoles } from "./split-roles.ts";
import { splitTiles } from "./split-tiles.ts";
import { startProducts } from "./start-products.ts";
import { takeTurns } from "./take-turns.ts";
import { widenArithmetic } from "./widen-arithmetic.ts";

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
