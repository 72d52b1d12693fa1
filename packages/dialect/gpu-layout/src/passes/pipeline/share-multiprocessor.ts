/**
 * A deep pipeline hides the latency of its copies, and nothing else. A loop of a few steps is mostly its start and its end, and one
 * group of warps leaves the tensor cores idle during its own arithmetic. Only other blocks hide those, so such a grid takes fewer stages.
 */
import { arith, flow, type IntegerFacts, type Operation, provesAtMost, safeIntegerOf, type Value } from "@core/ir";
import { registersEach } from "../../analysis/occupancy.ts";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { stepRegisters, tilesHeldThrough } from "../../analysis/register-stage.ts";
import { Gather, Load } from "../../ir/block/memory.ts";
import { requestedStages } from "../../ir/block/pipelining.ts";
import { type GridOp, Program } from "../../ir/block/program.ts";
import { Role } from "../../ir/block/roles.ts";
import { Dot } from "../../ir/block/tiles.ts";
import { isTile, registersOf } from "../../ir/block/types.ts";
import { product, range } from "../../layout/extent.ts";
import { type Target, usesTensorMemory } from "../../target/target.ts";
import { producerWarps } from "./specialise-warps.ts";

/** A loop that takes no more steps than this is short. */
const fewSteps = 8;
/** More blocks than this hide no more. */
const mostBlocks = 4;
/** What a thread needs besides its tiles: addresses, counters, masks and the values on their way through its arithmetic. */
const workingRegisters = 40;

/** And with tensor memory: the addresses of its columns, the counts of products, and the runs of registers that its moves take. */
const tensorMemoryRegisters = 24;

export interface Sharing {
  /** The most blocks that the registers allow, and the grid can use. */
  readonly blocks: number;
  readonly fewestStages: number;
  /** Set if the loop is known to take no more steps than this. */
  readonly steps?: number;
}

function mostStepsOf({ lower, upper, step, guarded }: flow.ForOp, facts: IntegerFacts): number | undefined {
  const stride = guarded ? undefined : safeIntegerOf(step);
  if (stride === undefined) return undefined;
  return range(fewSteps + 1).find((steps) => provesAtMost(upper, lower, facts, -steps * stride));
}

const total = (tiles: readonly Value[]): number =>
  tiles.filter(isTile).reduce((sum, tile) => sum + registersOf(tile), 0);

/** An estimate. Arithmetic takes elements as they come, so only what is carried, loaded or multiplied is held whole. */
function registersFor(grid: GridOp, loop: flow.ForOp, target: Target): number {
  const carried = tilesHeldThrough(loop).filter((tile) => !tile.definedBy(arith.Splat));
  const forProduct = (dot: ReturnType<typeof Dot.create>): number =>
    total([dot.a, dot.b]) +
    (mmaNamed(dot.instruction, target).issue.kind === "synchronous" ? stepRegisters(dot, target) : 0);
  const dots = loop.findAll(Dot);
  const fresh = dots.filter(({ result }) => ![...result.users].some((user) => user.is(flow.Yield) || user.is(Dot)));
  const loaded = loop.nested.filter((op) => op.is(Load) || op.is(Gather)).filter(({ result }) => result.users.size > 0);
  const resultsOf = (ops: readonly Operation[]): Value[] => ops.map(({ result }) => result);
  const inLoop = total([...carried, ...resultsOf(fresh)]) + Math.max(total(resultsOf(loaded)), ...dots.map(forProduct));
  const outside = grid.findAll(Dot).map((dot) => total([dot.result]) + forProduct(dot));
  return workingRegisters + (target.tensorMemory ? tensorMemoryRegisters : 0) + Math.max(inLoop, ...outside);
}

/** A block takes a power of two of its columns, and no fewer than its largest product's sums and left factor have. */
function blocksByTensorMemory(grid: GridOp, target: Target): number {
  const { tensorMemory } = target;
  if (!tensorMemory) return mostBlocks;
  const columns = grid.findAll(Dot).map(({ instruction, result, a }) => {
    const mma = mmaNamed(instruction, target);
    const spread = Math.max(grid.warps / mma.warps, tensorMemory.lanes / mma.m);
    return usesTensorMemory(mma) ? total([result, a]) * spread : 0;
  });
  return tensorMemory.columns.most / 2 ** Math.ceil(Math.log2(Math.max(1, ...columns)));
}

/** Undefined for a grid that is best left the whole multiprocessor, or whose author has chosen. */
export function sharingOf(grid: GridOp, target: Target, facts: IntegerFacts): Sharing | undefined {
  const [loop, ...others] = grid.findAll(flow.For).filter((op) => requestedStages.of(op));
  if (!loop || others.length > 0 || requestedStages.of(loop) !== "most") return undefined;
  if ((grid.cluster ?? 1) > 1 || grid.findAll(Role).length > 0) return undefined;
  const steps = loop.enclosing(flow.For) ? undefined : mostStepsOf(loop, facts);
  const computes = (op: Operation): boolean => op.definition.elementwise === true && isTile(op.result);
  const isLoneGroup =
    grid.warps <= 4 && loop.findAll(Dot).some(({ a }) => isTile(a) && a.producer && loop.nested.some(computes));
  if (steps === undefined && !isLoneGroup) return undefined;
  const needed = grid.enclosing(Program)?.options?.maxRegisters ?? registersFor(grid, loop, target);
  const points = product(grid.extents.map((extent) => facts.of(extent).greatest));
  const warps = grid.warps + producerWarps(grid, target);
  const isPossible = (blocks: number): boolean =>
    registersEach(blocks * warps, target) >= needed &&
    blocks <= blocksByTensorMemory(grid, target) &&
    blocks * warps <= target.limits.warpsPerSm &&
    (blocks - 1) * target.multiprocessors < points;
  return {
    blocks: range(mostBlocks + 1).findLast((blocks) => blocks < 2 || isPossible(blocks)) ?? 1,
    fewestStages: steps === undefined ? 3 : 2,
    steps,
  };
}
