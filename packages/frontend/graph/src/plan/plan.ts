/** What a fused graph does on any device: its launches in order, and where in one arena each buffer between them lies. */

import type { Operation, Value } from "@core/ir";
import type { Configuration, TargetInfo } from "@core/runtime";
import type { KernelLibrary } from "@frontend/tracer";
import { fixedValues, sizedValues } from "../analysis/fixed.ts";
import {
  Attend,
  Call,
  Check,
  type CheckOp,
  type GraphOp,
  hasFreeSizes,
  isDepthwise,
  Kernel,
  type KernelOp,
} from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { bytesOf, checkFits } from "../lowering/kernel-argument.ts";
import { type LoweredKernel, type Lowering, libraryProductIn, lower, loweringOf } from "../lowering/lower-kernel.ts";
import { type GraphOptions, halfTypeOf } from "../passes/pipeline.ts";
import { pinned } from "../sizes/decisions.ts";
import { type Lease, offsetsIn, type Stacked, stack } from "./arena.ts";

export interface Step extends Pick<Lowering, "written" | "preloads" | "asserts"> {
  readonly kernel: KernelOp;
  /** Equal for kernels that do the same. */
  readonly key: string;
  /** The same, whatever they check. A tiling suits them all. */
  readonly tuningKey: string;
  readonly checks: readonly CheckOp[];
  /** Those that are worth trying. */
  readonly tilings: readonly Configuration[];
  /** For the sizes of the example. Equal kernels give one program. */
  lower(tiling?: Configuration): LoweredKernel;
}

export interface Plan {
  readonly graph: GraphOp;
  /** The kernels that depend on no input and no free size. Each is run once, to make a weight. */
  readonly preparations: readonly Step[];
  /** Those that depend on free sizes alone, and their results. */
  readonly prelude: readonly Step[];
  readonly tables: Plan["arena"];
  readonly steps: readonly Step[];
  /** Inputs, outputs and weights have memory of their own. */
  readonly arena: readonly (Lease<Value> & Stacked)[];
  /** For each array that a user's kernel or a scatter updates where it lies, the last array that its memory becomes. */
  readonly aliases: ReadonlyMap<Value, Value>;
}

/** Nothing else may want the old elements, and that includes the same call by another name. */
const isOnlyFor = (kernel: KernelOp, buffer: Value): boolean =>
  buffer.hasOneUse && kernel.body.arguments[kernel.buffers.indexOf(buffer)].hasOneUse;

function findAliases(steps: readonly Step[], fixed: ReadonlySet<Value>): Map<Value, Value> {
  const aliases = new Map<Value, Value>();
  for (const { kernel, preloads } of steps.toReversed())
    for (const { result, from } of preloads)
      if (from && !fixed.has(from) && isOnlyFor(kernel, from)) aliases.set(from, aliases.get(result) ?? result);
  return aliases;
}

/**
 * A run's opening launch loads nothing ahead. So it lets the next start only once all earlier work has ended, which may have written the
 * model's inputs. A user's kernel would not do, since its grid may be empty.
 */
const openingAmong = (steps: readonly KernelOp[]): KernelOp | undefined =>
  steps.find(({ body }) => !body.first?.is(Call));

/** For each buffer that a kernel reads, and then each that it writes, whether it may load that while earlier launches still run. */
function settledIn(
  kernel: KernelOp,
  { written, preloads }: Lowering,
  weights: readonly boolean[],
  followsOpening: boolean,
): boolean[] {
  const isInput = (buffer: Value): boolean => followsOpening && !buffer.producer;
  const inPlace = preloads.filter(({ from }) => from && isInput(from) && isOnlyFor(kernel, from));
  return [
    ...kernel.buffers.map((buffer, at) => weights[at] || isInput(buffer)),
    ...written.map((buffer) => inPlace.some(({ result }) => result === buffer)),
  ];
}

function leasesOf(steps: readonly Step[], kept: readonly Value[], aliases: Plan["aliases"]): Lease<Value>[] {
  const times = new Map<Operation | undefined, number>(steps.map(({ kernel }, time) => [kernel, time]));
  // From the last to the first, so that each buffer ends up with the time of the earliest array in it.
  const births = new Map([...aliases].map(([value, alias]) => [alias, times.get(value.producer) ?? 0]));
  return steps.flatMap(({ written }, time) =>
    written
      .filter((value) => !kept.includes(value) && !aliases.has(value))
      .map((value) => ({
        buffer: value,
        bytes: bytesOf(arrayType(value)),
        born: births.get(value) ?? time,
        dies: Math.max(time, ...[...value.users].map((user) => times.get(user) ?? steps.length)),
      })),
  );
}

/** Takes a graph that `optimiseGraph` has fused. */
export function planGraph(graph: GraphOp, library: KernelLibrary, target: TargetInfo, options: GraphOptions): Plan {
  const [fixed, sized] = [fixedValues(graph), sizedValues(graph)];
  const programs = new Map<string, LoweredKernel>();
  const kernels = graph.body.operations.filter((op) => op.is(Kernel));
  // One weight may be made from another just before, and a table just before a run.
  const isWeight = (buffer: Value): boolean => fixed.has(buffer) && !sized.has(buffer);
  const opening = openingAmong(kernels.filter(({ results }) => !fixed.has(results[0])));
  const stepOf = (kernel: KernelOp): Step => {
    // A fixed value is worth computing exactly. It is made apart from a run, and so has no scratch.
    const isFixed = fixed.has(kernel.results[0]);
    const lowering = loweringOf(kernel, target, !isFixed);
    const fastMath = kernel.body.first?.is(Call)
      ? undefined
      : !isFixed && (options.fastMath ?? halfTypeOf(options) !== undefined);
    const { written, preloads, asserts } = lowering;
    const weights = kernel.buffers.map((buffer) => !isFixed && isWeight(buffer));
    const settled = kernel === opening ? [] : settledIn(kernel, lowering, weights, opening?.precedes(kernel) === true);
    const key = `${isFixed} ${settled.map(Number)} ${lowering.text}`;
    const tuningKey = `${isFixed} ${weights.map(Number)} ${lowering.work}`;
    const isFree = kernel.nested.some(hasFreeSizes);
    const product = isFixed ? undefined : libraryProductIn(kernel);
    const tf32 = product && !target.processor && options.tf32;
    const lowered = (tiling: Configuration = {}): LoweredKernel => {
      const name = key + JSON.stringify(tiling);
      const made = programs.get(name) ?? lower(lowering, library.tiled(tiling), { fastMath, tf32, settled });
      if (!isFree) programs.set(name, made);
      return made;
    };
    const isTuned = product && !target.processor && !isDepthwise(product);
    const tilings = isTuned ? library.tilings[product.is(Attend) ? "attention" : "product"] : [];
    return {
      kernel,
      key,
      tuningKey,
      checks: kernel.findAll(Check),
      tilings,
      lower: lowered,
      written,
      preloads,
      asserts,
    };
  };
  for (const { buffers, results } of kernels) for (const buffer of [...buffers, ...results]) checkFits(buffer);
  const stepsThat = (suits: (result: Value) => boolean): Step[] =>
    kernels.filter(({ results }) => suits(results[0])).map(stepOf);
  const [prelude, steps] = [
    stepsThat((value) => fixed.has(value) && sized.has(value)),
    stepsThat((value) => !fixed.has(value)),
  ];
  const aliases = findAliases(steps, fixed);
  return {
    graph,
    preparations: stepsThat((value) => fixed.has(value) && !sized.has(value)),
    prelude,
    tables: stack(leasesOf(prelude, [], new Map())),
    steps,
    arena: stack(leasesOf(steps, graph.body.terminator.operands, aliases)),
    aliases,
  };
}

/** Of a plan with no free size: the offset of each buffer in its arena, and all the memory between its kernels. */
export function memoryOf({ arena, steps }: Plan): { offsets: number[]; scratchBytes: number } {
  const { offsets, bytes } = offsetsIn(arena, pinned);
  const partials = steps.flatMap((step) => step.lower().scratch.map((type) => pinned(bytesOf(type))));
  return { offsets, scratchBytes: bytes + Math.max(0, ...partials) };
}
