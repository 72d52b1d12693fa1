/**
 * No card divides integers in one instruction, and the forty that it takes stand between a block's start and its first copy.
 * Where the host knows the divisor d, it passes m = ⌊(2³² − 1) / d⌋. For 0 ≤ n < 2³¹, ⌊n · m / 2³²⌋ is then the quotient or one
 * less, and the remainder tells which.
 */
import {
  arith,
  arithmetic,
  Builder,
  constantOf,
  elementOf,
  type IntegerFacts,
  index,
  type Operation,
  u32,
  u64,
  type Value,
  withElement,
} from "@core/ir";
import { backwardSlice } from "../../analysis/dependence.ts";
import { factsOf, isHostOp } from "../../ir/block/program.ts";
import { isTile } from "../../ir/block/types.ts";
import { launchesOf } from "../../ir/kernels.ts";
import { Bounded } from "../../ir/schedule/ops.ts";
import type { LaunchOp } from "../../ir/thread/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";

/** Those of `values` that follow from the launch's arguments alone, each with the same value before the launch. */
function onHost(values: readonly Value[], launch: LaunchOp): Map<Value, Value> {
  const inputs = backwardSlice(values, launch);
  const copies = new Map([...inputs].filter((input) => !input.isDefinedInside(launch)).map((input) => [input, input]));
  for (const op of launch.nested) {
    const isNeeded = op.results.length === 1 && inputs.has(op.result);
    if (isNeeded && isHostOp(op) && op.operands.every((operand) => copies.has(operand)))
      Builder.before(launch).clone(op, copies);
  }
  return copies;
}

function divide(op: Operation, divisor: Value, launch: LaunchOp, facts: IntegerFacts): void {
  const [host, builder] = [arithmetic(Builder.before(launch)), Builder.before(op)];
  const { add, cast, less, mul, number, shiftRight, sub } = arithmetic(builder);
  // A division by zero gives zero, and so does this: m is zero, and no remainder passes d − 1.
  const [d, m] = [divisor, host.div(2 ** 32 - 1, divisor)]
    .map((value) => host.cast(value, u32))
    .map((scalar) =>
      isTile(op.result) ? builder.value(arith.Splat, { scalar }, withElement(op.result.type, u32)) : scalar,
    );
  const n = cast(op.operands[0], u32);
  const estimate = cast(shiftRight(mul(cast(n, u64), cast(m, u64)), 32), u32);
  const quotient = add(estimate, cast(less(sub(d, 1), sub(n, mul(estimate, d))), u32));
  const value = cast(op.definition === arith.Div ? quotient : sub(n, mul(quotient, d)), index);
  const bound = number(facts.of(op.result).greatest + 1, index);
  op.replaceWith(builder.value(Bounded, { value, bound }).named(op.result.name));
}

export const shareDivisions: ProgramPass = {
  name: "share-divisions",
  run(program) {
    const facts = factsOf(program);
    const isSmall = (value: Value): boolean =>
      elementOf(value.type) === index && facts.of(value).least >= 0 && facts.of(value).greatest < 2 ** 31;
    for (const launch of launchesOf(program)) {
      const divisions = launch.nested.filter(
        ({ definition, operands, results }) =>
          (definition === arith.Div || definition === arith.Rem) &&
          constantOf(operands[1]) === undefined &&
          [...operands, ...results].every(isSmall),
      );
      const scalars = divisions.map(({ operands: [, right] }) => right.definedBy(arith.Splat)?.scalar ?? right);
      const copies = onHost(scalars, launch);
      const divisors = scalars.map((scalar) => copies.get(scalar));
      for (const [at, divisor] of divisors.entries()) if (divisor) divide(divisions[at], divisor, launch, facts);
    }
  },
};
