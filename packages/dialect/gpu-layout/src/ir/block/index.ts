import { arith, type Dialect, flow, parse, Refusal } from "@core/ir";
import { Assembly } from "./assembly.ts";
import { Fold, Scan } from "./combining.ts";
import { limitKeeper } from "./limits.ts";
import { Allocate, Copy, Gather, Load, Store, Window } from "./memory.ts";
import { Assert, Check, Print } from "./messages.ts";
import { Grid, Program, type ProgramOp, Require, Stride } from "./program.ts";
import { Arrive, AwaitProducts, BarrierAt, Barriers, barrierTerms, Role, WaitForPhase } from "./roles.ts";
import { Scaled } from "./scaled.ts";
import { Atomic, Scatter } from "./scatter.ts";
import { Sparse } from "./sparse.ts";
import { Broadcast, ConvertLayout, Dot, Iota, Item, Permute, Reduce, Reshape, Slice } from "./tiles.ts";
import { blockTerms } from "./types.ts";
import { Unfold } from "./unfold.ts";

export * from "./assembly.ts";
export * from "./combining.ts";
export { limitKeeper } from "./limits.ts";
export * from "./memory.ts";
export * from "./messages.ts";
export * from "./pipelining.ts";
export * from "./program.ts";
export * from "./roles.ts";
export * from "./scaled.ts";
export * from "./scatter.ts";
export * from "./sparse.ts";
export * from "./tiles.ts";
export * from "./types.ts";
export * from "./unfold.ts";
export { withValues } from "./values.ts";
export { copyToShared, freshWindow, isWhole, loadTile, subWindow, wholeWindow } from "./windows.ts";

export const blockDialect: Dialect = {
  ops: [
    ...[Role, Barriers, BarrierAt, Arrive, WaitForPhase, AwaitProducts],
    ...[Program, Require, Stride, Grid, Print, Assert, Check],
    ...[Allocate, Unfold, Window, Load, Store, Copy, Gather, Scatter, Atomic],
    ...[Iota, Broadcast, Permute, Reshape, Slice, Item, Reduce, Fold, Scan, Dot, ConvertLayout],
    ...[Assembly, Sparse, Scaled],
  ],
  terms: { ...blockTerms, ...barrierTerms },
};

/** Reads the text of a block program, as it is before any pass. */
export function parseProgram(text: string, file?: string): ProgramOp {
  const root = parse(text, [arith.arithDialect, flow.flowDialect, blockDialect], file);
  if (!root.is(Program)) throw new Refusal(`expected block.program, not ${root.name}`, { location: root.location });
  const keepLimits = limitKeeper();
  for (const op of root.nested) keepLimits(op);
  const chosen = root.findAll(Dot).find(({ operands, paired }) => operands.length > 3 || paired);
  if (chosen)
    throw new Refusal("only a pass may give a product positions, scales or a pair of blocks", {
      location: chosen.location,
      notes: ["multiply the result of a block.sparse, or of two block.scaled"],
    });
  return root;
}
