import type { Operation } from "@core/ir";
import type { Variant } from "@core/runtime";
import { emitSource, type GeneratedProgram, lower, planLaunches, type Target } from "@dialect/gpu-layout";
import { cudaLanguage } from "./source/language.ts";

/** A block program as CUDA source, with the plan by which the host launches its kernels. */
export function generateCuda(source: Operation, variant: Variant, target: Target): GeneratedProgram {
  const { program } = lower(source, variant, target);
  return {
    source: emitSource(program, cudaLanguage),
    fastMath: program.options?.fastMath,
    plan: planLaunches(program, target.waveSize),
  };
}
