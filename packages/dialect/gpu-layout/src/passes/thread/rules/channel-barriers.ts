/** Where a channel's phase barriers lie. Each slot has two: `full`, for which its consumers wait, and `empty`, for its producers. */
import { arithmetic, type Builder, i32, type Value } from "@core/ir";
import { type ChannelOp, channelOf, type Turn } from "../../../ir/schedule/ops.ts";
import { binaryPart, log2 } from "../../../layout/extent.ts";
import type { Target } from "../../../target/target.ts";
import { bulkEngine } from "./bulk-rules.ts";
import type { Context } from "./context.ts";

/** A position counts to twice the depth: the slot, and the parity of the lap. */
export function decode(builder: Builder, context: Context, turn: Turn): { slot: Value; lap: Value } {
  const { and, cast, lessEqual, select, shiftRight, sub } = arithmetic(builder);
  const { depth } = channelOf(turn.channel);
  const position = context.get(turn.position);
  if (binaryPart(depth) === depth)
    return { slot: and(position, depth - 1).named("slot"), lap: shiftRight(position, log2(depth)) };
  const isSecondLap = lessEqual(depth, position);
  return { slot: select(isSecondLap, sub(position, depth), position).named("slot"), lap: cast(isSecondLap, i32) };
}

export function barrierOf(
  builder: Builder,
  target: Target,
  { depth, offset = 0 }: ChannelOp,
  which: "full" | "empty",
  slot: Value,
): Value {
  const { add, mul } = arithmetic(builder);
  const { bytes } = bulkEngine(target).barriers;
  return add(mul(slot, bytes), offset + (which === "empty" ? depth * bytes : 0)).named(which);
}

export const barrierFor = (builder: Builder, context: Context, turn: Turn, which: "full" | "empty"): Value =>
  barrierOf(builder, context.target, channelOf(turn.channel), which, decode(builder, context, turn).slot);

export function waitAt(builder: Builder, context: Context, turn: Turn, which: "full" | "empty"): void {
  const [{ fillers, paired = false }, { lap }] = [channelOf(turn.channel), decode(builder, context, turn)];
  // A fresh barrier counts as having ended a phase of parity 1, so a producer's first lap does not wait.
  const parity = which === "full" ? lap : arithmetic(builder).xor(lap, 1);
  const barrier = barrierFor(builder, context, turn, which);
  bulkEngine(context.target).barriers.wait(builder, barrier, parity, paired || fillers.length > 1);
}
