/**
 * Products in tensor memory that have no warp of their own are issued by the groups that compute. Those come back to a product long
 * after it has ended. So a slot that only products read is released by their end, and the next copy into it starts that much sooner.
 */
import type { Operation, Value } from "@core/ir";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { accessesOf } from "../../analysis/shared-memory.ts";
import { Dot, type DotOp } from "../../ir/block/tiles.ts";
import { tileType } from "../../ir/block/types.ts";
import { Channel, Release, ReleaseAfterProducts, Ring } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { type Target, usesTensorMemory } from "../../target/target.ts";
import { PairMisfit } from "../../target/tensor-memory.ts";
import { isProducers } from "./plan-channels.ts";
import { leaveReleasesToProducts } from "./turns.ts";

const lastBefore = ({ previous }: Operation): Operation | undefined =>
  previous?.is(Release) || previous?.is(ReleaseAfterProducts) ? lastBefore(previous) : previous;

/** A product that stands for all the channel's readers, if they can release it. */
function releaserOf(channel: Value, target: Target): DotOp | undefined {
  const users = [...channel.users];
  const readers = users.flatMap((op) => (op.is(Ring) ? accessesOf(op.result) : [])).filter((op) => !isProducers(op));
  // The group meets for a product. Before that, one of its warps might not have seen the slot fill.
  const lasts = users.filter((op) => op.is(Release)).map(lastBefore);
  const isResident = (op: Operation | undefined): op is DotOp =>
    op?.is(Dot) === true && usesTensorMemory(mmaNamed(op.instruction, target));
  return readers.every(isResident) && lasts.every(isResident) ? lasts[0] : undefined;
}

export const issueInGroups: ProgramPass = {
  name: "issue-in-groups",
  run(program, { target }) {
    if (!target.tensorMemory) return;
    // An instruction takes the first half of its columns from one block, and the second from the other.
    if (program.findAll(Dot).some(({ paired, width, result }) => paired && width !== tileType(result).shape[1]))
      throw new PairMisfit("its groups of warps divide a product's columns");
    for (const channel of program.findAll(Channel).filter(({ transport }) => transport === "barriers")) {
      const dot = releaserOf(channel.result, target);
      if (dot)
        leaveReleasesToProducts(channel.update({ paired: dot.paired }).result, mmaNamed(dot.instruction, target).warps);
    }
  },
};
