/** Folding, and the algebra of views. None of it changes any bit of a result. */
import {
  applyPatterns,
  arith,
  type Builder,
  constant,
  elementOf,
  eliminateCommonSubexpressions,
  eliminateDeadCode,
  foldingPatterns,
  isFloat,
  type Operation,
  type Pattern,
  pattern,
  type Value,
} from "@core/ir";
import { counts } from "../analysis/reads.ts";
import { Evaluator } from "../dialect/evaluate.ts";
import {
  Check,
  Concat,
  Constant,
  Cumsum,
  Extent,
  Gather,
  type GraphOp,
  hasFreeSizes,
  Matmul,
  Reduce,
  Scatter,
  View,
} from "../dialect/ops.ts";
import { ArrayType, arrayType } from "../dialect/types.ts";
import { beforeReshapes, broadcast, mapOf, mergedMap, reshaped, sliced, viewOf } from "../dialect/views.ts";
import { provesAtMost } from "../sizes/bounds.ts";
import { isLong } from "../sizes/shape.ts";

/** The same op on other operands, which have one shape. */
export function applied(builder: Builder, op: Operation, operands: readonly Value[]): Value {
  const copy = builder.clone(op);
  copy.setOperands(operands);
  copy.result.type = arrayType(operands[0]).withElement(elementOf(op.result.type));
  return copy.result;
}

/** One op at a time, so that each sees what has become of all before it. */
export function applyInOrder(graph: GraphOp, rule: Pattern): void {
  for (const op of graph.body.operations) applyPatterns(graph, [rule], [op]);
}

/** view(view(x)) → view(x), view(splat) → splat, and the identity → x */
const mergeViews = pattern(View, (view, rewrite) => {
  const { source, result } = view;
  const isIdle = source.definedBy(arith.Splat) || source.definedBy(Extent) || mergedMap(source, mapOf(view));
  if (isIdle) rewrite.replace(view, viewOf(rewrite, source, mapOf(view)).named(result.name));
});

/** broadcast(a) + broadcast(b) → broadcast(a + b), along the axes that all the operands repeat. */
const computeBeforeBroadcast = pattern<Operation>(arith.elementwiseOps, (op, rewrite) => {
  if (!(op.result.type instanceof ArrayType) || op.operands.every((operand) => operand.definedBy(arith.Splat))) return;
  const { shape } = op.result.type;
  const repeats = (operand: Value, axis: number): boolean =>
    Boolean(operand.definedBy(arith.Splat) ?? operand.definedBy(Extent)) ||
    operand.definedBy(View)?.strides[axis] === 0;
  const axes = [...shape.keys()].filter(
    (axis) => isLong(shape[axis]) && op.operands.every((operand) => repeats(operand, axis)),
  );
  if (axes.length === 0) return;
  const operands = op.operands.map((operand) =>
    axes.reduce((part, axis) => sliced(rewrite, part, axis, 0, 1), operand),
  );
  rewrite.replace(op, broadcast(rewrite, applied(rewrite, op, operands), shape));
});

/** narrow(widen(x)) → x */
const undoWidening = pattern(arith.Cast, (outer, rewrite) => {
  const inner = outer.source.definedBy(arith.Cast);
  const isExact = inner && inner.to.bits > outer.to.bits && isFloat(inner.to) && isFloat(outer.to);
  if (isExact && elementOf(inner.source.type) === outer.to) rewrite.replace(outer, inner.source);
});

/** concat(x, nothing) → x */
const dropEmptySegments = pattern(Concat, (concat, rewrite) => {
  const sources = concat.sources.filter((source) => arrayType(source).size !== 0);
  if (sources.length === 1) rewrite.replace(concat, sources[0]);
  else if (sources.length > 0 && sources.length < concat.sources.length)
    rewrite.replace(concat, rewrite.value(Concat, { sources, axis: concat.axis }));
});

/** scatter(reshape(x)) → reshape(scatter(x)), so that no view stands between a cache and what it becomes. */
const scatterInOwnShape = pattern(Scatter, (op, rewrite) => {
  const [{ rows, updates, kind }, table] = [op, beforeReshapes(op.table)];
  if (table === op.table) return;
  const updated = rewrite.value(Scatter, { table, rows, updates, kind });
  rewrite.replace(op, reshaped(rewrite, updated, arrayType(op.result).shape));
});

/** Anything larger is left to the device, which is quicker over it, and need not keep a second copy of a weight. */
const mostFolded = 8192;

const isFoldable = (op: Operation): boolean =>
  op.results.every((result) => provesAtMost(arrayType(result).size, mostFolded)) && !hasFreeSizes(op);

function isKnown(value: Value): boolean {
  const op = value.producer;
  if (!op || !isFoldable(op)) return false;
  return op.is(View) ? isKnown(op.source) : op.is(Constant) || counts(op) || op.is(arith.Splat);
}

/** An op on small constants → a constant, or a splat if its elements are alike. */
const foldConstants = pattern<Operation>(
  [...arith.elementwiseOps, Concat, Reduce, Cumsum, Gather, Scatter, Check, Matmul],
  (op, rewrite) => {
    const { type } = op.result;
    if (!(type instanceof ArrayType) || !op.operands.every(isKnown) || !isFoldable(op) || counts(op)) return;
    const elements = new Evaluator().elements(op.result);
    rewrite.replace(
      op,
      elements.isUniform
        ? constant(rewrite, elements.values(1)[0] ?? 0, type)
        : rewrite.value(Constant, { elements }, type),
    );
  },
);

export const simplifyingPatterns = [
  ...foldingPatterns,
  mergeViews,
  computeBeforeBroadcast,
  undoWidening,
  dropEmptySegments,
  scatterInOwnShape,
  foldConstants,
];

export function simplify(graph: GraphOp): void {
  eliminateDeadCode(graph);
  applyPatterns(graph, simplifyingPatterns);
  eliminateCommonSubexpressions(graph);
  eliminateDeadCode(graph);
}
