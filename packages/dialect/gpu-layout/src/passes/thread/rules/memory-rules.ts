/** Loads, stores, and the copies that threads make themselves. */

import { arithmetic, type Builder, buildFor, buildIf, i32, type Scalar, type Value } from "@core/ir";
import { copyLayout, innerAxisOf } from "../../../analysis/copy-layout.ts";
import { globalRun } from "../../../analysis/windows.ts";
import { Allocate, Copy, isGlobal, Load, Store, Window } from "../../../ir/block/memory.ts";
import { isTile, layoutOf, windowType } from "../../../ir/block/types.ts";
import { Unfold } from "../../../ir/block/unfold.ts";
import { AwaitCopy, Prefetch, StartCopy } from "../../../ir/schedule/ops.ts";
import { coalescedLayout } from "../../../layout/distributed.ts";
import { primeFactors, product } from "../../../layout/extent.ts";
import type { Layout } from "../../../layout/layout.ts";
import { ranksWithin } from "../../../layout/split.ts";
import { Spread } from "../../../layout/spread.ts";
import type { ThreadCopies } from "../../../target/target.ts";
import { bulkEngine, copyInBulk, inOneLane, rankOf } from "./bulk-rules.ts";
import { type Context, pick, pickScalar, type Rule, rule } from "./context.ts";
import { isFirstCopy } from "./digits.ts";
import { addAtomically, globalAccessor, globalAddresses } from "./global-memory.ts";
import {
  type Accessor,
  firstElement,
  insideTest,
  type Place,
  placeOf,
  recast,
  runsOf,
  slabOf,
  storedAs,
} from "./places.ts";
import { bufferOf, sharedAddresses } from "./shared-addresses.ts";
import { sharedAccessor } from "./shared-memory.ts";

/** A scalar is a tile with no axes, of which every thread has a copy. */
function heldAs(context: Context, content: Value): Layout {
  if (isTile(content)) return layoutOf(content);
  return new Spread([])
    .along("lane", undefined, context.waveSize)
    .along("warp", undefined, context.warps)
    .fill("register", []);
}

const accessor = (builder: Builder, context: Context, window: Value, content: Value): Accessor =>
  (isGlobal(window) ? globalAccessor : sharedAccessor)(
    builder,
    context,
    placeOf(context, window),
    heldAs(context, content),
  );

/** Stores a tile in the buffer of each block whose rank differs from this one's only in `bits`. */
function storeAcross(builder: Builder, context: Context, tile: Value, place: Place, bits: number): void {
  const layout = layoutOf(tile);
  const { axis, length, address } = sharedAddresses(
    builder,
    context,
    bufferOf(context, place.window.base),
    place,
    layout,
  );
  const first = (): Value[] => firstElement(builder, context, place, layout);
  const mask = insideTest(builder, context, place, first, isFirstCopy(builder, context, layout));
  const stored = recast(builder, context.get(tile), storedAs(place.element));
  for (const difference of ranksWithin(bits)) {
    const rank = arithmetic(builder).xor(rankOf(builder, context), difference);
    for (const { step, registers } of runsOf(layout, axis, length))
      bulkEngine(context.target).cluster.store(
        builder,
        rank,
        address(step),
        pick(builder, [stored], registers),
        mask(step),
      );
  }
}

/** For the loads in flight, which are all that hides their latency. More would not fit in a warp that only copies. */
const mostRegisters = 32;

/** Loads and stores, in a loop over slabs if one pass would hold too much. */
export function copyPlainly(
  builder: Builder,
  context: Context,
  source: Place,
  target: Place,
  fill: Scalar | undefined,
): void {
  const { axis, run } = globalRun(source.window);
  const layoutFor = (shape: readonly number[]): Layout =>
    copyLayout(source.window, innerAxisOf(target.window), context, shape);
  const isLight = (shape: readonly number[]): boolean => {
    const elements = layoutFor(shape).size("register");
    return (elements / run) * Math.ceil((run * source.element.bits) / 32) <= mostRegisters;
  };
  const cut = [...source.shape.keys()].find((other) => other !== axis && source.shape[other] > 1) ?? axis;
  if (isLight(source.shape)) {
    const layout = layoutFor(source.shape);
    sharedAccessor(builder, context, target, layout).store(globalAccessor(builder, context, source, layout).load(fill));
    return;
  }
  let thickness = source.shape[cut];
  for (const factor of primeFactors(thickness).reverse())
    if (!isLight(source.shape.with(cut, thickness))) thickness /= factor;
  buildFor(
    builder,
    { upper: arithmetic(builder).number(source.shape[cut] / thickness, i32), unroll: 1 },
    (inner, slab) => {
      const [from, to] = [source, target].map((place) => slabOf(inner, place, cut, thickness, slab.named("slab")));
      copyPlainly(inner, context, from, to, fill);
    },
  );
}

/** Each thread's asynchronous copies, unless the buffer's rows run another way than the tensor's. */
export function copyByThreads(
  builder: Builder,
  context: Context,
  source: Place,
  target: Place,
  engine: ThreadCopies,
): void {
  const { axis, run } = globalRun(source.window);
  const layout = coalescedLayout(source.shape, axis, run, context);
  const from = globalAddresses(builder, context, source, layout);
  const to = sharedAddresses(builder, context, bufferOf(context, target.window.base), target, layout);
  const length = from.axis === to.axis ? Math.min(from.length, to.length) : 1;
  const bytes = (length * source.element.bits) / 8;
  if (!engine.bytes.includes(bytes)) {
    copyPlainly(builder, context, source, target, undefined);
    return;
  }
  const runs = runsOf(layout, from.axis, length).map(({ step }) => ({
    address: to.address(step),
    offset: from.offset(step),
    mask: from.mask(step),
  }));
  buildIf(builder, arithmetic(builder).all([isFirstCopy(builder, context, layout)]), (inner) => {
    for (const { address, offset, mask } of runs) engine.copy(inner, address, source.window.base, offset, mask, bytes);
  });
}

export const memoryRules: readonly Rule[] = [
  rule(Allocate, ({ offset = 0 }, builder) => arithmetic(builder).number(offset, i32)),
  // Each access reads its window's operands for itself.
  rule(Window, () => []),
  rule(Unfold, () => []),

  rule(Load, ({ window, fill, result }, builder, context) => {
    const loaded = accessor(builder, context, window, result).load(fill);
    return isTile(result) ? loaded : pickScalar(builder, loaded, 0);
  }),

  rule(Store, ({ window, value, across, adds }, builder, context) => {
    if (adds) addAtomically(builder, context, placeOf(context, window), heldAs(context, value), context.get(value));
    else if (across) storeAcross(builder, context, value, placeOf(context, window), across);
    else accessor(builder, context, window, value).store(context.get(value));
  }),

  rule(StartCopy, ({ source, target }, builder, context) => {
    const { threadCopies, name } = context.target;
    if (!threadCopies) throw new Error(`${name} has no asynchronous copies`);
    copyByThreads(builder, context, placeOf(context, source), placeOf(context, target), threadCopies);
    threadCopies.commit(builder);
  }),
  rule(Prefetch, ({ window }, builder, context) => {
    const { threadCopies, name } = context.target;
    if (!threadCopies) throw new Error(`${name} has no prefetches`);
    const place = placeOf(context, window);
    const { axis, run } = globalRun(place.window);
    const line = run === 1 ? 1 : (8 * threadCopies.prefetchBytes) / place.element.bits;
    const layout = coalescedLayout(place.shape, axis, line, context);
    const { offset, mask } = globalAddresses(builder, context, place, layout, isFirstCopy(builder, context, layout));
    for (const { step } of runsOf(layout, axis, Math.min(line, layout.run(axis))))
      threadCopies.prefetch(builder, place.window.base, offset(step), mask(step));
  }),
  rule(AwaitCopy, ({ pending }, builder, { target }) => void target.threadCopies?.wait(builder, pending)),

  rule(Copy, (copy, builder, context) => {
    const { source, target, barrier, fill } = copy;
    const { element, shape } = windowType(target);
    if (!barrier) return copyPlainly(builder, context, placeOf(context, source), placeOf(context, target), fill);
    inOneLane(builder, context, "first", (inner) => {
      bulkEngine(context.target).barriers.expect(inner, context.get(barrier), (product(shape) * element.bits) / 8);
      copyInBulk(inner, context, copy, context.get(barrier));
    });
  }),
];
