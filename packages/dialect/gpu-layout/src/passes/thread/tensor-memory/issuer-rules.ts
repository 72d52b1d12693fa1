/** Which thread issues products in tensor memory, and what it says on the channels of their slots. Of a pair, the first block issues for both. */
import { arith, arithmetic, type Builder, buildIf, i32, type Value } from "@core/ir";
import { type ChannelOp, channelOf, Relay, ReleaseAfterProducts } from "../../../ir/schedule/ops.ts";
import { bulkEngine, hasRank, inOneLane, rankOf } from "../rules/bulk-rules.ts";
import { barrierFor } from "../rules/channel-barriers.ts";
import { type Context, type Rule, rule } from "../rules/context.ts";

/** Runs in the block that issues. */
export function inLeader(
  builder: Builder,
  context: Context,
  paired: boolean | undefined,
  body: (inner: Builder) => void,
): void {
  if (paired) buildIf(builder, hasRank(builder, context, 0), (inner) => void body(inner));
  else body(builder);
}

export function arriveAtLeader(builder: Builder, { target }: Context, barrier: Value): void {
  bulkEngine(target).barriers.arriveAt(builder, barrier, arithmetic(builder).number(0, i32));
}

/** So many warps issue their products together. */
export interface Issuers {
  readonly warps: number;
  readonly paired?: boolean;
}

/** Runs in one thread of each such group, which is always the same one. */
export function inIssuingThread(
  builder: Builder,
  context: Context,
  { warps, paired }: Issuers,
  body: (inner: Builder) => void,
): void {
  inLeader(builder, context, paired, (leader) => {
    const { all, equal, rem } = arithmetic(leader);
    const isFirstWarp = warps > 1 ? equal(rem(context.warp, warps), 0) : undefined;
    buildIf(leader, all([bulkEngine(context.target).elect(leader), isFirstWarp]), (inner) => void body(inner));
  });
}

/** A bit for each rank. */
export const bothBlocks = (builder: Builder): Value => arithmetic(builder).number(0b11, i32);

/** The blocks that must learn that a slot is free. Undefined for this one alone. */
function ranksToTell(builder: Builder, context: Context, { fillers, paired }: ChannelOp): Value | undefined {
  const { add, number, xor } = arithmetic(builder);
  if (paired) return bothBlocks(builder);
  if (fillers.length === 1) return undefined;
  const bitOf = (right: Value): Value => builder.value(arith.ShiftLeft, { left: number(1, i32), right });
  return fillers.map((bits) => bitOf(xor(rankOf(builder, context), bits))).reduce((all, bit) => add(all, bit));
}

export const issuerRules: readonly Rule[] = [
  rule(ReleaseAfterProducts, (release, builder, context) => {
    const channel = channelOf(release.channel);
    inIssuingThread(builder, context, { warps: release.warps, paired: channel.paired }, (inner) => {
      const [empty, ranks] = [barrierFor(inner, context, release, "empty"), ranksToTell(inner, context, channel)];
      context.target.tensorMemory?.commit(inner, empty, ranks, channel.paired);
    });
  }),

  rule(Relay, (turn, builder, context) => {
    buildIf(builder, hasRank(builder, context, 1), (second) =>
      inOneLane(second, context, "each", (inner) =>
        arriveAtLeader(inner, context, barrierFor(inner, context, turn, "full")),
      ),
    );
  }),
];
