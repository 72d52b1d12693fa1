/** Gives the producer's ops to warps of their own: each role gets a copy of the kernel, and keeps its share. */
import { Builder, effectsOf, eliminateDeadCode, flow, type Operation } from "@core/ir";
import { windowOf } from "../../ir/block/memory.ts";
import type { GridOp } from "../../ir/block/program.ts";
import { Barriers, Role } from "../../ir/block/roles.ts";
import { isTile, layoutOf, sharedType, tileType } from "../../ir/block/types.ts";
import { launchesOf } from "../../ir/kernels.ts";
import { Channel, CopyAsync, type CopyAsyncOp, GatherAsync, Ring, Staging } from "../../ir/schedule/ops.ts";
import type { LaunchOp } from "../../ir/thread/ops.ts";
import type { Layout } from "../../layout/layout.ts";
import { onFewerWarps } from "../../layout/reshaping.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { hasRoles, isProducers } from "./plan-channels.ts";

const mostBytesForOneWarp = 1024;

/** How many warps will only copy. One issues the engine's copies, and a few small ones of its own. */
export function producerWarps(kernel: GridOp | LaunchOp, { bulkCopies }: Target): number {
  if (!bulkCopies || !hasRoles(kernel)) return 0;
  const { warps } = bulkCopies.handOver;
  if (kernel.findAll(GatherAsync).length > 0) return Math.min(warps, kernel.warps);
  const isHeavy = ({ engine, target }: CopyAsyncOp): boolean =>
    engine === "plain" || (engine === "threads" && sharedType(windowOf(target).base).bytes > mostBytesForOneWarp);
  return kernel.findAll(CopyAsync).some(isHeavy) ? warps : 1;
}

/** Such an op must run in one role only. */
export const actsOnOthers = (op: Operation): boolean =>
  op.regions.length === 0 &&
  !op.is(flow.Write) &&
  effectsOf(op).some(({ kind }) => kind === "write" || kind === "order");

function splitLaunch(launch: LaunchOp, copying: number): void {
  const work = launch.body.operations.filter(
    (op) => !(op.is(Channel) || op.is(Ring) || op.is(Staging) || op.is(Barriers)),
  );
  const builder = Builder.atEnd(launch.body);
  const [producer, consumer] = [copying, launch.warps].map((warps) => builder.create(Role, { warps }));
  const mapping = new Map();
  for (const op of work) Builder.atEnd(producer.body).clone(op, mapping);
  for (const op of work) Builder.atEnd(consumer.body).insert(op);

  // What is left of the other role's work has no effect, and dead-code elimination takes it.
  for (const op of producer.nested.filter((each) => actsOnOthers(each) && !isProducers(each))) op.erase();
  for (const op of consumer.nested.filter(isProducers)) op.erase();
  if (producer.findAll(GatherAsync).length === 0) return;
  eliminateDeadCode(launch);
  for (const tile of producer.nested.flatMap(({ results }) => results).filter(isTile))
    tile.type = tileType(tile).withLayout(onFewerWarps(layoutOf(tile), copying) as Layout);
}

export const specialiseWarps: ProgramPass = {
  name: "specialise-warps",
  run(program, { target }) {
    for (const launch of launchesOf(program)) if (hasRoles(launch)) splitLaunch(launch, producerWarps(launch, target));
    eliminateDeadCode(program);
  },
};
