/**
 * Ping-pong. In a loop that starts its products together and then does arithmetic, groups of warps that keep in step all want the tensor
 * cores at once, and then all leave them idle. So they start their products in turn, and one's arithmetic runs beside the next's.
 */

import { Builder, flow } from "@core/ir";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { Role } from "../../ir/block/roles.ts";
import { kernelOf, note } from "../../ir/kernels.ts";
import { overlapsArithmetic } from "../../ir/schedule/annotations.ts";
import { Await, Barrier, ClusterBarrier, PingPong, StartDot } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { hasRoles } from "../pipeline/plan-channels.ts";

const mostGroupsToOverlap = 2;

export const pingPong: ProgramPass = {
  name: "ping-pong",
  run(program, { target }) {
    // There a product is only queued, and its warps are free at once.
    if (target.tensorMemory) return;
    for (const loop of program.findAll(flow.For).filter(overlapsArithmetic.of)) {
      const starts = loop.body.operations.filter((op) => op.is(StartDot));
      const { warps } = mmaNamed(starts[0].instruction, target);
      const role = loop.enclosing(Role);
      const groups = (role?.warps ?? 0) / warps;
      // With a third group the others keep the unit busy, and a group's own overlap only costs registers.
      if (groups <= mostGroupsToOverlap)
        loop.body.operations.findLast((op) => op.is(Await))?.update({ keepsOrder: true });
      // A barrier of all the groups would wait for one that waits for its turn.
      const meets = loop.nested.some((op) => op.is(Barrier) || op.is(ClusterBarrier));
      if (program.options?.takeTurns === false || !role || groups < 2 || meets || !hasRoles(kernelOf(loop))) continue;
      const opening = starts[0].accumulator.producer?.region === loop.body ? starts[0].accumulator.producer : starts[0];
      // The turn is handed on from one loop to the next. Opening again could arrive at a barrier twice.
      if (role.findAll(PingPong).length === 0) {
        Builder.atStart(role.body).create(PingPong, { step: "open", warps });
        Builder.atEnd(role.body).create(PingPong, { step: "close", warps });
      }
      Builder.before(opening).create(PingPong, { step: "take", warps });
      Builder.after(starts[starts.length - 1]).create(PingPong, { step: "pass", warps });

      note(loop, `${groups} groups of warps take turns at this loop's products`);
    }
  },
};
