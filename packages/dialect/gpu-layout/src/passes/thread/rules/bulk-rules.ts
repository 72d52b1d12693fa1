/** Copies by the bulk engine, which one lane issues, a box at a time. */

import { arith, arithmetic, type Builder, buildIf, i32, type Value } from "@core/ir";
import { type Boxes, boxesOfCopy, cutIntoBoxes, farCoordinate } from "../../../analysis/bulk-boxes.ts";
import { strideOf } from "../../../analysis/shared-memory.ts";
import { accessOf } from "../../../analysis/windows.ts";
import { describeTensor } from "../../../ir/block/program.ts";
import { layoutOf, sharedType } from "../../../ir/block/types.ts";
import { Unfold, type UnfoldOp, walkOf } from "../../../ir/block/unfold.ts";
import { BulkStore, mostStagingGroups, Staging } from "../../../ir/schedule/ops.ts";
import { Id, SyncWarp } from "../../../ir/thread/ops.ts";
import { binaryPart, log2 } from "../../../layout/extent.ts";
import { type Coordinates, type Digit, Layout } from "../../../layout/layout.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import { ranksWithin } from "../../../layout/split.ts";
import type { BulkCopies, Target } from "../../../target/target.ts";
import { type Context, pick, type Rule, rule } from "./context.ts";
import { firstElement, placeOf } from "./places.ts";
import { addressesFrom, bufferOf, coordinateTerms } from "./shared-addresses.ts";
import { sharedAccessor } from "./shared-memory.ts";

export function bulkEngine({ bulkCopies, name }: Target): BulkCopies {
  if (!bulkCopies) throw new Error(`${name} has no bulk copies`);
  return bulkCopies;
}

export const hasRank = (builder: Builder, context: Context, rank: number): Value =>
  arithmetic(builder).equal(rankOf(builder, context), rank);

/** Has one lane of each warp, or of the role's first warp alone, do what `emit` builds. */
export function inOneLane(
  builder: Builder,
  context: Context,
  warps: "each" | "first",
  emit: (inner: Builder) => void,
): void {
  const { all, equal } = arithmetic(builder);
  const elected = bulkEngine(context.target).elect(builder);
  buildIf(
    builder,
    all([elected, warps === "first" && context.warps > 1 ? equal(context.warp, 0) : undefined]),
    (inner) => void emit(inner),
  );
}

function engineCoordinate(builder: Builder, at: Value): Value {
  const { cast, min, max } = arithmetic(builder);
  return at.type === i32 ? at : cast(min(max(at, -farCoordinate), farCoordinate), i32);
}

/** A box's coordinates as the engine takes them: `start`, moved by a step in the buffer's axes. */
function boxCoordinates(
  builder: Builder,
  start: readonly Value[],
  axes: readonly number[],
  tensorAxes: readonly number[],
  step: Coordinates,
): Value[] {
  const { add } = arithmetic(builder);
  return axes.map((axis) => add(engineCoordinate(builder, start[axis]), step[tensorAxes.indexOf(axis)] ?? 0));
}

/** The engine drops a store past the tensor's end, but faults on one before its start. */
function pastEndIfNegative(builder: Builder, at: Value): Value {
  const { less, select } = arithmetic(builder);
  return select(less(at, 0), farCoordinate, at);
}

export const rankOf = (builder: Builder, { launch }: Context): Value =>
  arithmetic(builder)
    .rem(builder.value(Id, { of: "block" }), launch.cluster)
    .named("rank");

/** The descriptor that a copy reads, and how it is told of the box at some coordinates, which are in the order of the boxes' axes. */
type Reading = readonly [descriptor: Value, locate: (coordinates: readonly Value[]) => readonly Value[]];

function readingImages(builder: Builder, context: Context, unfold: UnfoldOp, { descriptor }: Boxes): Reading {
  const { axes, box, swizzleBytes } = descriptor;
  if (`${axes}` !== "3,0,1,2")
    throw new Error("a copy of patches has a row for each pixel, and a column for each channel");
  const im2col = walkOf(unfold);
  const fields = { tensor: unfold.images, axes: [3, 2, 1, 0], box: box.slice(0, 2), swizzleBytes, im2col };
  const { add, cast, div, mul, rem } = arithmetic(builder);
  const [height, width] = unfold.sides.map((side) => cast(context.get(side), i32));
  const locate: Reading[1] = ([channel, pixel, ...taps]) => {
    const line = div(pixel, width);
    const place = [rem(pixel, width), rem(line, height)].map((at, axis) =>
      add(mul(at, im2col.steps[axis]), im2col.lower[axis]),
    );
    return [channel, ...place, div(line, height), ...[1, 0].map((axis) => mul(taps[axis], unfold.dilations[axis]))];
  };
  return [context.descriptor(fields), locate];
}

/** For one lane to run. `multicast` is as on `schedule.copy_async`. */
export function copyInBulk(
  builder: Builder,
  context: Context,
  copy: { source: Value; target: Value },
  barrier: Value,
  multicast = 0,
): void {
  const engine = bulkEngine(context.target);
  const boxes = boxesOfCopy(copy, engine, multicast);
  if (!boxes) throw new Error("this copy does not suit the bulk engine");
  const { add, and, mul, div, number } = arithmetic(builder);
  const [source, target] = [placeOf(context, copy.source), placeOf(context, copy.target)];
  const { tensorAxes, share } = boxes;
  const unfold = source.window.base.definedBy(Unfold);
  const [descriptor, locate]: Reading = unfold
    ? readingImages(builder, context, unfold, boxes)
    : [context.descriptor({ tensor: source.window.base, ...boxes.descriptor }), (coordinates) => coordinates];
  const buffer = bufferOf(context, target.window.base);
  let start = source.origin.map((at) => engineCoordinate(builder, at));
  let address = addressesFrom(builder, buffer, coordinateTerms(builder, buffer, target.origin))(0);
  let ranks: Value | undefined;
  if (multicast) {
    const rank = rankOf(builder, context);
    const turn = div(and(rank, multicast), binaryPart(multicast));
    start = start.map((at, axis) => add(at, mul(turn, share[tensorAxes.indexOf(axis)] ?? 0)));
    address = add(address, mul(turn, buffer.offsets.of(share) * buffer.elementBytes));
    const left = number(
      ranksWithin(multicast).reduce((bits, other) => bits | (1 << other), 0),
      i32,
    );
    ranks = builder.value(arith.ShiftLeft, { left, right: and(rank, ~multicast) });
  }
  for (const origin of boxes.origins) {
    const coordinates = boxCoordinates(builder, start, boxes.descriptor.axes, tensorAxes, origin);
    engine.load(
      builder,
      descriptor,
      locate(coordinates),
      add(address, buffer.offsets.of(origin) * buffer.elementBytes),
      barrier,
      ranks,
      describeTensor(source.window.base).eviction,
    );
  }
}

/** Groups of warps that share their staging buffers have the last of a block's 16 barriers. */
const firstStagingBarrier = 16 - mostStagingGroups;

const lowerBulkStore = rule(BulkStore, ({ value, window, through, adds = false }, builder, context) => {
  const box = placeOf(context, through);
  const staging = box.window.base;
  const engine = bulkEngine(context.target);
  const { add, div, equal, mul, rem } = arithmetic(builder);
  const place = placeOf(context, window);
  const [whole, { shape, element }] = [layoutOf(value), sharedType(staging)];
  const boxes = cutIntoBoxes({ layout: layoutOf(staging), element }, place.window, place.window.axes, engine);
  const { buffers, warps: groups } = staging.definedBy(Staging) ?? {};
  if (!boxes || !buffers || !groups) throw new Error("this store does not suit the bulk engine");
  const descriptor = context.descriptor({ tensor: place.window.base, ...boxes.descriptor });

  const isInBox = ({ basis }: Digit): boolean => basis.every((step, axis) => step < shape[axis]);
  const sharers = context.warps / groups;
  const sharing = whole.digits("warp").slice(0, log2(sharers));
  const inBox = new Layout(shape, {
    register: whole.digits("register").filter(isInBox),
    lane: whole.digits("lane"),
    warp: sharing,
  });
  // The first warp of a group issues its stores, and holds the corner of its boxes.
  const corner = firstElement(builder, context, place, whole.withDigits("lane", []));
  const group = div(context.warp, sharers);
  const meet = (): unknown =>
    sharers > 1 ? engine.meet(builder, add(group, firstStagingBarrier), sharers, true) : builder.create(SyncWarp, {});
  const inIssuingLane = (emit: (inner: Builder) => void): unknown =>
    sharers > 1
      ? buildIf(builder, equal(rem(context.warp, sharers), 0), (first) => inOneLane(first, context, "each", emit))
      : inOneLane(builder, context, "each", emit);
  const origins = registerCoordinates(whole).filter((step) => step.every((at, axis) => at % shape[axis] === 0));
  const find = registerFinder(whole);
  const stride = strideOf(staging, context.target);
  const own = add(context.get(staging), mul(group, buffers * stride));

  for (const [turn, origin] of origins.entries()) {
    const address = add(own, (turn % buffers) * stride);
    // The next time round starts at the first buffer again, which is the oldest only if the turns came out even.
    const pending = turn === 0 && origins.length % buffers !== 0 ? 0 : buffers - 1;
    inIssuingLane((inner) => engine.waitForStores(inner, pending));
    meet();
    const registers = registerCoordinates(inBox).map((step) => find(step.map((at, axis) => at + origin[axis])));
    sharedAccessor(builder, context, box, inBox, [], bufferOf(context, staging, address)).store(
      pick(builder, [context.get(value)], registers),
    );
    engine.fence(builder);
    meet();
    inIssuingLane((inner) => {
      for (const step of boxes.origins) {
        const moved = origin.map((at, axis) => at + step[axis]);
        const { axes } = boxes.descriptor;
        const coordinates = boxCoordinates(inner, corner, axes, place.window.axes, moved).map((at, position) =>
          accessOf(place.window).checkStart.includes(axes[position]) ? pastEndIfNegative(inner, at) : at,
        );
        const offset = bufferOf(context, staging, address).offsets.of(step) * (element.bits / 8);
        engine.store(
          inner,
          descriptor,
          coordinates,
          arithmetic(inner).add(address, offset),
          adds,
          describeTensor(place.window.base).eviction,
        );
      }
    });
  }
});

export const bulkRules: readonly Rule[] = [lowerBulkStore];
