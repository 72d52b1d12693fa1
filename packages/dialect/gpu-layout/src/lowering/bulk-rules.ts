/** Copies by the bulk engine, which one lane issues, a box at a time. */
import { arithmetic, type Builder, buildIf, i32, type Value } from "@core/ir";
import { windowOf } from "../block/memory.ts";
import { layoutOf, sharedType } from "../block/types.ts";

import { type Coordinates, type Digit, Layout } from "../layout/layout.ts";
import { registerCoordinates, registerFinder } from "../layout/slicing.ts";
import { accessOf } from "../passes/analyse-windows.ts";
import { cutIntoBoxes, farCoordinate, multicastPart, tensorAxesOf } from "../passes/bulk-boxes.ts";
import { strideOf } from "../passes/shared-memory.ts";
import { BulkStore, type CopyAsyncOp, Staging } from "../scheduled/ops.ts";
import type { BulkCopies, Target } from "../target.ts";
import { Id, SyncWarp } from "../thread/ops.ts";
import { type Context, pick, type Rule, rule } from "./context.ts";
import { firstElement, placeOf } from "./places.ts";
import { bufferOf } from "./shared-addresses.ts";
import { sharedAccessor } from "./shared-memory.ts";

export function bulkEngine({ bulkCopies, name }: Target): BulkCopies {
  if (!bulkCopies) throw new Error(`${name} has no bulk copies`);
  return bulkCopies;
}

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

export function copyInBulk(builder: Builder, context: Context, copy: CopyAsyncOp, barrier: Value): void {
  const engine = bulkEngine(context.target);
  const [source, target] = [placeOf(context, copy.source), windowOf(copy.target)];
  const [layout, buffer] = [layoutOf(target.base), bufferOf(context, target.base)];
  const { element, window } = source;
  const blocks = copy.multicast ? context.launch.cluster : 1;
  const share = copy.multicast ? multicastPart(layout, element, blocks) : undefined;
  const tensorAxes = tensorAxesOf(window, target);
  const boxes = cutIntoBoxes({ layout, element, part: share?.part }, window, tensorAxes, engine);
  if (!boxes) throw new Error("this copy does not suit the bulk engine");
  const descriptor = context.descriptor({ tensor: window.base, ...boxes.descriptor });

  inOneLane(builder, context, "first", (inner) => {
    const { add, mul, rem } = arithmetic(inner);
    const start = source.origin.map((at) => engineCoordinate(inner, at));
    let { address } = buffer;
    if (share) {
      const rank = rem(inner.value(Id, { of: "block" }), blocks);
      const step = share.part.map((extent, axis) => (axis === share.axis ? extent : 0));
      start[tensorAxes[share.axis]] = add(start[tensorAxes[share.axis]], mul(rank, step[share.axis]));
      address = add(address, mul(rank, buffer.offsets.of(step) * buffer.elementBytes));
    }
    for (const origin of boxes.origins) {
      const coordinates = boxCoordinates(inner, start, boxes.descriptor.axes, tensorAxes, origin);
      engine.load(
        inner,
        descriptor,
        coordinates,
        add(address, buffer.offsets.of(origin) * buffer.elementBytes),
        barrier,
        blocks,
      );
    }
  });
}

const lowerBulkStore = rule(BulkStore, ({ value, window, through }, builder, context) => {
  const box = placeOf(context, through);
  const staging = box.window.base;
  const engine = bulkEngine(context.target);
  const { add, mul } = arithmetic(builder);
  const place = placeOf(context, window);
  const [whole, { shape, element }] = [layoutOf(value), sharedType(staging)];
  const boxes = cutIntoBoxes({ layout: layoutOf(staging), element }, place.window, place.window.axes, engine);
  const buffers = staging.definedBy(Staging)?.buffers;
  if (!boxes || !buffers) throw new Error("this store does not suit the bulk engine");
  const descriptor = context.descriptor({ tensor: place.window.base, ...boxes.descriptor });

  const isInBox = ({ basis }: Digit): boolean => basis.every((step, axis) => step < shape[axis]);
  const inBox = new Layout(shape, { register: whole.digits("register").filter(isInBox), lane: whole.digits("lane") });
  const corner = firstElement(builder, context, place, whole.withDigits("lane", []));
  const origins = registerCoordinates(whole).filter((step) => step.every((at, axis) => at % shape[axis] === 0));
  const find = registerFinder(whole);
  const stride = strideOf(staging, context.target);
  const own = add(context.get(staging), mul(context.warp, buffers * stride));

  for (const [turn, origin] of origins.entries()) {
    const address = add(own, (turn % buffers) * stride);
    // The next time round starts at the first buffer again, which is the oldest only if the turns came out even.
    const pending = turn === 0 && origins.length % buffers !== 0 ? 0 : buffers - 1;
    inOneLane(builder, context, "each", (inner) => engine.waitForStores(inner, pending));
    builder.create(SyncWarp, {});
    const registers = registerCoordinates(inBox).map((step) => find(step.map((at, axis) => at + origin[axis])));
    sharedAccessor(builder, context, box, inBox, [], bufferOf(context, staging, address)).store(
      pick(builder, [context.get(value)], registers),
    );
    engine.fence(builder);
    builder.create(SyncWarp, {});
    inOneLane(builder, context, "each", (inner) => {
      for (const step of boxes.origins) {
        const moved = origin.map((at, axis) => at + step[axis]);
        const { axes } = boxes.descriptor;
        const coordinates = boxCoordinates(inner, corner, axes, place.window.axes, moved).map((at, position) =>
          accessOf(place.window).checkStart.includes(axes[position]) ? pastEndIfNegative(inner, at) : at,
        );
        const offset = bufferOf(context, staging, address).offsets.of(step) * (element.bits / 8);
        engine.store(inner, descriptor, coordinates, arithmetic(inner).add(address, offset));
      }
    });
  }
});

export const bulkRules: readonly Rule[] = [lowerBulkStore];
