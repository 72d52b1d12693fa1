/** Moves and replaces the values that depend on no input. */
import { arithmetic, Builder, i64, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { Constant, type GraphOp, Iota } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";

/** Puts them before all else, so that a rule can use one wherever it likes. */
export function hoistFixedValues(graph: GraphOp): Set<Value> {
  const fixed = fixedValues(graph);
  const operations = graph.body.operations;
  const isFixed = ({ results }: (typeof operations)[number]): boolean => fixed.has(results[0]);
  const first = operations.find((op) => !isFixed(op)) ?? graph.body.terminator;
  for (const op of operations.slice(operations.indexOf(first)).filter(isFixed)) op.moveBefore(first);
  return fixed;
}

/** Puts a count in place of each large constant. That is as fixed, is short to print, and gives none of a user's weights away. */
export function withoutLargeWeights(graph: GraphOp): GraphOp {
  for (const weight of graph.findAll(Constant).filter(({ elements }) => elements.length > 1024)) {
    const [builder, type] = [Builder.before(weight), arrayType(weight.result)];
    weight.replaceWith(arithmetic(builder).cast(builder.value(Iota, {}, type.withElement(i64)), type.element));
  }
  return graph;
}
