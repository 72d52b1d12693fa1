/** A program's kernels, which are grids until they become launches, and what their reports say. */
import { attribute, defineAnnotation, formatLocation, type Operation } from "@core/ir";
import { Grid, type GridOp, type ProgramOp } from "./block/program.ts";
import { Launch, type LaunchOp } from "./thread/ops.ts";

export const gridsOf = (program: ProgramOp): GridOp[] => program.body.operations.filter((op) => op.is(Grid));

/** The grid or launch that an op is, or stands in. */
export function kernelOf(op: Operation): Operation {
  return op.parent?.parent ? kernelOf(op.parent) : op;
}

/** A launch has them as an attribute. */
const gridNotes = defineAnnotation("notes", attribute.listOf(attribute.string));

export const notesOf = (kernel: Operation): readonly string[] =>
  kernel.is(Launch) ? kernel.notes : (gridNotes.of(kernel) ?? []);

/** Tells the user, in the report of the kernel around `op`, what the compiler chose there. */
export function note(op: Operation, text: string): void {
  const kernel = kernelOf(op);
  const line = op !== kernel && op.location ? `${formatLocation(op.location)}: ${text}` : text;
  const notes = [...new Set([...notesOf(kernel), line])];
  if (kernel.is(Launch)) kernel.update({ notes });
  else gridNotes.set(kernel, notes);
}

export const launchesOf = (program: ProgramOp): LaunchOp[] => program.body.operations.filter((op) => op.is(Launch));
