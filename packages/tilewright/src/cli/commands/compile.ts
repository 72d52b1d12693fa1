import { print, Refusal } from "@core/ir";
import { formatReport, type GeneratedProgram, type Report } from "@core/runtime";
import { lower, type Target } from "@dialect/gpu-layout";
import { backendFor } from "../../backends.ts";
import type { Stage, TargetFlags } from "../flags.ts";
import { loadKernels, loadOneKernel } from "../kernel-file.ts";
import { openModel } from "../model-file.ts";
import { blockText, launchesOf, type Subject, type Unit, unitOf } from "../units.ts";

interface CompileFlags extends TargetFlags {
  readonly emit?: Stage;
  readonly json?: boolean;
}

async function kernelsIn(file: string, flags: CompileFlags, target: Target): Promise<Subject> {
  const exported = flags.emit ? [await loadOneKernel(file)] : await loadKernels(file);
  return { units: exported.map((each) => unitOf(each, flags, target)), scratchBytes: 0 };
}

export async function compile(file: string, flags: CompileFlags): Promise<boolean> {
  const backend = backendFor(flags.target);
  const target = backend.target(flags.target);
  const model = await openModel(file);
  const { units, scratchBytes, graph } = model
    ? launchesOf(model, flags, target)
    : await kernelsIn(file, flags, target);
  const generated = (unit: Unit): GeneratedProgram => backend.generate(unit.block(), unit.variant, target);
  const { emit } = flags;
  if (emit === "graph") {
    if (!graph)
      throw new Refusal(`${file} is no model, and so has no graph`, { notes: ["a kernel's first stage is tile"] });
    console.log(graph().trimEnd());
  } else if (emit) {
    const textOf = (unit: Unit): string => {
      if (emit === "tile" || emit === "block")
        return emit === "tile" && unit.traced ? print(unit.traced()) : blockText(unit);
      if (emit === "source" || emit === "ptx")
        return emit === "ptx" ? backend.compiler.assemble(generated(unit), target) : generated(unit).source;
      return print(lower(unit.block(), unit.variant, target, { until: emit }).program);
    };
    for (const unit of new Set(units)) console.log(textOf(unit).trimEnd());
  } else {
    const reports = new Map([...new Set(units)].map((unit) => [unit, backend.report(generated(unit), target)]));
    const report = {
      target: flags.target,
      scratchBytes,
      kernels: units.flatMap((unit) => reports.get(unit)?.kernels ?? []),
    };
    const missing = backend.compiler.whyMissing();
    if (missing) console.error(`note: registers, spills and occupancy are unknown, since ${missing}`);
    console.log(flags.json ? asJson(report) : formatReport(report));
  }
  return true;
}

/** Scripts rely on these fields, so they are listed, and do not follow `Report`. */
function asJson(report: Report): string {
  const fields = ["target", "scratchBytes", "kernels", "name", "registers", "spillBytes", "sharedBytes", "blocksPerSm"];
  return JSON.stringify(report, fields, 2);
}
