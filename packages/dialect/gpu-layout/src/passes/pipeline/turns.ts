/** Adds turns to a channel between roles. Positions are variables, which a later pass promotes. */
import { arithmetic, Builder, flow, i32, type Operation, type Value } from "@core/ir";
import { Role, type RoleOp } from "../../ir/block/roles.ts";
import { Acquire, Advance, channelOf, Release, ReleaseAfterProducts, type Turn } from "../../ir/schedule/ops.ts";
import { range } from "../../layout/extent.ts";

export const positionAt = (top: Builder): Value =>
  top.value(flow.Variable, { initial: arithmetic(top).number(0, i32) }).named("position");

/** Does some work at a role's position on a channel, and moves that on. */
export function takeTurn(builder: Builder, channel: Value, variable: Value, work: (turn: Turn) => void): void {
  const turn = { channel, position: builder.value(flow.Read, { variable }) };
  work(turn);
  builder.create(flow.Write, { variable, value: builder.value(Advance, turn) });
}

/**
 * Has the products that read a channel's slots release them, which so many warps issue together. Such a release comes when they end, and the
 * block must still be there. So the producer waits for each slot once more.
 */
export function leaveReleasesToProducts(channel: Value, warps: number): void {
  for (const release of [...channel.users].filter((op) => op.is(Release))) {
    Builder.before(release).create(ReleaseAfterProducts, { channel, position: release.position, warps });
    release.erase();
  }
  const [acquire] = [...channel.users].filter((op) => op.is(Acquire));
  const builder = Builder.atEnd((acquire.enclosing(Role) as RoleOp).body);
  const [variable] = (acquire.position.producer as Operation).operands;
  builder.location = acquire.location;
  for (const _ of range(channelOf(channel).depth))
    takeTurn(builder, channel, variable, (turn) => builder.create(Acquire, turn));
}
