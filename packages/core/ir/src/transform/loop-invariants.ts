import { For } from "../flow/ops.ts";
import { isPure } from "../structure/definition.ts";
import type { Operation } from "../structure/operation.ts";

/**
 * Moves pure ops out of the loops that do not change their operands. No pure op can trap, so a loop that never runs is
 * no hazard. `isWorthMoving` lets a caller leave behind what would hold many registers through the loop.
 */
export function hoistLoopInvariants(root: Operation, isWorthMoving: (op: Operation) => boolean = () => true): void {
  for (const loop of root.findAll(For).reverse()) {
    for (const op of loop.body.operations) {
      const isInvariant = isPure(op) && !op.operands.some((operand) => operand.region === loop.body);
      if (isInvariant && isWorthMoving(op)) op.moveBefore(loop);
    }
  }
}
