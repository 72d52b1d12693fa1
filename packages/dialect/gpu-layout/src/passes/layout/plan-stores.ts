/**
 * A product's result is scattered over its lanes, which would write global memory in fragments of a sector. Such a store
 * goes through shared memory instead: by the bulk engine if it can, which lets the warps move on at once, and else by a
 * conversion, a slice at a time.
 */

import { Builder, flow, type IntegerFacts, type Operation, type OpOf, provesAtMost, type Value } from "@core/ir";
import { whyNotInBulk } from "../../analysis/bulk-boxes.ts";
import { controlAround, movesOn } from "../../analysis/dependence.ts";
import { accessOf, globalRun } from "../../analysis/windows.ts";
import { extentsInBase, isGlobal, Store, type WindowOp, windowOf } from "../../ir/block/memory.ts";
import { requestedStages } from "../../ir/block/pipelining.ts";
import { describeTensor, factsOf, type GridOp } from "../../ir/block/program.ts";
import { Role, teamOf } from "../../ir/block/roles.ts";
import { Atomic, releases } from "../../ir/block/scatter.ts";
import { ConvertLayout, Slice } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, SharedType, sharedType, tileType } from "../../ir/block/types.ts";
import { subWindow, wholeWindow } from "../../ir/block/windows.ts";
import { gridsOf, note } from "../../ir/kernels.ts";
import { BulkStore, mostStagingGroups, Staging } from "../../ir/schedule/ops.ts";
import { coalescedLayout } from "../../layout/distributed.ts";
import { originsIn, product } from "../../layout/extent.ts";
import { isCopy } from "../../layout/layout.ts";
import { panelLayout, swizzleWidths, widestSwizzle } from "../../layout/shared.ts";
import { slicedLayout } from "../../layout/slicing.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";

type StoreOp = OpOf<typeof Store>;

/** One instruction should fill at least this many neighbouring bytes: two sectors. */
const wantedSpanBytes = 64;
/** While the engine reads one staging buffer, the warp fills the other. */
const stagingBuffers = 2;
const mostBoxBytes = 2048;
const mostSliceBytes = 16 * 1024;

function isScattered({ value, window }: StoreOp, { waveSize }: Target): boolean {
  const { axis, run } = globalRun(windowOf(window));
  const { element, shape } = tileType(value);
  const layout = layoutOf(value);
  const vector = Math.min(run, layout.run(axis));
  let span = vector;
  while (layout.digits("lane").some(({ basis }) => basis[axis] === span)) span *= 2;
  return span < Math.min(run * waveSize, shape[axis]) && (span * element.bits) / 8 < wantedSpanBytes;
}

const statesStages = (grid: GridOp): boolean =>
  grid.findAll(flow.For).some((loop) => typeof requestedStages.of(loop) === "number");

const isInOtherBranch = (op: Operation, other: Operation): boolean =>
  op.parent === other.parent && Boolean(op.parent?.is(flow.If)) && op.region !== other.region;

/** The engine's stores land in no order, so nothing else in the block may touch their elements, but for the same one if it adds. */
function standsAlone(store: StoreOp, grid: GridOp, facts: IntegerFacts): boolean {
  // Nor may an atomic tell another block that they have landed.
  if (grid.findAll(Atomic).some(({ order }) => releases(order))) return false;
  const window = windowOf(store.window);
  const loops = controlAround(store, grid).filter((op) => op.is(flow.For));
  const others = grid.nested.filter(
    (op) => op !== store && op.definition.effects?.(op).some(({ buffer }) => buffer === window.base),
  );
  const endsBefore = (a: WindowOp, b: WindowOp): boolean =>
    a.origin.some((at, axis) => provesAtMost(at, b.origin[axis], facts, extentsInBase(a)[axis]));
  const isApart = (op: Operation): boolean =>
    isInOtherBranch(op, store) ||
    ((op.is(Store) || op.is(BulkStore)) &&
      op.region === store.region &&
      (endsBefore(window, windowOf(op.window)) || endsBefore(windowOf(op.window), window)));
  if (others.length > 0) return loops.length === 0 && others.every(isApart);
  return store.adds === true || loops.every((loop) => movesOn(window, loop, facts));
}

/** A team's stores of tiles that are laid out alike take turns at the same buffers. */
function stagingFor(store: StoreOp, type: SharedType, sharers: number): Value {
  const { body } = teamOf(store);
  const warps = teamOf(store).warps / sharers;
  const alike = body.owner
    .findAll(BulkStore)
    .find(
      (other) =>
        teamOf(other).body === body &&
        tileType(other.value).equals(tileType(store.value)) &&
        sharedType(windowOf(other.through).base).equals(type),
    );
  if (alike) return windowOf(alike.through).base;
  return Builder.atStart(body).value(Staging, { warps, buffers: stagingBuffers }, type).named("staging");
}

/**
 * The engine faults on a box that starts before the tensor. One that lies wholly there is sent past the end instead,
 * which needs a tensor that is not long; one that lies across the start cannot be stored.
 */
function keepsClearOfStart(window: WindowOp, box: readonly number[], facts: IntegerFacts): boolean {
  const isShort = !describeTensor(window.base).facts?.long;
  return accessOf(window).checkStart.every(
    (axis) => isShort && facts.of(window.origin[axis]).divisor % (box[window.axes.indexOf(axis)] ?? 1) === 0,
  );
}

/**
 * How many neighbouring warps fill each box together. A warp has only 16 rows of a product, so its rows of a transposed result are one
 * sector long, and the engine takes about as long for a short row as for a long one.
 */
function sharersOf(store: StoreOp, grid: GridOp, target: Target): number {
  const [layout, { element }] = [layoutOf(store.value), tileType(store.value)];
  const { axis } = globalRun(windowOf(store.window));
  const own = layout.run(axis, ["register", "lane"]);
  const bytes = (own * element.bits) / 8;
  // One small box is not worth the barriers.
  const isSmall = (layout.size("register") * layout.size("lane") * element.bits) / 8 <= mostBoxBytes;
  if (bytes >= wantedSpanBytes || isSmall || grid.findAll(Role).length > 0 || target.tensorMemory) return 1;
  let sharers = 1;
  for (const { radix, basis } of layout.digits("warp")) {
    const goesOn = radix === 2 && basis.every((step, at) => step === (at === axis ? own * sharers : 0));
    if (!goesOn || sharers * bytes >= swizzleWidths[0]) break;
    sharers *= 2;
  }
  return grid.warps / sharers <= mostStagingGroups ? sharers : 1;
}

/** The box that so many warps can fill from their own registers, as a shared buffer. */
function stagingType({ value, window }: StoreOp, sharers: number): SharedType | undefined {
  const { element, shape } = tileType(value);
  const layout = layoutOf(value);
  const { axis } = globalRun(windowOf(window));
  const box = shape.map((_, at) => layout.run(at, ["register", "lane"]));
  box[axis] = Math.min(box[axis] * sharers, (swizzleWidths[0] * 8) / element.bits);
  const order = [axis, 1 - axis];
  if (shape.length === 2)
    box[1 - axis] = Math.min(box[1 - axis], (sharers * mostBoxBytes * 8) / element.bits / box[axis]);
  const swizzleBytes = shape.length === 2 ? widestSwizzle(box, order, box[axis], element) : 0;
  const fillsBox = layout.digits("lane").every(({ basis }) => basis.every((step, at) => step < box[at]));
  if (swizzleBytes === 0 || !fillsBox || layout.placed("lane", "warp").some(isCopy)) return undefined;
  return new SharedType(element, box, panelLayout(box, element, { order, swizzleBytes }));
}

function storeInSlices(store: StoreOp, target: Target): void {
  const builder = Builder.before(store);
  const type = tileType(store.value);
  const whole = layoutOf(store.value);
  const { axis, run } = globalRun(windowOf(store.window));
  const origin = type.shape.map(() => 0);
  let part = type.shape;
  // Short rows would undo the gain, so the axis that they lie along is cut last.
  for (const cut of [...origin.keys()].sort((a, b) => +(a === axis) - +(b === axis))) {
    const halved = (): number[] => part.with(cut, part[cut] / 2);
    const isLarge = (): boolean => (product(part) * type.element.bits) / 8 > mostSliceBytes;
    while (isLarge() && part[cut] % 2 === 0 && slicedLayout(whole, origin, halved())) part = halved();
  }
  const coalesced = coalescedLayout(part, axis, run, { waveSize: target.waveSize, warps: teamOf(store).warps });
  for (const start of originsIn(type.shape, part)) {
    const source = builder.value(
      Slice,
      { source: store.value, origin: start },
      type.withLayout(slicedLayout(whole, start, part) ?? whole),
    );
    const value = builder.value(ConvertLayout, { source }, type.withLayout(coalesced));
    builder.create(Store, { value, window: subWindow(builder, store.window, start, part), adds: store.adds });
  }
  store.erase();
}

export const planStores: ProgramPass = {
  name: "plan-stores",
  run(program, { target }) {
    const facts = factsOf(program);
    const engine = target.bulkCopies;
    for (const grid of gridsOf(program)) {
      for (const store of grid.findAll(Store)) {
        const { value, window } = store;
        if (!isTile(value) || !isGlobal(window) || !isScattered(store, target)) continue;
        // Where rings stay full all through the kernel, a conversion costs them memory. Only single elements are worth that.
        if (!engine || (globalRun(windowOf(window)).run === 1 && !statesStages(grid))) {
          storeInSlices(store, target);
          continue;
        }
        const sharers = sharersOf(store, grid, target);
        const type = stagingType(store, sharers);
        const obstacle =
          whyNotInBulk(windowOf(window), engine, facts) ||
          (!standsAlone(store, grid, facts) &&
            "the block may touch its elements again, or signals that they are written") ||
          (!type && "no warp holds a whole box of it") ||
          (type &&
            !keepsClearOfStart(windowOf(window), type.shape, facts) &&
            "it may lie across the start of its tensor");
        if (obstacle) note(store, `each thread writes its own elements of this store, and not TMA, since ${obstacle}`);
        if (obstacle || !type) continue;
        const builder = Builder.before(store);
        builder.create(BulkStore, {
          value,
          window,
          adds: store.adds,
          through: wholeWindow(builder, stagingFor(store, type, sharers)),
        });
        store.erase();
      }
    }
  },
};
