/**
 * A loop may update only those rows of a large tile for which something holds, as a softmax rescales the rows whose peak has
 * risen. A warp has few rows, so it can ask whether any is chosen, and branch around the rest:
 *
 *   select(chosen, f(x), x)  →  if (any of chosen) select(chosen, f(x), x) else x
 */
import { arith, Builder, buildIf, flow, type Operation } from "@core/ir";
import { Any, lengthOf, Pick } from "../../ir/thread/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { pickScalar } from "./rules/context.ts";

/** A branch pays where it may skip this many instructions, and this many for each condition that it tests. */
const [leastSkipped, leastPerCondition] = [32, 16];

function skipIfIdle(select: Operation): void {
  const [condition, updated, kept] = select.operands;
  const [spread, update] = [condition.definedBy(Pick), updated.producer];
  if (!spread || !update?.definition.elementwise || !updated.hasOneUse || !update.operands.includes(kept)) return;
  const [chosen, ...others] = spread.sources;
  const rows = [...new Set(spread.indices)];
  const worthwhile = Math.max(leastSkipped, leastPerCondition * rows.length);
  if (others.length > 0 || update.region !== select.region || lengthOf(kept.type) < worthwhile) return;

  const builder = Builder.before(select);
  const source = rows
    .map((row) => pickScalar(builder, chosen, row))
    .reduce((some, next) => builder.value(arith.Or, { left: some, right: next }));
  const branch = buildIf(
    builder,
    // ptxas keeps nothing in uniform registers across a branch that may diverge.
    builder.value(Any, { source }),
    (inner) => {
      inner.insert(update);
      return [inner.insert(select).result];
    },
    () => [kept],
  );
  select.result.replaceUsesWith(branch.result, (user) => user !== branch.whenTrue.terminator);
}

export const skipIdleUpdates: ProgramPass = {
  name: "skip-idle-updates",
  run(program) {
    for (const op of program.nested) if (op.definition === arith.Select && op.enclosing(flow.For)) skipIfIdle(op);
  },
};
