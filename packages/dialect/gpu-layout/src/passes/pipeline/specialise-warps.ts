/** Gives the producer's ops to warps of their own: each role gets a copy of the kernel, and keeps its share. */
import { Builder, effectsOf, eliminateDeadCode, flow, type Operation } from "@core/ir";
import { Barriers, Role } from "../../ir/block/roles.ts";
import { launchesOf } from "../../ir/kernels.ts";
import { Channel, CopyAsync, Ring, Staging } from "../../ir/schedule/ops.ts";
import type { LaunchOp } from "../../ir/thread/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { hasRoles, isProducers } from "./plan-channels.ts";

function splitLaunch(launch: LaunchOp, groupWarps: number): void {
  const movesData = launch.findAll(CopyAsync).some(({ engine }) => engine !== "bulk");
  const work = launch.body.operations.filter(
    (op) => !(op.is(Channel) || op.is(Ring) || op.is(Staging) || op.is(Barriers)),
  );
  const builder = Builder.atEnd(launch.body);
  const [producer, consumer] = [movesData ? groupWarps : 1, launch.warps].map((warps) =>
    builder.create(Role, { warps }),
  );
  const mapping = new Map();
  for (const op of work) Builder.atEnd(producer.body).clone(op, mapping);
  for (const op of work) Builder.atEnd(consumer.body).insert(op);

  // What is left of the other role's work has no effect, and dead-code elimination takes it.
  const isConsumers = (op: Operation): boolean =>
    op.regions.length === 0 &&
    !isProducers(op) &&
    !op.is(flow.Write) &&
    effectsOf(op).some(({ kind }) => kind === "write" || kind === "order");
  for (const op of producer.nested.filter(isConsumers)) op.erase();
  for (const op of consumer.nested.filter(isProducers)) op.erase();
}

export const specialiseWarps: ProgramPass = {
  name: "specialise-warps",
  run(program, { target: { bulkCopies } }) {
    for (const launch of launchesOf(program))
      if (bulkCopies && hasRoles(launch)) splitLaunch(launch, bulkCopies.handOver.warps);
    eliminateDeadCode(program);
  },
};
