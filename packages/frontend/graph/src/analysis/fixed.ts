/**
 * The values that depend on no input's elements. They are computed once, when a model is loaded or when it meets a shape, so a
 * rule may spend them freely.
 */
import type { Value } from "@core/ir";
import { type GraphOp, hasFreeSizes, Keep, standsAlone } from "../dialect/ops.ts";

/** A user's kernel and a recurrence run each time, whatever they read, and so does what follows from a value that is kept. */
export function fixedValues(graph: GraphOp): Set<Value> {
  const fixed = new Set<Value>();
  for (const op of graph.body.operations) {
    const runsEachTime = [op, ...(op.regions[0]?.operations ?? [])].some((each) => standsAlone(each) || each.is(Keep));
    if (!runsEachTime && op.operands.every((operand) => fixed.has(operand)))
      for (const result of op.results) fixed.add(result);
  }
  return fixed;
}

/** The values that change with a free size. */
export function sizedValues(graph: GraphOp): Set<Value> {
  const sized = new Set<Value>();
  for (const op of graph.body.operations) {
    if ([op, ...op.nested].some(hasFreeSizes) || op.operands.some((operand) => sized.has(operand)))
      for (const result of op.results) sized.add(result);
  }
  return sized;
}

/** The same, of one value. */
export function dependsOnSizes(value: Value): boolean {
  const reached = new Set([value]);
  for (const { producer } of reached) {
    if (producer && hasFreeSizes(producer)) return true;
    for (const operand of producer?.operands ?? []) reached.add(operand);
  }
  return false;
}
