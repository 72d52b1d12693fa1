/** What a fused graph does on any device: its launches in order, and where in one arena each buffer between them lies. */

import type { Operation, Value } from "@core/ir";
import type { Configuration, TargetInfo } from "@core/runtime";
import type { KernelLibrary } from "@frontend/tracer";
import { fixedValues } from "../analysis/fixed.ts";
import { Attend, Call, Check, type CheckOp, type GraphOp, Kernel, type KernelOp } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { bytesOf, checkFits } from "../lowering/kernel-argument.ts";
import { type LoweredKernel, type Lowering, libraryProductIn, lower, loweringOf } from "../lowering/lower-kernel.ts";
import { type GraphOptions, halfTypeOf } from "../passes/pipeline.ts";

export interface Step extends Pick<Lowering, "written" | "preloads" | "asserts"> {
  readonly kernel: KernelOp;
  /** Equal for kernels that do the same. */
  readonly key: string;
  /** The same, whatever they check. A tiling suits them all. */
  readonly tuningKey: string;
  readonly checks: readonly CheckOp[];
  /** Those that are worth trying. */
  readonly tilings: readonly Configuration[];
  lowered(tiling?: Configuration): LoweredKernel;
}

/** A buffer's place in the arena, in bytes, and the first and the last step that need it there. */
interface Lease {
  readonly buffer: Value;
  readonly offset: number;
  readonly born: number;
  readonly dies: number;
}

export interface Plan {
  readonly graph: GraphOp;
  /** The kernels that read no input, by their result. Each is run once, to make a weight. */
  readonly preparations: ReadonlyMap<Value, Step>;
  readonly steps: readonly Step[];
  /** Inputs, outputs and weights have memory of their own. */
  readonly arena: readonly Lease[];
  readonly scratchBytes: number;
  /** For each array that a user's kernel updates where it lies, the last array that its memory becomes. */
  readonly aliases: ReadonlyMap<Value, Value>;
}

/** A line of the cache, and more than any copy engine asks for. */
const bufferAlignment = 256;

/** Nothing else may want the old elements, and that includes the same call by another name. */
function findAliases(steps: readonly Step[], fixed: ReadonlySet<Value>): Map<Value, Value> {
  const aliases = new Map<Value, Value>();
  for (const { kernel, preloads } of steps.toReversed()) {
    for (const { result, from } of preloads) {
      const isFree =
        from?.hasOneUse && !fixed.has(from) && kernel.body.arguments[kernel.buffers.indexOf(from)].hasOneUse;
      if (from && isFree) aliases.set(from, aliases.get(result) ?? result);
    }
  }
  return aliases;
}

/** The largest first, each at the lowest offset that is free for as long as it lives. */
function placeBuffers(
  steps: readonly Step[],
  outputs: readonly Value[],
  aliases: Plan["aliases"],
): Pick<Plan, "arena" | "scratchBytes"> {
  const times = new Map<Operation | undefined, number>(steps.map(({ kernel }, time) => [kernel, time]));
  // From the last to the first, so that each buffer ends up with the time of the earliest array in it.
  const births = new Map([...aliases].map(([value, alias]) => [alias, times.get(value.producer) ?? 0]));
  const leases = steps.flatMap(({ written }, time) =>
    written
      .filter((value) => !outputs.includes(value) && !aliases.has(value))
      .map((value) => ({
        buffer: value,
        born: births.get(value) ?? time,
        dies: Math.max(time, ...[...value.users].map((user) => times.get(user) ?? time)),
        bytes: Math.ceil(bytesOf(arrayType(value)) / bufferAlignment) * bufferAlignment,
        offset: 0,
      })),
  );
  const placed: typeof leases = [];
  for (const lease of leases.sort((a, b) => b.bytes - a.bytes)) {
    const rivals = placed.filter(({ born, dies }) => born <= lease.dies && lease.born <= dies);
    for (const { offset, bytes } of rivals.sort((a, b) => a.offset - b.offset)) {
      if (lease.offset + lease.bytes > offset) lease.offset = Math.max(lease.offset, offset + bytes);
    }
    placed.push(lease);
  }
  return {
    arena: placed,
    scratchBytes: placed.reduce((end, { offset, bytes }) => Math.max(end, offset + bytes), 0),
  };
}

/** Takes a graph that `optimiseGraph` has fused. */
export function planGraph(graph: GraphOp, library: KernelLibrary, target: TargetInfo, options: GraphOptions): Plan {
  const fixed = fixedValues(graph);
  const programs = new Map<string, LoweredKernel>();
  const stepOf = (kernel: KernelOp): Step => {
    // A weight is worth computing exactly. It is made outside the arena, and so has no scratch.
    const isWeight = fixed.has(kernel.results[0]);
    const lowering = loweringOf(kernel, target, isWeight ? undefined : library);
    const fastMath = kernel.body.first?.is(Call)
      ? undefined
      : !isWeight && (options.fastMath ?? halfTypeOf(options) !== undefined);
    // One weight may be made from another just before.
    const weights = kernel.buffers.map((buffer) => !isWeight && fixed.has(buffer));
    const [key, tuningKey] = [lowering.text, lowering.work].map((text) => `${isWeight} ${weights.map(Number)} ${text}`);
    const lowered = (tiling: Configuration = {}): LoweredKernel => {
      const name = key + JSON.stringify(tiling);
      const made = programs.get(name) ?? lower(lowering, library.tiled(tiling), { fastMath, weights });
      programs.set(name, made);
      return made;
    };
    const product = isWeight ? undefined : libraryProductIn(kernel);
    const tilings = product ? library.tilings[product.is(Attend) ? "attention" : "product"] : [];
    const { written, preloads, asserts } = lowering;
    return { kernel, key, tuningKey, checks: kernel.findAll(Check), tilings, lowered, written, preloads, asserts };
  };
  const kernels = graph.body.operations.filter((op) => op.is(Kernel));
  for (const { buffers, results } of kernels) for (const buffer of [...buffers, ...results]) checkFits(buffer);
  const steps = kernels.filter(({ results }) => !fixed.has(results[0])).map(stepOf);
  const aliases = findAliases(steps, fixed);
  return {
    graph,
    preparations: new Map(
      kernels.filter(({ results }) => fixed.has(results[0])).map((kernel) => [kernel.result, stepOf(kernel)]),
    ),
    steps,
    aliases,
    ...placeBuffers(steps, graph.body.terminator.operands, aliases),
  };
}
