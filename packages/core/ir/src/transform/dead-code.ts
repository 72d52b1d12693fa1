import { removeResult } from "../flow/build.ts";
import { For, type ForOp, If, type IfOp } from "../flow/ops.ts";
import { Operation, type Value } from "../structure/operation.ts";

const carriesValues = (op: Operation): op is ForOp | IfOp => op.is(For) || op.is(If);

/**
 * Removes what no write, no ordered op and no result of `root` depends on. It marks what is live, and does not look for
 * what is unused, so a value that only feeds itself around a loop goes too.
 */
export function eliminateDeadCode(root: Operation): void {
  const liveOps = new Set<Operation>([root]);
  const liveValues = new Set<Value>();

  function keep(op: Operation | undefined): void {
    if (!op || liveOps.has(op)) return;
    liveOps.add(op);
    for (const operand of op.is(For) ? [op.lower, op.upper, op.step] : op.operands) liveValues.add(operand);
    if (op.is(For) && op.guarded) liveValues.add(op.results[0]);
    if (!carriesValues(op)) keepTerminators(op);
    keep(op.parent);
  }

  function keepTerminators(op: Operation): void {
    for (const { last } of op.regions) if (last?.definition.terminator) keep(last);
  }

  const operations = root.nested;
  keepTerminators(root);
  for (const op of operations) {
    if (op.definition.effects?.(op).some(({ kind }) => kind === "write" || kind === "order")) keep(op);
  }
  // The set grows while it is iterated, and so serves as the work list.
  for (const value of liveValues) {
    const op = value.owner instanceof Operation ? value.owner : value.owner.owner;
    if (!op.isInside(root)) continue;
    keep(op);
    if (!carriesValues(op)) continue;
    const position = value.producer ? value.position : value.position - 1;
    if (position < 0) continue;
    liveValues.add(op.results[position]);
    for (const { terminator } of op.regions) liveValues.add(terminator.operands[position]);
    if (op.is(For)) liveValues.add(op.initial[position]);
  }

  for (const op of operations) {
    if (!op.parentRegion || op.definition.terminator) continue;
    if (!liveOps.has(op)) op.erase();
    else if (carriesValues(op)) {
      for (const result of op.results.toReversed()) if (!liveValues.has(result)) removeResult(op, result.position);
    }
  }
}
