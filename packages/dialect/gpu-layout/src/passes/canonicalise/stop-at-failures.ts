/**
 * A failed assertion stops its block. No warp may leave, since others would wait for it at a barrier. So the block keeps a flag,
 * and once that is false it writes to no tensor, follows no pointer, prints nothing, and leaves its loops. Copies and loads
 * through windows go on: they check their own edges, and a pipeline has issued them already.
 */
import {
  arith,
  arithmetic,
  Builder,
  bool,
  buildIf,
  flow,
  guardOf,
  type Operation,
  type Value,
  withElement,
} from "@core/ir";
import { Copy, Gather, isGlobal, Store } from "../../ir/block/memory.ts";
import { Assert, Print } from "../../ir/block/messages.ts";
import { requestedStages } from "../../ir/block/pipelining.ts";
import { Arrive, Role, type TeamOp, WaitForPhase } from "../../ir/block/roles.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { isTile, TensorType } from "../../ir/block/types.ts";

/** Whether any block's assertion has failed. */
export type Poll = (builder: Builder) => Value;

/** A loop that waits for another block would never end if that one had stopped. */
const waitsForOthers = (loop: flow.ForOp): boolean =>
  Boolean(loop.guarded) && loop.findAll(Atomic).some(({ base }) => base.type instanceof TensorType);

/** Roles count each other's turns, so in a loop with a barrier, all that may steer it must go on. */
function keepsStep(op: Operation): boolean {
  const meets = (loop: Operation): boolean => loop.nested.some((inner) => inner.is(Arrive) || inner.is(WaitForPhase));
  const loop = op.is(flow.For) ? op : op.enclosing(flow.For);
  return op.enclosing(Role) !== undefined && loop !== undefined && meets(loop);
}

/** Gives the team's flag, which the caller clears at each assertion. */
export function stopAtFailures(team: TeamOp, poll: Poll): Value {
  const operations = team.nested;
  const top = Builder.atStart(team.body);
  const variable = top.value(flow.Variable, { initial: arithmetic(top).all([]) }).named("passing");

  function onlyWhilePassing(builder: Builder, condition: Value): Value {
    const scalar = builder.value(flow.Read, { variable });
    const flag = isTile(condition) ? builder.value(arith.Splat, { scalar }, withElement(condition.type, bool)) : scalar;
    return arithmetic(builder).and(condition, flag);
  }

  function leaveEarly(loop: flow.ForOp): void {
    const [before, end] = [Builder.before(loop), Builder.atEnd(loop.body)];
    const guard = guardOf(loop);
    if (guard) {
      if (waitsForOthers(loop))
        end.create(flow.Write, { variable, value: onlyWhilePassing(end, end.value(arith.Not, { source: poll(end) })) });
      loop.setTrailingOperands(loop.initial.with(0, onlyWhilePassing(before, guard.initial)));
      loop.body.terminator.setOperand(0, onlyWhilePassing(end, guard.yielded));
    } else if (![loop, ...loop.nested].some((op) => requestedStages.of(op) || op.is(Copy))) {
      const passing = before.value(flow.Read, { variable });
      loop.setOperand(1, arithmetic(before).select(passing, loop.upper, loop.lower));
    }
  }

  for (const op of operations) {
    const builder = Builder.before(op);
    if (op.is(flow.For)) {
      if (!keepsStep(op)) leaveEarly(op);
    } else if (op.is(Scatter) || (op.is(Gather) && op.flat) || (op.is(Atomic) && !keepsStep(op))) {
      op.setOperand(op.operands.indexOf(op.mask), onlyWhilePassing(builder, op.mask));
    } else if (op.is(Print) || op.is(Assert) || (op.is(Store) && isGlobal(op.window))) {
      buildIf(builder, builder.value(flow.Read, { variable }), (inner) => void inner.insert(op));
    }
  }
  return variable;
}
