/** What the packages' own commands do. Each is one stage, and block text passes between them. */
import { writeFile } from "node:fs/promises";
import { print, Refusal } from "@core/ir";
import { formatReport } from "@core/runtime";
import { sourceFromText } from "@frontend/graph";
import { type Backend, backends, targetNamed } from "../../backends.ts";
import type { KernelFlags } from "../flags.ts";
import { loadKernels } from "../kernel-file.ts";
import { type ModelFile, openModel } from "../model-file.ts";
import { blockText, launchesOf, readText, readUnits, refuseFile, unitOf } from "../units.ts";

export interface FrontEndFlags extends KernelFlags {
  readonly arch: string;
  readonly emit: string;
}

export async function lowerKernels(file: string, flags: FrontEndFlags): Promise<void> {
  const target = targetNamed(flags.arch);
  for (const exported of await loadKernels(file)) {
    const unit = unitOf(exported, flags, target);
    console.log(flags.emit === "tile" && unit.traced ? print(unit.traced()).trimEnd() : blockText(unit));
  }
}

async function modelIn(file: string): Promise<ModelFile> {
  const model = file === "-" ? undefined : await openModel(file);
  if (model) return model;
  const { text, name } = await readText(file);
  return { title: file, source: sourceFromText(text, name) };
}

export async function lowerGraph(file: string, flags: FrontEndFlags): Promise<void> {
  const { units, graph } = launchesOf(await modelIn(file), flags, targetNamed(flags.arch));
  if (flags.emit === "graph") console.log(graph?.().trimEnd());
  else for (const unit of new Set(units)) console.log(blockText(unit));
}

export interface BackEndFlags {
  readonly arch: string;
  readonly report?: boolean;
  readonly output?: string;
}

export async function generateSource(vendor: string, file: string, flags: BackEndFlags): Promise<void> {
  const { target: targetOf, generate, build } = backends.find(({ name }) => name === vendor) as Backend;
  const target = targetOf(flags.arch);
  const units = await readUnits(file);
  if (flags.output && units.length > 1)
    throw new Refusal(`--output takes one program, and this text has ${units.length}`, {
      notes: ["tilewright compile MODEL --output FILE.tw stores a whole model"],
    });
  for (const { block, variant } of units) {
    const generated = generate(block(), variant, target);
    const built = flags.report || flags.output ? build(generated, target) : undefined;
    if (!built) console.log(generated.source.trimEnd());
    if (built && flags.output) await writeFile(flags.output, built.binary).catch(refuseFile);
    if (built && flags.report) console.log(formatReport(built.report));
  }
}
