/**
 * What an epilogue loads, such as a bias, is loaded before the pipelined loop, as far as the registers go. The loop then
 * hides its latency. In the same way, a launch that starts early loads weights while it waits for the one before.
 */

import { flow, isPure, type Operation, type Region, type Value } from "@core/ir";
import { backwardSlice, buffersWrittenBy, dependsOnPriorLaunch, isRepeatable } from "../../analysis/dependence.ts";
import { Allocate, Copy, Gather, isGlobal, Load, Store } from "../../ir/block/memory.ts";
import { requestedStages } from "../../ir/block/pipelining.ts";
import type { GridOp } from "../../ir/block/program.ts";
import { teamOf } from "../../ir/block/roles.ts";
import { Dot } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, registersOf, TensorType, tileType } from "../../ir/block/types.ts";
import { gridsOf } from "../../ir/kernels.ts";
import { product } from "../../layout/extent.ts";
import { registersByRun } from "../../layout/slicing.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";

/** Left for addresses and counters, and for the share of any warps that only copy. */
const reservedRegisters = 80;

const isFromTensor = (op: Operation): boolean =>
  op.is(Load) ? isGlobal(op.window) : op.is(Gather) && op.base.type instanceof TensorType;

const sizesOf = (values: readonly Value[]): number[] => values.filter(isTile).map(registersOf);

/** A scalar is the same in all lanes, and needs no register of theirs. A run that repeats one element needs one. */
function sizeOf(load: Operation): number {
  const { result } = load;
  const runs = load.is(Gather) ? load.runs : undefined;
  if (!isTile(result)) return 0;
  return Math.min(
    registersOf(result),
    runs?.repeats ? registersByRun(layoutOf(result), runs.axis, runs.run).length : Infinity,
  );
}

const elementsOf = ({ result }: Operation): number => (isTile(result) ? product(tileType(result).shape) : 1);

/** What the loop leaves free, if it holds its carried tiles and the largest of its others. */
function spareRegisters(loop: flow.ForOp, { limits, waveSize }: Target): number {
  const available = Math.min(limits.registersPerThread, limits.registersPerSm / (teamOf(loop).warps * waveSize));
  const passing = loop.nested.flatMap(({ results }) => results).filter(({ users }) => !users.has(loop.body.terminator));
  return sizesOf(loop.results).reduce(
    (left, size) => left - size,
    available - reservedRegisters - Math.max(0, ...sizesOf(passing)),
  );
}

/** Takes along the arithmetic that the load needs, unless it needs more than that. */
export function moveBefore(obstacle: Operation, load: Operation): boolean {
  const { operations, owner } = obstacle.region;
  const inputs = backwardSlice(load.operands, owner);
  const needed = operations
    .slice(operations.indexOf(obstacle))
    .filter((op) => op === load || op.results.some((result) => inputs.has(result)));
  if (!needed.every((op) => op.regions.length === 0 && (op === load || isPure(op) || op.is(Allocate)))) return false;
  const next = operations.slice(operations.indexOf(obstacle)).find((op) => !needed.includes(op));
  if (next) for (const op of needed) op.moveBefore(next);
  return true;
}

/** In their order, as far as the registers go. */
function hoist(loads: readonly Operation[], obstacle: Operation, registers: number): void {
  let spare = registers;
  for (const load of loads) if (sizeOf(load) <= spare && moveBefore(obstacle, load)) spare -= sizeOf(load);
}

function hoistOverLoop(loop: flow.ForOp, written: ReadonlySet<Value | undefined>, target: Target): void {
  const loads = loop.region.operations.filter(
    (op) => loop.precedes(op) && isFromTensor(op) && isRepeatable(op.result, written),
  );
  // A residual comes from far, and a bias, which all the rows share, from the first cache.
  loads.sort((a, b) => elementsOf(b) - elementsOf(a) || sizeOf(a) - sizeOf(b));
  hoist(loads, loop, Math.max(0, spareRegisters(loop, target)));
}

/** A load between two products, as of an attention's mask, is made before the first. */
function hoistOverProduct(loop: flow.ForOp, written: ReadonlySet<Value | undefined>, target: Target): void {
  const { operations } = loop.body;
  const [first, last] = [operations.find((op) => op.is(Dot)), operations.findLast((op) => op.is(Dot))];
  if (!first || !last) return;
  const loads = operations.filter(
    (op) =>
      first.precedes(op) && op.precedes(last) && op.is(Gather) && isFromTensor(op) && isRepeatable(op.result, written),
  );
  hoist(loads, first, Math.max(0, spareRegisters(loop, target)));
}

/** What a few scales or offsets take, which hardly costs a kernel occupancy. */
const mostSmallRegisters = 8;

/** One product hides a load's latency, and any more only hold its registers. */
function sinkToLastProduct(load: Operation, products: readonly Operation[]): void {
  const readers = [...load.result.users].map((user) => user.ancestorIn(load.region) as Operation);
  const passed = products.filter((op) => load.precedes(op) && readers.every((reader) => op.precedes(reader)));
  if (passed.length > 1) load.moveBefore(passed[passed.length - 1]);
}

/** Products and their barriers keep a vendor's compiler from moving a load. So among them, small ones come first, and large ones late. */
function placeAmongProducts({ operations }: Region, written: ReadonlySet<Value | undefined>): void {
  const products = operations.filter((op) => op.is(Dot));
  const first = operations.find((op) => op.is(Copy) || op.is(Store) || op.is(Dot));
  if (!first || products.length === 0) return;
  const loads = operations.filter((op) => isFromTensor(op) && isRepeatable(op.result, written));
  hoist(
    loads.filter((op) => first.precedes(op)),
    first,
    mostSmallRegisters,
  );
  for (const load of loads) if (sizeOf(load) > mostSmallRegisters) sinkToLastProduct(load, products);
}

/** More would keep the next launch's blocks off the multiprocessor. */
const mostEarlyRegisters = 96;

function hoistAboveLaunchWait(grid: GridOp): void {
  const { operations } = grid.body;
  const first = operations.find(dependsOnPriorLaunch);
  if (!first) return;
  const loads = operations.filter((op) => first.precedes(op) && isFromTensor(op) && !dependsOnPriorLaunch(op));
  loads.sort((a, b) => sizeOf(b) - sizeOf(a));
  hoist(loads, first, mostEarlyRegisters);
}

/** A vendor's compiler moves no load over the barriers of an exchange among warps, so a residual's would start only when the sums are ready. */
function hoistOverExchanges({ body: { operations } }: GridOp, written: ReadonlySet<Value | undefined>): void {
  const first = operations.find((op) => op.is(Store) && !isGlobal(op.window));
  if (!first) return;
  const loads = operations.filter((op) => first.precedes(op) && isFromTensor(op) && isRepeatable(op.result, written));
  hoist(
    loads.filter((op) => sizeOf(op) === 1),
    first,
    mostSmallRegisters,
  );
}

export const hoistLoads: ProgramPass = {
  name: "hoist-loads",
  run(program, { target }) {
    for (const grid of gridsOf(program)) {
      const written = buffersWrittenBy(grid);
      for (const { body } of [grid, ...grid.findAll(flow.For)]) placeAmongProducts(body, written);
      const last = grid.body.operations.filter((op) => op.is(flow.For)).at(-1);
      if (last && requestedStages.of(last))
        for (const pass of [hoistOverProduct, hoistOverLoop]) pass(last, written, target);
      else if (target.awaitPriorLaunch && program.options?.earlyLaunch) {
        hoistAboveLaunchWait(grid);
        hoistOverExchanges(grid, written);
      }
    }
  },
};
