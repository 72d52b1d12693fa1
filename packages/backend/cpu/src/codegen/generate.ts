/** A block program as C, with the plan by which the host launches its kernels. */
import { elementOf, type Operation, runPasses } from "@core/ir";
import type { GeneratedProgram, KernelPlan, LaunchPlan, ProcessorInfo, TargetInfo, Variant } from "@core/runtime";
import { block, cachedSource, runnablePlan, type WrittenPlan, writeHost } from "@dialect/gpu-layout";
import { emitKernel, parametersOf } from "./kernel.ts";
import { carriesMemory, countPoints, processorPasses } from "./passes.ts";
import { preludeFor } from "./prelude.ts";
import { isSupported } from "./statements.ts";
import type { FaultSite } from "./writer.ts";

export interface ProcessorTarget extends TargetInfo {
  readonly processor: ProcessorInfo;
}

/** A kernel's `sharedBytes` are its scratch memory, and its first parameters the extents of its grid. */
export interface ProcessorPlan extends LaunchPlan, WrittenPlan {
  /** By their numbers, less 1. */
  readonly sites: readonly FaultSite[];
}

export const entryOf = (kernel: number): string => `kernel_${kernel}`;

/** An op inside a grid for which there is no C, if the program has one. */
export const unsupportedIn = (program: Operation): Operation | undefined =>
  program
    .findAll(block.Grid)
    .flatMap(({ nested }) => nested)
    .find((op) => !isSupported(op) || carriesMemory(op));

function write(source: block.ProgramOp, variant: Variant, { processor }: ProcessorTarget) {
  const program = source.clone();
  runPasses(program, processorPasses, variant);
  const grids = program.findAll(block.Grid);
  const [unit, sites] = [
    { processor, facts: block.factsOf(program), routines: new Map<string, string>() },
    [] as FaultSite[],
  ];
  const emitted = grids.map((grid, at) => emitKernel(entryOf(at), grid, unit, sites));
  const calls = grids.map((grid) => ({ blocks: countPoints(grid), values: parametersOf(grid) }));
  const kernels = calls.map(
    ({ values }, at): KernelPlan => ({
      name: program.symbol,
      threads: 1,
      sharedBytes: emitted[at].scratchBytes,
      clusterSize: 1,
      persistent: false,
      notes: [],
      parameters: values.map(({ type }) =>
        type instanceof block.TensorType ? { kind: "pointer" } : { kind: "scalar", dtype: elementOf(type) },
      ),
    }),
  );
  const journal = program.messages && { position: program.parameters.length - 1, messages: program.messages };
  return {
    source: [preludeFor(processor), ...unit.routines.values(), ...emitted.map(({ text }) => text), ""].join("\n"),
    plan: { ...writeHost(program, calls), journal, kernels, sites },
  };
}

export function generate(program: block.ProgramOp, variant: Variant, target: ProcessorTarget): GeneratedProgram {
  const { source, plan } = cachedSource(program, variant, target, () => write(program, variant, target));
  return { source, plan: runnablePlan(plan) };
}
