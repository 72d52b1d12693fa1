/** What the packages' own commands do. Each is one stage, and block text passes between them. */
import { Refusal } from "@core/ir";
import { formatReport } from "@core/runtime";
import { sourceFromText } from "@frontend/graph";
import { type Backend, backends, targetNamed } from "../../backends.ts";
import type { KernelFlags } from "../flags.ts";
import { readIr } from "../ir-text.ts";
import { loadKernels } from "../kernel-file.ts";
import { type ModelFile, openModel } from "../model-file.ts";
import { divertConsole, printResult, writeResult } from "../results.ts";
import { blockText, readUnits, subjectOf, tileText, unitOf } from "../units.ts";

export interface FrontEndFlags extends KernelFlags {
  readonly arch: string;
  readonly emit: string;
}

export async function lowerKernels(file: string, flags: FrontEndFlags): Promise<void> {
  divertConsole();
  const target = targetNamed(flags.arch);
  for (const exported of await loadKernels(file)) {
    const unit = unitOf(exported, flags, target);
    printResult(flags.emit === "tile" ? tileText(unit) : blockText(unit));
  }
}

async function modelIn(file: string): Promise<ModelFile> {
  const model = file === "-" ? undefined : await openModel(file);
  if (model) return model;
  const { text, name } = await readIr(file, "graph");
  return { title: file, source: sourceFromText(text, name) };
}

export async function lowerGraph(file: string, flags: FrontEndFlags): Promise<void> {
  const { units, graph } = subjectOf(await modelIn(file), flags, targetNamed(flags.arch));
  if (flags.emit === "graph" && graph) printResult(graph());
  else for (const unit of new Set(units)) printResult(blockText(unit));
}

export interface BackEndFlags {
  readonly arch: string;
  readonly report?: boolean;
  readonly output?: string;
}

export async function generateSource(vendor: string, file: string, flags: BackEndFlags): Promise<void> {
  const backend = backends.find(({ name }) => name === vendor) as Backend;
  const target = backend.target(flags.arch);
  if (flags.output && Object.keys(backend.exports).some((extension) => flags.output?.toLowerCase().endsWith(extension)))
    throw new Refusal(`--output writes machine code, and ${flags.output} is a name for source`, {
      notes: ["the source goes to standard output; tilewright compile --output adds a C launcher to it"],
    });
  const units = await readUnits(file);
  if (flags.output && units.length > 1)
    throw new Refusal(`--output takes one program, and this text has ${units.length}`, {
      notes: ["tilewright compile MODEL --output FILE.tw stores a whole model"],
    });
  for (const { block, variant } of units) {
    const generated = backend.generate(block(), variant, target);
    const built = flags.report || flags.output ? backend.build(generated, target) : undefined;
    if (!built) printResult(generated.source);
    if (built && flags.output) await writeResult(flags.output, built.binary);
    if (built && flags.report) printResult(formatReport(built.report));
  }
}
