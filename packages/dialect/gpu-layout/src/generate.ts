import type { Operation } from "@core/ir";
import type { GeneratedProgram, Variant } from "@core/runtime";
import { lower } from "./passes/pipeline.ts";
import { emitSource, type SourceLanguage } from "./source/emit.ts";
import { textOf } from "./source/writer.ts";
import { cachedSource } from "./source-cache.ts";
import type { Target } from "./target.ts";
import { runnablePlan, writePlan } from "./thread/launch-plan.ts";

/** Gives a block program as source, with the plan by which the host launches its kernels. */
export type Generate = (source: Operation, variant: Variant, target: Target) => GeneratedProgram;

export const generatorFor =
  (language: SourceLanguage): Generate =>
  (source, variant, target) => {
    const { plan, ...text } = cachedSource(source, variant, target, () => {
      const { program } = lower(source, variant, target);
      const lines = emitSource(program, language);
      return {
        source: textOf(lines),
        origins: lines.map(({ origin }) => origin),
        fastMath: program.options?.fastMath,
        plan: writePlan(program, target.waveSize),
      };
    });
    return { ...text, plan: runnablePlan(plan) };
  };
