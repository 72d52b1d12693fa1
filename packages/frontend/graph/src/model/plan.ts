/** What a fused graph does on any device: its launches in order, and where in one arena each buffer between them lies. */

import { type Operation, print, type Value } from "@core/ir";
import type { Configuration, TargetInfo } from "@core/runtime";
import { Attend, type GraphOp, Kernel, type KernelOp } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { isProduct } from "../fusion/memory-views.ts";
import type { KernelLibrary } from "../library.ts";
import { bytesOf, checkFits } from "../lowering/kernel-argument.ts";
import { type LoweredKernel, lowerKernel } from "../lowering/lower-kernel.ts";
import { fixedValues } from "../passes/fixed.ts";
import type { GraphOptions } from "../passes/pipeline.ts";

export interface Step {
  readonly kernel: KernelOp;
  /** Equal for kernels that do the same. */
  readonly key: string;
  /** Those that are worth trying. */
  readonly tilings: readonly Configuration[];
  lowered(tiling?: Configuration): LoweredKernel;
}

export interface Plan {
  readonly graph: GraphOp;
  /** The kernels that read no input, by their result. Each is run once, to make a weight. */
  readonly preparations: ReadonlyMap<Value, Step>;
  readonly steps: readonly Step[];
  /** In bytes. Inputs, outputs and weights have memory of their own. */
  readonly offsets: ReadonlyMap<Value, number>;
  readonly scratchBytes: number;
}

/** A line of the cache, and more than any copy engine asks for. */
const bufferAlignment = 256;

/** The largest first, each at the lowest offset that is free for as long as it lives. */
function placeBuffers(kernels: readonly KernelOp[], outputs: readonly Value[]): Pick<Plan, "offsets" | "scratchBytes"> {
  const times = new Map<Operation, number>(kernels.map((kernel, time) => [kernel, time]));
  const buffers = kernels.flatMap(({ results }, born) =>
    results
      .filter((value) => !outputs.includes(value))
      .map((value) => ({
        value,
        born,
        dies: Math.max(born, ...[...value.users].map((user) => times.get(user) ?? born)),
        bytes: Math.ceil(bytesOf(arrayType(value)) / bufferAlignment) * bufferAlignment,
        offset: 0,
      })),
  );
  const placed: typeof buffers = [];
  for (const buffer of buffers.sort((a, b) => b.bytes - a.bytes)) {
    const rivals = placed.filter(({ born, dies }) => born <= buffer.dies && buffer.born <= dies);
    for (const { offset, bytes } of rivals.sort((a, b) => a.offset - b.offset)) {
      if (buffer.offset + buffer.bytes > offset) buffer.offset = Math.max(buffer.offset, offset + bytes);
    }
    placed.push(buffer);
  }
  return {
    offsets: new Map(placed.map(({ value, offset }) => [value, offset])),
    scratchBytes: placed.reduce((end, { offset, bytes }) => Math.max(end, offset + bytes), 0),
  };
}

/** Takes a graph that `optimiseGraph` has fused. */
export function planGraph(graph: GraphOp, library: KernelLibrary, target: TargetInfo, options: GraphOptions): Plan {
  const fixed = fixedValues(graph);
  const lowered = new Map<string, LoweredKernel>();
  const stepOf = (kernel: KernelOp): Step => {
    const key = keyOf(kernel);
    // A weight is worth computing exactly.
    const fastMath = !fixed.has(kernel.results[0]) && (options.fastMath ?? options.fp16 ?? false);
    const lower = (tiling: Configuration = {}): LoweredKernel => {
      const name = key + JSON.stringify(tiling);
      const made = lowered.get(name) ?? lowerKernel(kernel, library.tiled(tiling), target, fastMath);
      lowered.set(name, made);
      return made;
    };
    const product = fixed.has(kernel.results[0]) ? undefined : kernel.body.operations.findLast(isProduct);
    const tilings = product ? library.tilings[product.is(Attend) ? "attention" : "product"] : [];
    return { kernel, key, tilings, lowered: lower };
  };
  const keyOf = ({ body, results }: KernelOp): string => {
    const anonymous = Kernel.create({ buffers: [] }, []);
    const mapping = new Map(body.arguments.map((argument) => [argument, anonymous.body.addArgument(argument.type)]));
    for (const op of body.operations) anonymous.body.insert(op.clone(mapping));
    return `${fixed.has(results[0])} ${print(anonymous)}`;
  };
  const kernels = graph.body.operations.filter((op) => op.is(Kernel));
  for (const { buffers, results } of kernels) for (const buffer of [...buffers, ...results]) checkFits(buffer);
  const running = kernels.filter(({ results }) => !fixed.has(results[0]));
  return {
    graph,
    preparations: new Map(
      kernels.filter(({ results }) => fixed.has(results[0])).map((kernel) => [kernel.result, stepOf(kernel)]),
    ),
    steps: running.map(stepOf),
    ...placeBuffers(running, graph.body.terminator.operands),
  };
}
