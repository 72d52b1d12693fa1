import { print, Refusal } from "@core/ir";
import { formatReport, type GeneratedProgram, type Report } from "@core/runtime";
import { lower } from "@dialect/gpu-layout";
import { isStored, storeModel } from "../../ahead-of-time.ts";
import { backendFor, targetNamed } from "../../backends.ts";
import type { Stage, TargetFlags } from "../flags.ts";
import { refuseToReplaceInput } from "../inputs-read.ts";
import { loadKernels, loadOneKernel } from "../kernel-file.ts";
import { type ModelFile, openModel } from "../model-file.ts";
import { settledSource } from "../model-inputs.ts";
import { withCompilingBar } from "../progress.ts";
import { divertConsole, printResult, writeResult } from "../results.ts";
import { blockText, noteMissingCompiler, type Subject, subjectOf, tileText, type Unit, unitOf } from "../units.ts";

interface CompileFlags extends TargetFlags {
  readonly emit?: Stage;
  readonly json?: boolean;
  readonly output?: string;
  readonly range?: ReadonlyMap<string, { readonly min: number; readonly max: number }>;
}

async function kernelsIn(file: string, flags: CompileFlags): Promise<Subject> {
  const exported = flags.emit || flags.output ? [await loadOneKernel(file)] : await loadKernels(file);
  return { units: exported.map((each) => unitOf(each, flags, targetNamed(flags.target))), scratchBytes: 0 };
}

const generated = (unit: Unit, target: string): GeneratedProgram =>
  backendFor(target).generate(unit.block(), unit.variant, targetNamed(target));

function textOf(unit: Unit, stage: Exclude<Stage, "graph">, target: string): string {
  switch (stage) {
    case "tile":
      return tileText(unit);
    case "block":
      return blockText(unit);
    case "source":
      return generated(unit, target).source;
    case "ptx":
      return backendFor(target).compiler.assemble(generated(unit, target), targetNamed(target));
    default:
      return print(lower(unit.block(), unit.variant, targetNamed(target), { until: stage }).program);
  }
}

function printStage(file: string, { units, graph }: Subject, stage: Stage, target: string): void {
  if (stage !== "graph") for (const unit of new Set(units)) printResult(textOf(unit, stage, target));
  else if (graph) printResult(graph());
  else throw new Refusal(`${file} is no model, and so has no graph`, { notes: ["a kernel's first stage is tile"] });
}

function reportOf({ units, scratchBytes }: Subject, target: string): Report {
  const { report } = backendFor(target);
  const reports = new Map(
    [...new Set(units)].map((unit) => [unit, report(generated(unit, target), targetNamed(target))]),
  );
  noteMissingCompiler(target);
  return { target, scratchBytes, kernels: units.flatMap((unit) => reports.get(unit)?.kernels ?? []) };
}

function printReport(report: Report, { json }: CompileFlags): void {
  // Scripts rely on these fields, so they are listed, and do not follow `Report`.
  const fields = ["target", "scratchBytes", "kernels", "name", "registers", "spillBytes", "sharedBytes", "blocksPerSm"];
  printResult(json ? JSON.stringify(report, fields, 2) : formatReport(report));
}

function store(model: ModelFile, output: string, flags: CompileFlags): Promise<Report> {
  if (!isStored(output)) throw new Refusal(`a model is written to a .tw file, not to ${output}`);
  const { target, fp16, bf16, tf32, fastMath, range = new Map() } = flags;
  const twice = [...range.keys()].find((name) => flags.dim?.has(name));
  if (twice !== undefined) throw new Refusal(`${twice} has both a --dim and a --range`);
  const dim =
    range.size > 0
      ? new Map([...(flags.dim ?? []), ...[...range].map(([name, { max }]) => [name, max] as const)])
      : flags.dim;
  const [source, shapes] = settledSource(model, { ...flags, dim }, [...range.keys()]);
  const sizes = range.size > 0 ? Object.fromEntries(range) : undefined;
  refuseToReplaceInput(output);
  const fixed = model.source.inputs.filter(({ name }) => !source.inputs.some((input) => input.name === name));
  for (const { name } of fixed)
    console.error(`note: the value of ${name} is built in, so ${output} does not take that input`);
  return withCompilingBar((onProgress) =>
    storeModel(source, output, { target, shapes, sizes, fp16, bf16, tf32, fastMath, onProgress }),
  );
}

async function exportKernel({ block }: Unit, output: string, target: string): Promise<void> {
  const { exports } = backendFor(target);
  const [, source] = Object.entries(exports).find(([extension]) => output.toLowerCase().endsWith(extension)) ?? [];
  if (!source)
    throw new Refusal(
      `a kernel for ${target} is written to a ${Object.keys(exports).join(" or ")} file, not to ${output}`,
    );
  await writeResult(output, source(block(), targetNamed(target)));
}

export async function compile(file: string, flags: CompileFlags): Promise<boolean> {
  divertConsole();
  const { emit, output, target } = flags;
  const known = targetNamed(target);
  const model = await openModel(file);
  if (flags.range && !(model && output)) throw new Refusal("--range is for a model that --output writes");
  if (model?.report?.target === target && !emit && !output) printReport(model.report, flags);
  else if (model && output) printReport(await store(model, output, flags), flags);
  else {
    const subject = model ? subjectOf(model, flags, known) : await kernelsIn(file, flags);
    if (output) await exportKernel(subject.units[0], output, target);
    if (emit) printStage(file, subject, emit, target);
    else printReport(reportOf(subject, target), flags);
  }
  return true;
}
