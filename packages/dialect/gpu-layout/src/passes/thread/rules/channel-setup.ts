/** Tells a channel's barriers how many arrivals end a phase, which follows from the ops that arrive there. */
import { arithmetic, type Builder, buildIf, i32, type Operation } from "@core/ir";
import { Role } from "../../../ir/block/roles.ts";
import { type ChannelOp, OfferSums, Relay, ReleaseAfterProducts } from "../../../ir/schedule/ops.ts";
import { range } from "../../../layout/extent.ts";
import type { Target } from "../../../target/target.ts";
import { bulkEngine, hasRank } from "./bulk-rules.ts";
import { barrierOf } from "./channel-barriers.ts";
import { threadArrivals } from "./channel-rules.ts";
import type { Context } from "./context.ts";

/** `fromPeer` more come to the `full` barriers of a pair's first block. */
type Arrivals = Readonly<Record<"full" | "empty" | "fromPeer", number>>;

const warpsAt = (op: Operation): number => op.enclosing(Role)?.warps ?? 1;

function arrivalsAt({ result, fillers, paired }: ChannelOp, target: Target): Arrivals {
  const users = [...result.users];
  const [offer, release] = [users.find((op) => op.is(OfferSums)), users.find((op) => op.is(ReleaseAfterProducts))];
  const full = offer ? warpsAt(offer) * target.waveSize : threadArrivals(result, "full", target);
  const empty = release ? warpsAt(release) / release.warps : threadArrivals(result, "empty", target);
  const fromPeer = offer && paired ? full : Number(users.some((op) => op.is(Relay)));
  return { full, empty: empty * fillers.length, fromPeer };
}

/** For one thread to run before any role starts. */
export function initialiseBarriers(builder: Builder, whole: Context, channel: ChannelOp): void {
  const [{ target }, { full, empty, fromPeer }] = [whole, arrivalsAt(channel, whole.target)];
  const initialiser = (counts: Omit<Arrivals, "fromPeer">) => (inner: Builder) => {
    for (const slot of range(channel.depth).map((at) => arithmetic(inner).number(at, i32)))
      for (const which of ["full", "empty"] as const)
        bulkEngine(target).barriers.initialise(inner, barrierOf(inner, target, channel, which, slot), counts[which]);
  };
  const alone = initialiser({ full, empty });
  if (fromPeer === 0) alone(builder);
  else buildIf(builder, hasRank(builder, whole, 0), initialiser({ full: full + fromPeer, empty }), alone);
}
