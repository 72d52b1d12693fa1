import { arith, flow, type Operation, type Value } from "@core/ir";
import { thread } from "@dialect/gpu-layout";

/** The values that take on what `op` is given as its operand at `position`, and so vary if that does. */
function dependents(op: Operation, position: number): readonly Value[] {
  const carried = (loop: flow.ForOp, at: number): Value[] => [loop.body.arguments[at + 1], loop.results[at]];
  // A loop's counter is uniform whatever its bounds are computed from: lanes must agree on them.
  if (op.is(flow.For)) return position < 3 ? [] : carried(op, position - 3);
  if (!op.is(flow.Yield)) return op.results;
  const parent = op.region.owner;
  return parent.is(flow.For) ? carried(parent, position) : [parent.results[position]];
}

function keepsUniformity(op: Operation): boolean {
  if (op.is(thread.Id)) return op.of !== "lane";
  return (
    op.definition.elementwise || [arith.Constant, arith.Splat, flow.For, flow.If].some((kind) => kind === op.definition)
  );
}

/** The values that may differ between a warp's lanes, or between a vector's elements. One number holds any other. */
export function varyingValues(launch: thread.LaunchOp): ReadonlySet<Value> {
  const varying = new Set(launch.nested.flatMap((op) => (keepsUniformity(op) ? [] : op.results)));
  // A set's iterator also visits what is added on the way.
  for (const value of varying) {
    for (const user of value.users) {
      user.operands.forEach((operand, position) => {
        if (operand === value) for (const dependent of dependents(user, position)) varying.add(dependent);
      });
    }
  }
  return varying;
}
