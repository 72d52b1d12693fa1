/**
 * The ops that scheduling adds to the block level. With them the text is a dump, not a format.
 *
 * A channel hands the slots of some rings from whoever fills them to whoever reads them:
 *
 *   producer:  acquire → copy_async … → commit
 *   consumer:  wait → reads … → release
 *
 * Both sides count their turns with a position, which starts at 0 and moves on by `advance`.
 */

import {
  attribute,
  between,
  CompoundType,
  type Dialect,
  defineOp,
  type Effect,
  i32,
  type OpOf,
  ordered,
  type Value,
} from "@core/ir";
import { indexing, reads, writes } from "../block/memory.ts";
import { stagesGuard } from "../block/pipelining.ts";
import { checkProduct, factorExtras, operandReads } from "../block/tiles.ts";
import { SharedType, sharedType, TileType, tileType } from "../block/types.ts";
import { contentOf, FutureType } from "../thread/ops.ts";

const { boolean, count, integer, oneOf, optional, scalar, string } = attribute;

/** Claims, for the analyses, that `0 ≤ value < bound`. */
export const Bounded = defineOp("schedule.bounded", {
  operands: { value: "one", bound: "one" },
  results: ({ value }) => [value.type],
  fact: ({ bound }, _, facts) => ({
    ...between(0, Math.max(0, Math.min(facts.of(bound).greatest, 2 ** 31) - 1)),
    below: bound,
  }),
});

/** Which of its cluster's blocks this is. They share a point of the grid, so nothing else tells them apart. */
export const Rank = defineOp("schedule.rank", {
  attributes: { among: count },
  results: () => [i32],
  fact: ({ among }) => between(0, among - 1),
});

export class ChannelType extends CompoundType {
  protected print(): string {
    return "channel<>";
  }
}

export const Channel = defineOp("schedule.channel", {
  attributes: {
    depth: count,
    /** What its loop asks for, from which `chooseDepths` sets the depth. */
    stages: optional(stagesGuard),
    /** Phase barriers between two roles, or groups of copies that the consumer itself issued earlier. */
    transport: oneOf("barriers", "groups"),
    /** The blocks of the cluster that fill this one's slots, by the bits in which their ranks differ from its own. It is the first. */
    fillers: attribute.integers,
    /** Whether registers hold one more stage, which is loaded an iteration before it is deposited in its slot. */
    inRegisters: optional(boolean),
    /** Set if its slots serve the products of a pair of blocks, which the first issues for both. */
    paired: optional(boolean),
    /** Where its barriers are in shared memory, once that is planned. */
    offset: optional(integer),
  },
  results: () => [new ChannelType()],
  effects: () => [{ kind: "allocate" }],
});
export type ChannelOp = OpOf<typeof Channel>;

export function channelOf(value: Value): ChannelOp {
  const channel = value.definedBy(Channel);
  if (!channel) throw new TypeError("a channel comes straight from schedule.channel");
  return channel;
}

/** A buffer for each slot of a channel. The result has the type of one. */
export const Ring = defineOp("schedule.ring", {
  operands: { channel: "one" },
  attributes: { offset: optional(integer) },
  results: "stated",
  effects: () => [{ kind: "allocate" }],
});
export type RingOp = OpOf<typeof Ring>;

export const Slot = defineOp("schedule.slot", {
  operands: { ring: "one", position: "one" },
  results: ({ ring }) => [sharedType(ring)],
});

/** The buffer or ring that a slot belongs to. Anything else is its own. */
export const storageOf = (buffer: Value): Value => buffer.definedBy(Slot)?.ring ?? buffer;

/** A side's place on a channel. */
export interface Turn {
  readonly channel: Value;
  readonly position: Value;
}

const turn = { channel: "one", position: "one" } as const;

/** Positions go twice round the ring before they repeat, since a barrier tells only two phases apart. */
export const Advance = defineOp("schedule.advance", { operands: turn, results: () => [i32] });

/** Waits until the slot's last readers are done. */
export const Acquire = defineOp("schedule.acquire", { operands: turn, effects: ordered });

export const Commit = defineOp("schedule.commit", {
  operands: turn,
  attributes: {
    /** What bulk copies will bring, in bytes. */
    expected: integer,
    /** Whether threads have written to the slot themselves. */
    written: boolean,
    /** Whether they have issued asynchronous copies to it, for which its barrier must wait too. */
    issued: optional(boolean),
  },
  effects: ordered,
});

/** Waits until the slot is full. */
export const Wait = defineOp("schedule.wait", { operands: turn, effects: ordered });
export const Release = defineOp("schedule.release", { operands: turn, effects: ordered });

/** Releases a slot that only products use, once those issued so far have ended. `warps` issue together. A pair's frees it in both blocks. */
export const ReleaseAfterProducts = defineOp("schedule.release_after_products", {
  operands: turn,
  attributes: { warps: count },
  effects: ordered,
});

/** After its own wait, a pair's second block tells the first that the slot is full. The first one's wait counts on that. */
export const Relay = defineOp("schedule.relay", { operands: turn, effects: ordered });

/** A `block.copy` into a whole slot, which is done once the channel's wait returns. */
export const CopyAsync = defineOp("schedule.copy_async", {
  operands: { source: "one", target: "one", ...turn },
  attributes: {
    fill: optional(scalar),
    /** The bulk engine, each thread's asynchronous copies, or plain loads and stores. */
    engine: oneOf("bulk", "threads", "plain"),
    /** The blocks whose ranks differ only in these bits each fetch a part for all. */
    multicast: integer,
  },
  effects: ({ source, target }) => [reads(source), writes(target)],
});
export type CopyAsyncOp = OpOf<typeof CopyAsync>;

/** The same for a `block.gather` from a tensor, with a fill of zero: each thread copies its own runs asynchronously. */
export const GatherAsync = defineOp("schedule.gather_async", {
  operands: { base: "one", mask: "one", target: "one", ...turn, indices: "many" },
  attributes: indexing,
  effects: ({ base, target }): Effect[] => [{ kind: "read", buffer: base }, writes(target)],
});

/** A `block.copy` in no pipeline, which each thread issues asynchronously, as one group. */
export const StartCopy = defineOp("schedule.start_copy", {
  operands: { source: "one", target: "one" },
  effects: ({ source, target }) => [reads(source), writes(target)],
});

/** Ends the copy into `target`. `pending` later groups may stay in flight. */
export const AwaitCopy = defineOp("schedule.await_copy", {
  operands: { target: "one" },
  attributes: { pending: integer },
  effects: ({ target }) => [writes(target)],
});

/** Asks the L2 cache for a window of a tensor, and does not wait for it. */
export const Prefetch = defineOp("schedule.prefetch", {
  operands: { window: "one" },
  effects: ordered,
});

/** Stores a tile in a whole slot, in place of a copy whose load was issued earlier. */
export const Deposit = defineOp("schedule.deposit", {
  operands: { value: "one", target: "one", ...turn },
  effects: ({ target }) => [writes(target)],
});

/** A tile as a future that is complete, for a chain of products to start from. */
export const Ready = defineOp("schedule.ready", {
  operands: { tile: "one" },
  attributes: {
    /** How many instructions' accumulators each thread's registers make. */
    pieces: count,
  },
  results: ({ tile }) => [new FutureType(tileType(tile))],
  // A product takes over its future's registers, so two that start from one tile need a future each.
  effects: () => [{ kind: "allocate" }],
});

/** Starts a `block.dot`. The accumulator may still be in flight, since products run in order. */
export const StartDot = defineOp("schedule.start_dot", {
  operands: { a: "one", b: "one", accumulator: "one", ...factorExtras },
  attributes: { instruction: string, width: count, paired: optional(boolean) },
  results: ({ accumulator }) => [accumulator.type],
  verify(op) {
    const sum = contentOf(op.accumulator);
    return sum instanceof TileType ? checkProduct(op, sum) : "its accumulator is the future of a tile";
  },
  effects: ({ a, b }) => [{ kind: "order" }, ...operandReads([a, b], "async")],
});

/** Waits for a product, and gives its result. `windows` are its operands outside any ring, which it reads until here. */
export const Await = defineOp("schedule.await", {
  operands: { future: "one", windows: "many" },
  attributes: {
    /** How many later products may stay in flight, once that is counted. */
    pending: optional(integer),
    /** Whether the author guards the product's operands, so that no write or arrival need wait for it. */
    asynchronous: optional(boolean),
    /** Whether the arithmetic before it must stay there, beside the product. */
    keepsOrder: optional(boolean),
  },
  results: ({ future }) => [contentOf(future)],
  effects: ({ windows }) => [{ kind: "order" }, ...operandReads(windows, "async")],
});
export type AwaitOp = OpOf<typeof Await>;

/**
 * An accumulator in tensor memory for each slot of a channel. The result has the type of one. The role that finishes them is the
 * channel's producer, since it gives each slot what the products start from:
 *
 *   epilogue:  take_sums → load_sums → preset_sums → offer_sums
 *   issuer:    claim_sums → issue_dot … → release_after_products
 */
export const SumsRing = defineOp("schedule.sums_ring", {
  operands: { channel: "one" },
  /** `width` is the N of the instructions for which the tile is laid out. */
  attributes: { instruction: string, width: count, column: optional(integer) },
  results: "stated",
  effects: () => [{ kind: "allocate" }],
});

export const sumsOf = (ring: Value): TileType => contentOf(ring) as TileType;

/** Waits until the slot's products have ended. */
export const TakeSums = defineOp("schedule.take_sums", { operands: turn, effects: ordered });
export const OfferSums = defineOp("schedule.offer_sums", { operands: turn, effects: ordered });
/** Waits until the epilogue has offered the slot, in both blocks of a pair. */
export const ClaimSums = defineOp("schedule.claim_sums", { operands: turn, effects: ordered });

const sumsSlot = { sums: "one", position: "one" } as const;

/** A `block.dot` that adds to a slot, or else fills it. One warp issues it for the whole tile, and waits for nothing. */
export const IssueDot = defineOp("schedule.issue_dot", {
  operands: { a: "one", b: "one", ...sumsSlot },
  attributes: { accumulates: boolean, paired: optional(boolean) },
  verify: (op) => checkProduct(op, sumsOf(op.sums)),
  effects: ({ a, b }) => [{ kind: "order" }, ...operandReads([a, b], "async")],
});

export const LoadSums = defineOp("schedule.load_sums", {
  operands: sumsSlot,
  results: ({ sums }) => [sumsOf(sums)],
  effects: ordered,
});

export const PresetSums = defineOp("schedule.preset_sums", {
  operands: { tile: "one", ...sumsSlot },
  effects: ordered,
});

/**
 * A few small buffers for each warp, which only that warp and the bulk engine touch. The result has the type of one.
 * If `warps` is less than the team has, so many groups of neighbouring warps have each their buffers in common.
 */
export const Staging = defineOp("schedule.staging", {
  attributes: { warps: count, buffers: count, offset: optional(integer) },
  results: "stated",
  verify: ({ result }) => !(result.type instanceof SharedType) && "its result is a shared buffer",
  effects: () => [{ kind: "allocate" }],
});

/** Each such group meets at a barrier of its own. */
export const mostStagingGroups = 4;

/** A `block.store` in which each warp sends its own elements, box by box, through its staging buffers and the bulk engine. */
export const BulkStore = defineOp("schedule.bulk_store", {
  operands: { value: "one", window: "one", through: "one" },
  attributes: { adds: optional(attribute.boolean) },
  effects: ({ window }): Effect[] => [writes(window, "async")],
});

/** Groups of so many warps go from `take` to `pass` one at a time, the first group first, between an `open` and a `close`. */
export const PingPong = defineOp("schedule.ping_pong", {
  attributes: { step: attribute.oneOf("open", "take", "pass", "close"), warps: count },
  effects: ordered,
});

/**
 * Takes a tile apart by the register or lane digit that moves `step` along `axis`: one result for each of its values. In the results
 * a lane digit is a copy, or else has taken over a bit of the registers, which halves the shuffles.
 */
export const Unzip = defineOp("schedule.unzip", {
  operands: { source: "one" },
  attributes: { axis: integer, step: count },
  results: "stated",
});

/** Repeats each element along `axis`, in a layout in which each thread has the one that it needs already. */
export const Stretch = defineOp("schedule.stretch", {
  operands: { source: "one" },
  attributes: { axis: integer },
  results: "stated",
});

/** All of the role's warps meet, and see each other's ordinary accesses. */
export const Barrier = defineOp("schedule.barrier", { effects: ordered });

/** The same, for that role in every block of the cluster. They meet at `barriers`, and `turn` counts their meetings. */
export const ClusterBarrier = defineOp("schedule.cluster_barrier", {
  operands: { barriers: "one", turn: "one" },
  effects: ordered,
});

/** This thread's ordinary writes to shared memory become visible to asynchronous reads. */
export const Fence = defineOp("schedule.fence", { effects: ordered });

export const scheduleDialect: Dialect = {
  ops: [
    ...[Bounded, Rank, Channel, Ring, Slot, Advance, Acquire, Commit, Wait, Release, CopyAsync, GatherAsync],
    ...[StartCopy, AwaitCopy, Prefetch, ReleaseAfterProducts, Relay],
    ...[SumsRing, TakeSums, OfferSums, ClaimSums, IssueDot, LoadSums, PresetSums],
    ...[Deposit, Ready, StartDot, Await, Staging, BulkStore, Unzip, Stretch, Barrier, ClusterBarrier, Fence, PingPong],
  ],
  terms: { channel: () => new ChannelType() },
};
