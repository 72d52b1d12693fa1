import { formatLocation, type Operation, type Pass } from "@core/ir";
import type { Variant } from "@core/runtime";
import { Grid, type GridOp, type ProgramOp } from "../block/program.ts";
import type { Target } from "../target.ts";
import { Launch } from "../thread/ops.ts";

/** What the passes over one program share. */
export interface Compilation {
  readonly target: Target;
  readonly variant: Variant;
}

export type ProgramPass = Pass<Compilation, ProgramOp>;

export const gridsOf = (program: ProgramOp): GridOp[] => program.body.operations.filter((op) => op.is(Grid));

/** The grid or launch that an op is, or stands in. */
export function kernelOf(op: Operation): Operation {
  return op.parent?.parent ? kernelOf(op.parent) : op;
}

export const notesOf = (kernel: Operation): readonly string[] =>
  kernel.is(Launch) ? kernel.notes : ((kernel.annotations.notes ?? []) as readonly string[]);

/** Tells the user, in the report of the kernel around `op`, what the compiler chose there. */
export function note(op: Operation, text: string): void {
  const kernel = kernelOf(op);
  const line = op !== kernel && op.location ? `${formatLocation(op.location)}: ${text}` : text;
  const notes = [...new Set([...notesOf(kernel), line])];
  if (kernel.is(Launch)) kernel.attributes = { ...kernel.attributes, notes };
  else kernel.annotate({ notes });
}
