/** Brings concats together, so that one kernel has one choice of segment to make, and computes only that segment. */
import { applyPatterns, arith, type Operation, pattern, type Value } from "@core/ir";
import { Concat, type GraphOp, View } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { sliced } from "../dialect/views.ts";
import { applied } from "./simplify.ts";

/** concat(concat(a, b), c) → concat(a, b, c) */
const flattenNested = pattern(Concat, (outer, rewrite) => {
  // An inner concat with other users must exist anyway, and would be computed twice.
  const partsOf = (source: Value): readonly Value[] => {
    const inner = source.definedBy(Concat);
    return inner?.axis === outer.axis && source.hasOneUse ? inner.sources : [source];
  };
  if (outer.sources.every((source) => partsOf(source)[0] === source)) return;
  rewrite.replace(outer, rewrite.value(Concat, { sources: outer.sources.flatMap(partsOf), axis: outer.axis }));
});

/** op(concat(a, b), y) → concat(op(a, y₀), op(b, y₁)), where a and b are views, which cost nothing to read in a segment's place. */
const computeInSegments = pattern<Operation>(arith.elementwiseOps, (op, rewrite) => {
  const isPlain = (source: Value): boolean => !source.producer || source.producer.is(View);
  const concat = op.operands
    .flatMap((operand) => (operand.hasOneUse && operand.definedBy(Concat)) || [])
    .find(({ sources }) => sources.length > 1 && sources.every(isPlain));
  if (!concat || !op.result.hasOneUse) return;
  const { axis } = concat;
  let start = 0;
  const sources = concat.sources.map((segment) => {
    const extent = arrayType(segment).shape[axis];
    const operands = op.operands.map((operand) =>
      operand === concat.result ? segment : sliced(rewrite, operand, axis, start, extent),
    );
    start += extent;
    return applied(rewrite, op, operands);
  });
  rewrite.replace(op, rewrite.value(Concat, { sources, axis }));
});

export const fuseConcats = (graph: GraphOp): void => applyPatterns(graph, [flattenNested, computeInSegments]);
