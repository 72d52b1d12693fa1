import type { Operation } from "@core/ir";
import type { GeneratedProgram, Variant } from "@core/runtime";
import { emitSource, type SourceLanguage } from "./codegen/emit.ts";
import { runnablePlan, writePlan } from "./codegen/launch-plan.ts";
import { textOf } from "./codegen/writer.ts";
import { lower } from "./passes/stages.ts";
import { cachedSource } from "./source-cache.ts";
import type { Target } from "./target/target.ts";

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
