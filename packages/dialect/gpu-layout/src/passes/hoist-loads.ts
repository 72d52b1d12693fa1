/**
 * What an epilogue loads, such as a bias, is loaded before the pipelined loop, as far as the registers go. The loop then
 * hides its latency.
 */
import { flow, isPure, type Operation, type Value } from "@core/ir";
import { Gather, isGlobal, Load } from "../block/memory.ts";
import { requestedStages } from "../block/pipelining.ts";
import { teamOf } from "../block/roles.ts";
import { isTile, registersOf, TensorType } from "../block/types.ts";
import type { Target } from "../target.ts";
import { gridsOf, type ProgramPass } from "./compilation.ts";
import { backwardSlice, buffersWrittenBy, isRepeatable } from "./dependence.ts";

/** Left for addresses and counters, and for the share of any warps that only copy. */
const reservedRegisters = 80;

const isFromTensor = (op: Operation): boolean =>
  op.is(Load) ? isGlobal(op.window) : op.is(Gather) && op.base.type instanceof TensorType;

const sizesOf = (values: readonly Value[]): number[] => values.filter(isTile).map(registersOf);

/** A scalar is the same in all lanes, and needs no register of theirs. */
const sizeOf = ({ result }: Operation): number => (isTile(result) ? registersOf(result) : 0);

/** What the loop leaves free, if it holds its carried tiles and the largest of its others. */
function spareRegisters(loop: flow.ForOp, { limits, waveSize }: Target): number {
  const available = Math.min(limits.registersPerThread, limits.registersPerSm / (teamOf(loop).warps * waveSize));
  const passing = loop.nested.flatMap(({ results }) => results).filter(({ users }) => !users.has(loop.body.terminator));
  return sizesOf(loop.results).reduce(
    (left, size) => left - size,
    available - reservedRegisters - Math.max(0, ...sizesOf(passing)),
  );
}

function hoistOver(loop: flow.ForOp, written: ReadonlySet<Value | undefined>, target: Target): void {
  const { operations, owner } = loop.region;
  const later = operations.slice(operations.indexOf(loop) + 1);
  const loads = later.filter((op) => isFromTensor(op));
  let spare = spareRegisters(loop, target);
  for (const load of loads.sort((a, b) => sizeOf(a) - sizeOf(b))) {
    const inputs = backwardSlice([load.result], owner);
    const needed = [loop, ...later].filter(
      (op) => !op.precedes(loop) && op.results.some((result) => inputs.has(result)),
    );
    const isLight = (op: Operation): boolean => op.regions.length === 0 && (op === load || isPure(op));
    if (!needed.every(isLight) || !isRepeatable(load.result, written) || sizeOf(load) > Math.max(spare, 0)) continue;
    for (const op of needed) op.moveBefore(loop);
    spare -= sizeOf(load);
  }
}

export const hoistLoads: ProgramPass = {
  name: "hoist-loads",
  run(program, { target }) {
    for (const grid of gridsOf(program)) {
      const last = grid.body.operations.filter((op) => op.is(flow.For)).at(-1);
      if (last && requestedStages(last)) hoistOver(last, buffersWrittenBy(grid), target);
    }
  },
};
