/**
 * In a loop that starts its products together and then does arithmetic, groups of warps that keep in step all want the matrix
 * unit at once, and then all leave it idle. So they start their products in turn, and one's arithmetic runs beside the next's.
 */

import { Builder, flow } from "@core/ir";
import { unitNamed } from "../../analysis/product-layouts.ts";
import { Role } from "../../ir/block/roles.ts";
import { kernelOf, note } from "../../ir/kernels.ts";
import { Await, Barrier, ClusterBarrier, StartDot, Turn } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { hasRoles } from "../pipeline/plan-channels.ts";

const mostGroupsToOverlap = 2;

export const takeTurns: ProgramPass = {
  name: "take-turns",
  run(program, { target }) {
    for (const loop of program.findAll(flow.For).filter(({ annotations }) => annotations.overlapsArithmetic)) {
      const starts = loop.body.operations.filter((op) => op.is(StartDot));
      const { warps } = unitNamed(starts[0].instruction, target);
      const role = loop.enclosing(Role);
      const groups = (role?.warps ?? 0) / warps;
      // With a third group the others keep the unit busy, and a group's own overlap only costs registers.
      if (groups <= mostGroupsToOverlap)
        loop.body.operations.findLast((op) => op.is(Await))?.annotate({ keepsOrder: true });
      // A barrier of all the groups would wait for one that waits for its turn.
      const meets = loop.nested.some((op) => op.is(Barrier) || op.is(ClusterBarrier));
      if (program.options?.takeTurns === false || !role || groups < 2 || meets || !hasRoles(kernelOf(loop))) continue;
      const opening = starts[0].accumulator.producer?.region === loop.body ? starts[0].accumulator.producer : starts[0];
      // The turn is handed on from one loop to the next. Opening again could arrive at a barrier twice.
      if (role.findAll(Turn).length === 0) {
        Builder.atStart(role.body).create(Turn, { step: "open", warps });
        Builder.atEnd(role.body).create(Turn, { step: "close", warps });
      }
      Builder.before(opening).create(Turn, { step: "take", warps });
      Builder.after(starts[starts.length - 1]).create(Turn, { step: "pass", warps });

      note(loop, `${groups} groups of warps take turns at this loop's products`);
    }
  },
};
