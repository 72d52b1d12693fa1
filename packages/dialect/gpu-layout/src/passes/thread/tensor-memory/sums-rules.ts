/** Accumulators that lie in a ring, between the warp that issues their products and the epilogue. */
import { arithmetic, type Builder, type OpOf, type Value } from "@core/ir";
import { instructionWidth, mmaNamed } from "../../../analysis/product-layouts.ts";
import { depthOf } from "../../../ir/block/tiles.ts";
import { layoutOf } from "../../../ir/block/types.ts";
import {
  ClaimSums,
  channelOf,
  IssueDot,
  LoadSums,
  OfferSums,
  PresetSums,
  SumsRing,
  sumsOf,
  TakeSums,
} from "../../../ir/schedule/ops.ts";
import { range } from "../../../layout/extent.ts";
import type { Layout } from "../../../layout/layout.ts";
import type { TensorMemoryIssue } from "../../../target/target.ts";
import { columnOf, slotColumns } from "../../../target/tensor-memory.ts";
import { bulkEngine } from "../rules/bulk-rules.ts";
import { barrierFor, decode, waitAt } from "../rules/channel-barriers.ts";
import { type Context, type Rule, rule } from "../rules/context.ts";
import { sharedOperand } from "../rules/product-rules.ts";
import { blockAddress, memoryOf } from "./group-rules.ts";
import { arriveAtLeader, inIssuingThread, inLeader } from "./issuer-rules.ts";
import { loadSums, type Pieces, storeSums } from "./sums-moves.ts";

interface Slot {
  readonly sums: Value;
  readonly position: Value;
}

const ringOf = ({ sums }: Slot): OpOf<typeof SumsRing> => sums.producer as OpOf<typeof SumsRing>;

function slotAddress(builder: Builder, context: Context, op: Slot): Value {
  const { add, mul } = arithmetic(builder);
  const { slot } = decode(builder, context, { channel: ringOf(op).channel, position: op.position });
  return add(context.get(op.sums), mul(slot, slotColumns(sumsOf(op.sums).shape, memoryOf(context))));
}

function piecesOf(builder: Builder, context: Context, op: Slot): Pieces {
  const [{ instruction, width }, { shape, layout }, memory] = [ringOf(op), sumsOf(op.sums), memoryOf(context)];
  const [mma, { add, div, mul, rem }] = [mmaNamed(instruction, context.target), arithmetic(builder)];
  // A group's warps take the lanes in turn, and groups differ in their columns.
  const own = (layout as Layout).placed("warp").reduce(
    (address, { place, radix, basis }) => {
      const step = place < mma.warps ? basis[0] * memory.laneStride : columnOf(basis, shape, memory);
      return add(address, mul(rem(div(context.warp, place), radix), step));
    },
    slotAddress(builder, context, op),
  );
  return { mma, width, addressOf: (origin, _, offset) => add(own, columnOf(origin, shape, memory) + offset) };
}

const lowerIssue = rule(IssueDot, (dot, builder, context) => {
  const [mma, { shape }, memory] = [
    mmaNamed(ringOf(dot).instruction, context.target),
    sumsOf(dot.sums),
    memoryOf(context),
  ];
  const [n, { paired }] = [instructionWidth(mma, shape[1], 1), dot];
  const [a, b] = (["a", "b"] as const).map((side) =>
    sharedOperand(builder, context, dot[side], side, mma.accumulator(n), mma),
  );
  const slot = slotAddress(builder, context, dot);
  inIssuingThread(builder, context, { warps: 1, paired }, (inner) => {
    memory.fence(inner, "after");
    for (const k of range(depthOf(dot), mma.k))
      for (const row of range(shape[0], mma.m))
        for (const column of range(shape[1], n)) {
          const sums = arithmetic(inner).add(slot, columnOf([row, column], shape, memory));
          const product = { a: a(row, k), b: b(column, k), sums, n, accumulates: dot.accumulates || k > 0, paired };
          (mma.issue as TensorMemoryIssue).multiply(inner, product);
        }
  });
});

const turnRules: readonly Rule[] = [
  rule(TakeSums, (turn, builder, context) => {
    waitAt(builder, context, turn, "empty");
    memoryOf(context).fence(builder, "after");
  }),
  // Each lane arrives, since it has fenced only its own moves. Both epilogues of a pair arrive in the first block.
  rule(OfferSums, (turn, builder, context) => {
    memoryOf(context).fence(builder, "before");
    const full = barrierFor(builder, context, turn, "full");
    if (channelOf(turn.channel).paired) arriveAtLeader(builder, context, full);
    else bulkEngine(context.target).barriers.arrive(builder, full, 0);
  }),
  rule(ClaimSums, (turn, builder, context) =>
    inLeader(builder, context, channelOf(turn.channel).paired, (inner) => waitAt(inner, context, turn, "full")),
  ),
];

export const sumsRules: readonly Rule[] = [
  ...turnRules,
  lowerIssue,
  rule(SumsRing, ({ column = 0 }, builder, context) => arithmetic(builder).add(blockAddress(builder, context), column)),
  rule(LoadSums, (op, builder, context) =>
    loadSums(builder, memoryOf(context), sumsOf(op.sums), piecesOf(builder, context, op)),
  ),
  rule(PresetSums, (op, builder, context) => {
    storeSums(builder, memoryOf(context), context.get(op.tile), layoutOf(op.tile), piecesOf(builder, context, op));
    memoryOf(context).awaitMoves(builder, "stores");
  }),
];
