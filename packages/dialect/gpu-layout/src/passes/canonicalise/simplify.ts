import {
  applyPatterns,
  arith,
  constant,
  eliminateCommonSubexpressions,
  eliminateDeadCode,
  foldingPatterns,
  hoistLoopInvariants,
  IntegerFacts,
  index,
  type Operation,
  type Pass,
  type Pattern,
  pattern,
  rangePatterns,
  sameType,
} from "@core/ir";
import { Window } from "../../ir/block/memory.ts";
import { factsOf, type ProgramOp, Stride } from "../../ir/block/program.ts";
import { Broadcast, ConvertLayout, Item, Permute, Reshape, Slice } from "../../ir/block/tiles.ts";

/** stride(x, an axis whose stride is fixed) → that number. The host folds it too, since that fact rests on no requirement. */
const knownStride = pattern(Stride, (op, rewrite) => {
  const { least, greatest } = new IntegerFacts().of(op.result);
  if (least === greatest) rewrite.replace(op, constant(rewrite, least, index));
});

/** However a splat is moved about, it is a splat. */
const movedSplat = pattern<Operation>([Broadcast, Permute, Reshape, Slice, ConvertLayout, Item], (op, rewrite) => {
  const scalar = op.operands[0].definedBy(arith.Splat)?.scalar;
  if (scalar) rewrite.replace(op, op.is(Item) ? scalar : rewrite.value(arith.Splat, { scalar }, op.result.type));
});

/** A broadcast, slice or conversion to the type that a tile has already. */
const idleMove = pattern<Operation>([Broadcast, Slice, ConvertLayout], (op, rewrite) => {
  if (sameType(op.operands[0].type, op.result.type)) rewrite.replace(op, op.operands[0]);
});

/** permute(permute(x)) → permute(x), and the identity → x */
const composePermutes = pattern(Permute, (outer, rewrite) => {
  const inner = outer.source.definedBy(Permute);
  if (inner) {
    const order = outer.order.map((axis) => inner.order[axis] ?? -1);
    rewrite.replace(outer, rewrite.value(Permute, { source: inner.source, order }));
  } else if (outer.order.every((axis, at) => axis === at) && sameType(outer.source.type, outer.result.type)) {
    rewrite.replace(outer, outer.source);
  }
});

const tilePatterns: readonly Pattern[] = [knownStride, movedSplat, idleMove, composePermutes];

function simplifyProgram(program: ProgramOp): void {
  const plain = [...foldingPatterns, ...tilePatterns];
  const withRanges = [...plain, ...rangePatterns(factsOf(program))];
  // Ranges rest on the requirements, so they must not be used on the host, where those are checked.
  for (const op of program.body.operations) if (op.definition.boundary) applyPatterns(op, withRanges);
  applyPatterns(program, plain, program.body.operations);
  // A tile that left its loop would hold its registers all through it.
  hoistLoopInvariants(program, (op) => op.is(Window) || op.results.every(({ type }) => type.kind === "scalar"));
  eliminateCommonSubexpressions(program);
  eliminateDeadCode(program);
}

export const simplify: Pass<unknown, ProgramOp> = { name: "simplify", run: simplifyProgram };
