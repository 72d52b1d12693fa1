import { basename, parse } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Refusal } from "@core/ir";
import type { Device } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { targetNamed } from "../../backends.ts";
import { chooseDevice } from "../../devices.ts";
import type { KernelExplanation, ModelExplanation } from "../../explain/explanation.ts";
import { explainKernel } from "../../explain/kernel.ts";
import { explainModel } from "../../explain/model.ts";
import { pageOf } from "../../explain/page.ts";
import { Sources } from "../../explain/sources.ts";
import type { DeviceFlags } from "../flags.ts";
import { loadKernels } from "../kernel-file.ts";
import { openModel } from "../model-file.ts";
import { graphOf } from "../model-inputs.ts";
import { withProgressBar } from "../progress.ts";
import { writeResult } from "../results.ts";
import { noteMissingCompiler, type Unit, unitOf } from "../units.ts";

interface ExplainFlags extends DeviceFlags {
  readonly target?: string;
  readonly output?: string;
}

interface Contents {
  readonly model?: ModelExplanation;
  readonly units: readonly Unit[];
  readonly names?: readonly string[];
}

async function contentsOf(file: string, flags: ExplainFlags, target: Target, timer?: Device): Promise<Contents> {
  const model = await openModel(file);
  if (model) return explainModel(() => graphOf(model, flags), flags, target, timer);
  const exported = await loadKernels(file);
  return { units: exported.map((each) => unitOf(each, flags, target)), names: exported.map(({ name }) => name) };
}

export async function explain(file: string, flags: ExplainFlags): Promise<boolean> {
  const output = flags.output ?? `${parse(file).name}.html`;
  if (!/\.html?$/i.test(output))
    throw new Refusal(`the page's name must end in .html, and ${JSON.stringify(output)} does not`);
  const chosen = chooseDevice(flags.device);
  const targetName = flags.target ?? (chosen.target.name === "cpu" ? "sm_90a" : chosen.target.name);
  const target = targetNamed(targetName);
  // Unasked, only a card that is the target times anything.
  const isTimed = flags.device !== "auto" || chosen.target.name === targetName;
  const { model, units, names } = await contentsOf(file, flags, target, isTimed ? chosen : undefined);

  const sources = new Sources();
  const kernels: KernelExplanation[] = [];
  await withProgressBar(async (show) => {
    for (const [done, unit] of units.entries()) {
      show({ phase: "compiling", done, total: units.length });
      await setImmediate();
      kernels.push(explainKernel(unit, target, sources, names?.[done]));
    }
  }, true);

  noteMissingCompiler(targetName);
  const { name, waveSize, sharedBytes } = target;
  const page = pageOf({
    title: basename(file),
    target: { name, waveSize, sharedBytes },
    files: sources.files,
    kernels,
    model,
  });

  await writeResult(output, page);
  console.log(output);
  return true;
}
