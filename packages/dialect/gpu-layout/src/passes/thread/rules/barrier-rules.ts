/** Barriers: a role's own, a cluster's, and those that the author states. */
import { arithmetic, type Builder, buildIf, i32, type Operation, type Value } from "@core/ir";
import { Arrive, BarrierAt, Barriers, type BarriersOp, Role, WaitForPhase } from "../../../ir/block/roles.ts";
import { Barrier, ClusterBarrier, Fence, PingPong } from "../../../ir/schedule/ops.ts";
import * as thread from "../../../ir/thread/ops.ts";
import { range } from "../../../layout/extent.ts";
import type { Target } from "../../../target/target.ts";
import { bulkEngine, inOneLane } from "./bulk-rules.ts";
import { type Context, type Rule, rule } from "./context.ts";

/** Barrier 0 is the whole block's, and each role has the one after its number. */
function meet(op: Operation, builder: Builder, { launch, warps }: Context): void {
  const role = op.enclosing(Role);
  const id = role ? launch.body.operations.filter((other) => other.is(Role)).indexOf(role) + 1 : 0;
  builder.create(thread.Barrier, { id, warps });
}

function addressOf(builder: Builder, target: Target, barriers: Value, number: Value): Value {
  const { add, mul, rem, cast } = arithmetic(builder);
  const { count, offset = 0 } = barriers.producer as BarriersOp;
  const which = cast(rem(add(rem(number, count), count), count), i32);
  return add(mul(which, bulkEngine(target).barriers.bytes), offset).named(barriers.name);
}

/** For one thread to run before any role starts. */
export function initialiseStated(builder: Builder, target: Target, { count, arrivals, result }: BarriersOp): void {
  for (const number of range(count).map((at) => arithmetic(builder).number(at, i32)))
    bulkEngine(target).barriers.initialise(builder, addressOf(builder, target, result, number), arrivals);
}

/** Those before it are the block's and two roles'. */
const firstPingPongBarrier = 3;

/** Each group waits at a barrier of its own, at which the group before it arrives. */
const lowerPingPong = rule(PingPong, ({ step, warps }, builder, context) => {
  const { add, div, equal, rem } = arithmetic(builder);
  const [group, groups] = [div(context.warp, warps), context.warps / warps];
  const waits = step === "take" || step === "close";
  const id = add(waits ? group : rem(add(group, 1), groups), firstPingPongBarrier);
  const meetOn = (inner: Builder): void => bulkEngine(context.target).meet(inner, id, 2 * warps, waits);
  if (step === "take" || step === "pass") meetOn(builder);
  else buildIf(builder, equal(group, waits ? 0 : groups - 1), meetOn);
});

export const barrierRules: readonly Rule[] = [
  rule(Barrier, meet),
  lowerPingPong,
  rule(Fence, (_, builder, { target }) => void bulkEngine(target).fence(builder)),

  rule(ClusterBarrier, (op, builder, context) => {
    const { barriers, cluster } = bulkEngine(context.target);
    const { all, and, equal, less, shiftRight } = arithmetic(builder);
    const turn = context.get(op.turn);
    const address = addressOf(builder, context.target, op.barriers, turn);
    meet(op, builder, context);
    buildIf(builder, all([equal(context.warp, 0), less(context.lane, context.launch.cluster)]), (inner) => {
      cluster.fence(inner);
      barriers.arriveAt(inner, address, context.lane);
    });
    barriers.wait(builder, address, and(shiftRight(turn, 1), 1), true);
    cluster.fence(builder);
  }),

  rule(Barriers, () => []),
  rule(BarrierAt, ({ barriers, number }, builder, context) =>
    addressOf(builder, context.target, barriers, context.get(number)),
  ),
  // The team has met just before.
  rule(Arrive, ({ barrier }, builder, context) =>
    inOneLane(builder, context, "first", (inner) =>
      bulkEngine(context.target).barriers.arrive(inner, context.get(barrier), 0),
    ),
  ),
  rule(WaitForPhase, ({ barrier, phase }, builder, context) => {
    const { and, cast } = arithmetic(builder);
    const parity = cast(and(context.get(phase), 1), i32);
    bulkEngine(context.target).barriers.wait(builder, context.get(barrier), parity, false);
  }),
];
