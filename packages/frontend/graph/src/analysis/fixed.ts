/** The values that depend on no input. They are computed once, when a model is loaded, so a rule may spend them freely. */
import type { Value } from "@core/ir";
import { Call, type GraphOp } from "../dialect/ops.ts";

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
