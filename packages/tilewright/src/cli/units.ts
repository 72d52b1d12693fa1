/** The block programs that a command compiles, and their text, in which they pass from one command to the next. */
import { isDeepStrictEqual } from "node:util";
import { type Operation, print, Refusal } from "@core/ir";
import { alignedVariant, type TensorFacts, type Variant } from "@core/runtime";
import { block, type Target } from "@dialect/gpu-layout";
import { graphText, memoryOf, optimiseGraph, planGraph, traitsOf } from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import * as z from "zod";
import { backendFor } from "../backends.ts";
import type { KernelFlags } from "./flags.ts";
import { piecesOf, readIr } from "./ir-text.ts";
import type { ExportedKernel } from "./kernel-file.ts";
import type { ModelFile } from "./model-file.ts";
import { graphOf } from "./model-inputs.ts";
import { chosenSizes, configured } from "./settings.ts";

/** One program, and the variant to compile it for. */
export interface Unit {
  readonly variant: Variant;
  block(): block.ProgramOp;
  /** As its language wrote it. */
  traced?(): Operation;
}

export interface Subject {
  /** One for each launch. Equal ones are the same object. */
  readonly units: readonly Unit[];
  readonly scratchBytes: number;
  graph?(): string;
}

export function unitOf(exported: ExportedKernel, flags: KernelFlags, target: Target): Unit {
  const kernel = configured(exported.kernel, flags);
  const sizes = chosenSizes(kernel, flags, kernel.signature.staticSizes);
  return {
    variant: alignedVariant(kernel.signature),
    block: () => kernel.program(target, sizes),
    traced: () => kernel.trace(target, sizes),
  };
}

export function subjectOf(file: ModelFile, flags: KernelFlags, target: Target): Subject {
  const specialise = () => graphOf(file, flags);
  const graph = optimiseGraph(specialise(), { ...flags, ...traitsOf(target) }, specialise);
  const plan = planGraph(graph, graphKernels, target, flags);
  const units = new Map<string, Unit>();
  for (const { key, lower } of plan.steps) {
    const { program, variant } = lower();
    units.set(key, { variant, block: () => program });
  }
  return {
    units: plan.steps.map(({ key }) => units.get(key) as Unit),
    scratchBytes: memoryOf(plan).scratchBytes,
    graph: () => graphText(optimiseGraph(specialise(), flags, specialise)),
  };
}

export const variantSchema = z.array(
  z.object({
    unitAxis: z.int(),
    alignment: z.int(),
    wide: z.boolean(),
    long: z.boolean().optional(),
    strides: z.array(z.int().nonnegative()).optional(),
  } satisfies Record<keyof TensorFacts, z.ZodType>),
);

const variantMark = "// variant ";

/** A comment states the variant, unless it is the aligned one. */
export function blockText({ block: build, variant }: Unit): string {
  const program = build();
  const isAligned = isDeepStrictEqual(variant, alignedVariant(block.signatureOf(program)));
  return (isAligned ? "" : `${variantMark}${JSON.stringify(variant)}\n`) + print(program).trimEnd();
}

/** As its language wrote it, unless it was written as a block program. */
export const tileText = (unit: Unit): string => (unit.traced ? print(unit.traced()) : blockText(unit));

export function noteMissingCompiler(target: string): void {
  const missing = backendFor(target).compiler.whyMissing(target);
  if (missing) console.error(`note: registers, spills and occupancy are unknown, since ${missing}`);
}

function statedVariant(piece: string, program: block.ProgramOp): Variant {
  const aligned = alignedVariant(block.signatureOf(program));
  const stated = piece.split("\n").find((line) => line.startsWith(variantMark));
  if (stated === undefined) return aligned;
  try {
    return variantSchema.length(aligned.length).parse(JSON.parse(stated.slice(variantMark.length)));
  } catch {
    throw new Refusal(`the comment before ${program.symbol} states no variant of its ${aligned.length} tensors`, {
      notes: ["without that comment, it is compiled for aligned, row-major tensors"],
    });
  }
}

export async function readUnits(file: string): Promise<Unit[]> {
  const { text, name } = await readIr(file, "block");
  return piecesOf(text).map((piece) => {
    const program = block.parseProgram(piece, name);
    return { variant: statedVariant(piece, program), block: () => program };
  });
}
