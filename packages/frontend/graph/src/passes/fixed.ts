/** The values that depend on no input. They are computed once, when a model is loaded, so a rule may spend them freely. */
import { arith, arithmetic, Builder, i64, type Value } from "@core/ir";
import { Call, Constant, type GraphOp, Iota, View } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { reshaped, viewOf } from "../dialect/views.ts";

/** A user's kernel runs each time, whatever it reads. */
export function fixedValues(graph: GraphOp): Set<Value> {
  const fixed = new Set<Value>();
  for (const op of graph.body.operations) {
    const isCall = op.is(Call) || op.regions[0]?.first?.is(Call);
    if (!isCall && op.operands.every((operand) => fixed.has(operand)))
      for (const result of op.results) fixed.add(result);
  }
  return fixed;
}

/** Puts them before all else, so that a rule can use one wherever it likes. */
export function hoistFixedValues(graph: GraphOp): Set<Value> {
  const fixed = fixedValues(graph);
  const operations = graph.body.operations;
  const isFixed = ({ results }: (typeof operations)[number]): boolean => fixed.has(results[0]);
  const first = operations.find((op) => !isFixed(op)) ?? graph.body.terminator;
  for (const op of operations.slice(operations.indexOf(first)).filter(isFixed)) op.moveBefore(first);
  return fixed;
}

/** One row of an array, if all its rows of that length are views of the same elements, as those of a bias are. */
export function commonRow(builder: Builder, value: Value, length: number): Value | undefined {
  const rows = arrayType(value).size / length;
  const matrix = reshaped(builder, value, [rows, length]);
  const repeats = rows === 1 || matrix.definedBy(arith.Splat) || matrix.definedBy(View)?.strides[0] === 0;
  return repeats ? viewOf(builder, matrix, { shape: [length], strides: [1], offset: 0 }) : undefined;
}

/** Puts a count in place of each large constant. That is as fixed, is short to print, and gives none of a user's weights away. */
export function withoutLargeWeights(graph: GraphOp): GraphOp {
  for (const weight of graph.findAll(Constant).filter(({ elements }) => elements.length > 1024)) {
    const [builder, type] = [Builder.before(weight), arrayType(weight.result)];
    weight.replaceWith(arithmetic(builder).cast(builder.value(Iota, {}, type.withElement(i64)), type.element));
  }
  return graph;
}
