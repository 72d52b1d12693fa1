import { print } from "@core/ir";
import { alignedVariant, formatReport, type Report } from "@core/runtime";
import { type GeneratedProgram, lower } from "@dialect/gpu-layout";
import type { Kernel } from "@dialect/gpu-layout/lang";
import { backendFor } from "../../backends.ts";
import type { Stage, TargetFlags } from "../flags.ts";
import { loadKernels, loadOneKernel } from "../kernel-file.ts";
import { chosenSizes, configured } from "../settings.ts";

interface CompileFlags extends TargetFlags {
  readonly emit?: Stage;
  readonly json?: boolean;
}

export async function compile(file: string, flags: CompileFlags): Promise<boolean> {
  const { compiler } = backendFor(flags.target);
  if (flags.emit) {
    const { kernel } = await loadOneKernel(file);
    console.log(stagesOf(kernel, flags)[flags.emit]().trimEnd());
    return true;
  }
  const reports = (await loadKernels(file)).map(({ kernel }) => stagesOf(kernel, flags).report());
  const report = {
    target: flags.target,
    scratchBytes: reports.reduce((sum, { scratchBytes }) => sum + scratchBytes, 0),
    kernels: reports.flatMap(({ kernels }) => kernels),
  };
  const missing = compiler.whyMissing();
  if (missing) console.error(`note: registers, spills and occupancy are unknown, since ${missing}`);
  console.log(flags.json ? asJson(report) : formatReport(report));
  return true;
}

function stagesOf(exported: Kernel, flags: TargetFlags): Record<Stage, () => string> & { report(): Report } {
  const kernel = configured(exported, flags);
  const backend = backendFor(flags.target);
  const target = backend.target(flags.target);
  const sizes = chosenSizes(kernel, flags, kernel.signature.staticSizes);
  const variant = alignedVariant(kernel.signature);
  const lowered = (until: "layout" | "schedule" | "thread"): string =>
    print(lower(kernel.program(target, sizes), variant, target, { until }).program);
  const generated = (): GeneratedProgram => backend.generate(kernel.program(target, sizes), variant, target);
  return {
    tile: () => print(kernel.trace(target, sizes)),
    block: () => print(kernel.program(target, sizes)),
    layout: () => lowered("layout"),
    schedule: () => lowered("schedule"),
    thread: () => lowered("thread"),
    source: () => generated().source,
    ptx: () => backend.compiler.assemble(generated(), target),
    report: () => backend.report(generated(), target),
  };
}

/** Scripts rely on these fields, so they are listed, and do not follow `Report`. */
function asJson(report: Report): string {
  const fields = ["target", "scratchBytes", "kernels", "name", "registers", "spillBytes", "sharedBytes", "blocksPerSm"];
  return JSON.stringify(report, fields, 2);
}
