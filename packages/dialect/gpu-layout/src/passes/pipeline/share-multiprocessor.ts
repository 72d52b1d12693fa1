/**
 * A deep pipeline hides the latency of its copies, and nothing else. A loop of a few steps is mostly its start and its end, and one
 * group of warps leaves the tensor cores idle during its own arithmetic. Only other blocks hide those, so such a grid takes fewer stages.
 */
import {
  arith,
  elementOf,
  flow,
  type IntegerFacts,
  isFloat,
  type Operation,
  provesAtMost,
  safeIntegerOf,
  type Value,
} from "@core/ir";
import { backwardSlice, controlOf } from "../../analysis/dependence.ts";
import { blocksByMemory, registersEach } from "../../analysis/occupancy.ts";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { stepRegisters, tilesHeldThrough } from "../../analysis/register-stage.ts";
import { Gather, Load } from "../../ir/block/memory.ts";
import { requestedStages } from "../../ir/block/pipelining.ts";
import { type GridOp, Program } from "../../ir/block/program.ts";
import { Role } from "../../ir/block/roles.ts";
import { Atomic } from "../../ir/block/scatter.ts";
import { Broadcast, Dot, type DotOp, Permute, Reshape } from "../../ir/block/tiles.ts";
import { isTile, registersOf } from "../../ir/block/types.ts";
import { product, range } from "../../layout/extent.ts";
import { type Target, usesTensorMemory } from "../../target/target.ts";
import { warpsAcross } from "../../target/tensor-memory.ts";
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
  const forProduct = (dot: DotOp): number =>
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
    const spread = Math.max(grid.warps / warpsAcross(tensorMemory), tensorMemory.lanes / mma.m);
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

const renamings: readonly unknown[] = [Broadcast, Permute, Reshape];
const sourceOf = (tile: Value): Value =>
  tile.producer && renamings.includes(tile.producer.definition) ? sourceOf(tile.producer.operands[0]) : tile;

/** What the tiles of floats take that are alive during a product. Others are mostly masks and positions, which are soon made again. */
function registersDuring(dot: DotOp): number {
  const isNeeded = (user: Operation): boolean => !user.ancestorIn(dot.region)?.precedes(dot);
  const earlier = dot.region.operations.filter((op) => op.precedes(dot) && !op.is(arith.Splat));
  const alive = earlier.flatMap(({ results }) => results).filter(({ users }) => [...users].some(isNeeded));
  const floats = alive.filter((value) => isTile(value) && isFloat(elementOf(value.type)) && value !== dot.accumulator);
  return total([...new Set(floats.map(sourceOf)), dot.result]);
}

/** What a thread needs besides, where no loop has addresses and counters to keep. */
const straightRegisters = 24;

/** With no loop, a block waits for its copies and then for each product in turn. This is how many could wait side by side. */
export function blocksForChain(grid: GridOp, target: Target): number | undefined {
  const dots = grid.findAll(Dot);
  const isWaitedFor = (dot: DotOp): boolean =>
    dot.parent === grid && mmaNamed(dot.instruction, target).issue.kind === "asynchronous";
  if (dots.length < 2 || !dots.every(isWaitedFor) || grid.findAll(flow.For).length > 0) return undefined;
  // A move to or from tensor memory takes a run of registers beside the tiles.
  const needed = straightRegisters + (target.tensorMemory?.widestMove ?? 0) + Math.max(...dots.map(registersDuring));
  const most = Math.min(mostBlocks, blocksByMemory(grid, target));
  return range(most + 1).findLast((blocks) => blocks > 1 && registersEach(blocks * grid.warps, target) >= needed);
}

/**
 * Whether a few blocks can take the grid's points in turn, and end together. Loops must be as long at each point, and a branch may
 * only leave out whole rows of points. With atomics, a block might wait for a point that has not begun. Even sums hold
 * blocks up unevenly, until neighbours no longer find each other's operands in the cache.
 */
export function canBeDealtOut(grid: GridOp): boolean {
  const inputsOf = (op: Operation): Set<Value> => backwardSlice(controlOf(op), grid);
  const point = grid.body.arguments;
  const isEven = (loop: flow.ForOp): boolean => !loop.guarded && !point.some((axis) => inputsOf(loop).has(axis));
  const multiplies = (branch: Operation): boolean => branch.findAll(Dot).length > 0;
  return (
    grid.findAll(flow.For).every(isEven) &&
    !grid.findAll(flow.If).some((branch) => multiplies(branch) && inputsOf(branch).has(point[0])) &&
    grid.findAll(Atomic).length === 0
  );
}
