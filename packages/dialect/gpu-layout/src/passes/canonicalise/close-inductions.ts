/**
 * An integer that a loop moves by the same amount each time is computed from the counter instead. It then has a range
 * and a divisor, takes no registers from one iteration to the next, and can be foreseen by a copy that runs ahead.
 */

import type { Pass } from "@core/ir";
import {
  arith,
  arithmetic,
  Builder,
  type Carried,
  carriedBy,
  constantOf,
  counterOf,
  elementOf,
  flow,
  type IntegerFacts,
  index,
  isInteger,
  isNumeric,
  provesAtMost,
  type Value,
} from "@core/ir";
import type { ProgramOp } from "../../ir/block/program.ts";
import { factsOf } from "../../ir/block/program.ts";
import { isTile } from "../../ir/block/types.ts";

/** A scalar from outside the loop, which is added or subtracted. */
interface Move {
  readonly by: Value;
  readonly direction: "add" | "sub";
}

/** The moves that lead from a carried argument to `value`, if nothing else does. */
function movesTo(value: Value, argument: Value): Move[] | undefined {
  if (value === argument) return [];
  const op = value.producer;
  const direction = op?.definition === arith.Add ? "add" : op?.definition === arith.Sub ? "sub" : undefined;
  if (!op || !direction) return undefined;
  for (const [moved, amount] of direction === "add" ? [op.operands, op.operands.toReversed()] : [op.operands]) {
    const by = amount.definedBy(arith.Splat)?.scalar ?? amount;
    const earlier = isTile(by) || by.isDefinedInside(argument.region.owner) ? undefined : movesTo(moved, argument);
    if (earlier) return [...earlier, { by, direction }];
  }
  return undefined;
}

/** x = x + s → x = initial + trips · s */
function close(loop: flow.ForOp, { initial, argument, yielded, result }: Carried, facts: IntegerFacts): void {
  const moves = isNumeric(initial.type) && isInteger(elementOf(initial.type)) && movesTo(yielded, argument);
  if (!moves || loop.lower.type !== index) return;
  const step = Number(constantOf(loop.step));

  /** The value once the counter has gone `distance`, a whole number of steps. */
  function after(builder: Builder, distance: Value, all: readonly Move[]): Value {
    const math = arithmetic(builder);
    const { cast, div, mul } = math;
    return all.reduce((moved, { by, direction }) => {
      const element = elementOf(by.type);
      // Where the division can go to the amount, the result is linear in the counter, which the prover can read.
      const scalar =
        element === index && facts.isMultiple(by, step)
          ? mul(distance, div(by, step))
          : mul(cast(div(distance, loop.step), element), by);
      return math[direction](moved, isTile(moved) ? builder.value(arith.Splat, { scalar }, moved.type) : scalar);
    }, initial);
  }

  const [inside, outside] = [Builder.atStart(loop.body), Builder.after(loop)];
  const lower = constantOf(loop.lower) === 0 ? 0 : loop.lower;
  argument.replaceUsesWith(after(inside, arithmetic(inside).sub(counterOf(loop), lower), moves));
  if (loop.guarded || result.users.size === 0) return;
  const { ceilDiv, max, mul, sub } = arithmetic(outside);
  const length = sub(loop.upper, lower);
  const trips = ceilDiv(provesAtMost(0, length, facts) ? length : max(length, 0), loop.step);
  result.replaceUsesWith(after(outside, mul(trips, loop.step), moves));
}

export const closeInductions: Pass<unknown, ProgramOp> = {
  name: "close-inductions",
  run(program) {
    const facts = factsOf(program);
    for (const loop of program.findAll(flow.For)) for (const carried of carriedBy(loop)) close(loop, carried, facts);
  },
};
