/**
 * Products whose accumulators lie in tensor memory. A future is only a place there, and so becomes no value.
 *
 *   ready   each warp stores its rows of the accumulator, unless they are zeros
 *   start   each warp stores its rows of a left factor from registers, and all scales; the group meets; one thread multiplies, and commits
 *   await   each warp waits for the commits that it has not seen, and loads its rows
 *
 * In a pair, the second block's group then tells the first's that it has met. That one multiplies for both, and commits to both.
 */
import {
  arithmetic,
  type Builder,
  buildFor,
  buildIf,
  flow,
  i32,
  type Operation,
  type OpOf,
  type Value,
} from "@core/ir";
import { mmaNamed } from "../../../analysis/product-layouts.ts";
import { scaleBlocks, scalesPerWord } from "../../../analysis/resident-scales.ts";
import { AwaitProducts } from "../../../ir/block/roles.ts";
import { isTile, layoutOf, matrixType, type TileType, tileType } from "../../../ir/block/types.ts";
import {
  groupColumns,
  leftColumn,
  precautions,
  scaleSlots,
  sumsPlace,
  tensorMemoryOf,
} from "../../../ir/schedule/annotations.ts";
import { Await, Ready, StartDot } from "../../../ir/schedule/ops.ts";
import { Barrier, contentOf, Id, LoadShared } from "../../../ir/thread/ops.ts";
import { range } from "../../../layout/extent.ts";
import type { Coordinates, Layout } from "../../../layout/layout.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import type { MmaInstruction, ResidentProduct, TensorMemoryIssue } from "../../../target/target.ts";
import { type TensorMemory, warpsAcross } from "../../../target/tensor-memory.ts";
import { mostAhead, startsAtZero } from "../../synchronise/fence-tensor-memory.ts";
import {
  barriersOfGroup,
  namedBarriers,
  productBarriers,
  scaleSlotCount,
} from "../../synchronise/place-tensor-memory.ts";
import { bulkEngine, hasRank, inOneLane } from "../rules/bulk-rules.ts";
import { type Context, pick, type Rule, rule } from "../rules/context.ts";
import { fragmentsOf, inOperand, pieceOrigins, sharedOperand } from "../rules/product-rules.ts";
import { arriveAtLeader, bothBlocks, inIssuingThread } from "./issuer-rules.ts";
import { loadSums, type Pieces, rowsMoved, storeSums } from "./sums-moves.ts";

/** What a warp knows of its group's share. */
interface Share {
  /** The address of its first column, and of the lanes of that which this warp can reach. */
  readonly start: Value;
  readonly own: Value;
  /** The group's number. One of twice the least size leaves the next number unused. */
  readonly group: Value;
  readonly groupWarps: number;
  readonly isFirstWarp: Value;
  /** Variables: how many products the group has started, and for how many this warp has waited. */
  readonly started: Value;
  readonly awaited: Value;
}

const shares = new WeakMap<Context, Share>();
const shareOf = (context: Context): Share => shares.get(context) as Share;
export const memoryOf = ({ target }: Context): TensorMemory => target.tensorMemory as TensorMemory;

/** In shared memory the address of the block's columns comes first, and then each group's barriers. */
function barrierAt(builder: Builder, { launch, target }: Context, number: Value | number): Value {
  const [{ add, mul, number: constant }, { offset = 0 } = {}] = [arithmetic(builder), tensorMemoryOf.of(launch)];
  const { bytes } = bulkEngine(target).barriers;
  return add(mul(typeof number === "number" ? constant(number, i32) : number, bytes), offset + bytes);
}

const placeOfAddress = (builder: Builder, context: Context): Value => barrierAt(builder, context, -1);
export const blockAddress = (builder: Builder, context: Context): Value =>
  builder.value(LoadShared, { address: placeOfAddress(builder, context) }, i32).named("tensor_memory");

/** For one thread to run, before the block first meets. */
export function initialiseProductBarriers(builder: Builder, whole: Context): void {
  const { groups = 0, paired = false } = tensorMemoryOf.of(whole.launch) ?? {};
  for (const number of range(groups * barriersOfGroup(paired)))
    bulkEngine(whole.target).barriers.initialise(builder, barrierAt(builder, whole, number), 1);
}

/** It comes before that meeting too. */
export function allocateTensorMemory(builder: Builder, whole: Context): void {
  const { columns, paired } = tensorMemoryOf.of(whole.launch) ?? {};
  if (!columns) return;
  // A pair allocates together, so each block must know that the other has started.
  if (paired) bulkEngine(whole.target).cluster.sync(builder);
  buildIf(builder, arithmetic(builder).equal(whole.warp, 0), (inner) =>
    memoryOf(whole).allocate(inner, placeOfAddress(inner, whole), columns, paired || undefined),
  );
}

export function freeTensorMemory(builder: Builder, whole: Context): void {
  const { columns, groups, paired } = tensorMemoryOf.of(whole.launch) ?? {};
  if (!columns) return;
  const memory = memoryOf(whole);
  // An epilogue has fenced its moves with each commit.
  if (groups) memory.fence(builder, "before");
  if (paired) bulkEngine(whole.target).cluster.sync(builder);
  else builder.create(Barrier, { id: 0, warps: whole.warps });
  buildIf(builder, arithmetic(builder).equal(whole.warp, 0), (inner) => {
    memory.fence(inner, "after");
    memory.free(inner, blockAddress(inner, whole), columns, paired || undefined);
  });
}

/** Comes first in the work of a role, or of a launch that has none. */
export function findShare(builder: Builder, context: Context, team: Operation): void {
  const columns = groupColumns.of(team);
  if (!columns) return;
  const [{ first, width, abreast, groupWarps }, memory] = [columns, memoryOf(context)];
  const [{ lanesOfWarp, lanesMoved, laneStride }, across] = [memory, warpsAcross(memory)];
  const { add, div, equal, mul, number, rem, sub } = arithmetic(builder);
  const [inTeam, inGroup] = [div(context.warp, groupWarps), rem(context.warp, groupWarps)];
  const offset = add(mul(div(inTeam, abreast), width), mul(rem(inTeam, abreast), (lanesOfWarp / abreast) * laneStride));
  const start = add(blockAddress(builder, context), add(offset, first)).named("columns");
  const lane = add(mul(rem(inGroup, across), lanesOfWarp), mul(div(inGroup, across), lanesMoved));
  const counter = (name: string): Value => builder.value(flow.Variable, { initial: number(0, i32) }).named(name);
  shares.set(context, {
    start,
    own: add(start, mul(lane, laneStride)).named("lanes"),
    group: div(sub(builder.value(Id, { of: "warp" }), inGroup), across),
    groupWarps,
    isFirstWarp: equal(inGroup, 0),
    started: counter("started"),
    awaited: counter("awaited"),
  });
}

/** Where a product ends, or where a pair's first block learns that the second is ready for it. */
function barrierOf(builder: Builder, context: Context, product: Value, which: "ended" | "ready"): Value {
  const [{ add, and, mul }, { paired = false } = {}] = [arithmetic(builder), tensorMemoryOf.of(context.launch)];
  const first = add(mul(shareOf(context).group, barriersOfGroup(paired)), which === "ready" ? productBarriers : 0);
  return barrierAt(builder, context, add(first, and(product, productBarriers - 1)));
}

function waitFor(builder: Builder, context: Context, product: Value, which: "ended" | "ready"): void {
  const [{ and, shiftRight }, { paired = false } = {}] = [arithmetic(builder), tensorMemoryOf.of(context.launch)];
  const parity = and(shiftRight(product, Math.log2(productBarriers)), 1);
  bulkEngine(context.target).barriers.wait(builder, barrierOf(builder, context, product, which), parity, paired);
}

/** Once its own warps have met, a group meets its like in the other block. No more products are in flight than it has barriers for this. */
function meetPeer(builder: Builder, context: Context, product: Value): void {
  const tell = (second: Builder): void =>
    inOneLane(second, context, "each", (inner) =>
      arriveAtLeader(inner, context, barrierOf(inner, context, product, "ready")),
    );
  buildIf(builder, shareOf(context).isFirstWarp, (warp) => {
    buildIf(warp, hasRank(warp, context, 0), (first) => waitFor(first, context, product, "ready"), tell);
  });
}

/** Each warp sees every phase end, so that none is overtaken by the next on its barrier. */
function awaitAllBut(builder: Builder, context: Context, pending: number): void {
  const [{ started, awaited }, { max, sub }] = [shareOf(context), arithmetic(builder)];
  const lower = builder.value(flow.Read, { variable: awaited });
  const upper = sub(builder.value(flow.Read, { variable: started }), pending);
  buildFor(builder, { lower, upper, unroll: 1 }, (inner, product) => waitFor(inner, context, product, "ended"));
  builder.create(flow.Write, { variable: awaited, value: max(lower, upper) });
}

/** Each instruction's piece follows the one before, among its group's columns. */
function piecesOf(op: Operation, builder: Builder, context: Context): Pieces {
  const { column = 0, instruction, width = 0 } = sumsPlace.of(op) ?? {};
  const addressOf = (_: Coordinates, piece: number, offset: number): Value =>
    arithmetic(builder).add(shareOf(context).own, column + piece * width + offset);
  return { mma: mmaNamed(instruction, context.target), width, addressOf };
}

function fenceIfNeeded(op: Operation, builder: Builder, context: Context): void {
  if (precautions.of(op)?.fencesAfter) memoryOf(context).fence(builder, "after");
}

const lowerReady = rule(Ready, (op, builder, context) => {
  if (startsAtZero(op.result)) return [];
  const memory = memoryOf(context);
  fenceIfNeeded(op, builder, context);
  storeSums(builder, memory, context.get(op.tile), layoutOf(op.tile), piecesOf(op, builder, context));
  const [user] = op.result.users;
  const waitsAnyway = op.result.hasOneUse && user.is(StartDot) && user.region === op.region && isTile(user.a);
  if (!waitsAnyway) memory.awaitMoves(builder, "stores");
  return [];
});

/** Stores a left factor from registers, and gives each instruction's address in it. */
function storedLeft(tile: Value, first: number, mma: MmaInstruction, builder: Builder, context: Context) {
  const [memory, { element, shape }, { add }] = [memoryOf(context), tileType(tile), arithmetic(builder)];
  const [layout, columnsOf] = [layoutOf(tile), (terms: number): number => (terms * element.bits) / 32];
  const fragmentAt = fragmentsOf(builder, context.get(tile), layout, memory.factor(element));
  const tops = [...new Set(registerCoordinates(layout).flatMap(([row]) => (row % mma.m === 0 ? row : [])))];
  const columnAt = (top: number, k: number): number => first + columnsOf(tops.indexOf(top) * shape[1] + k);
  for (const top of tops)
    for (const row of rowsMoved(mma, memory))
      for (const k of range(shape[1], mma.k)) {
        const address = add(shareOf(context).own, row * memory.laneStride + columnAt(top, k));
        memory.storeFactor(builder, address, fragmentAt([top + row, k]));
      }
  return (top: number, k: number): Value => add(shareOf(context).start, columnAt(top, k));
}

/** Stores a product's scales in the slot whose turn it is, and gives each instruction's place in that. */
function storedScales(
  dot: OpOf<typeof StartDot>,
  count: Value,
  mma: MmaInstruction,
  builder: Builder,
  context: Context,
) {
  const [memory, slots, { add, and, mul }] = [memoryOf(context), scaleSlots.of(dot), arithmetic(builder)];
  if (!slots || !mma.scales) return undefined;
  const [blocks, each] = [scaleBlocks(dot, mma, memory), mma.scales.count];
  const slot = add(mul(and(count, scaleSlotCount - 1), slots.width), slots.column);
  const [own, start] = [shareOf(context).own, shareOf(context).start].map((base) => add(base, slot));
  for (const { side, tile, first, lines, group, column, columns } of blocks) {
    const [find, groups] = [registerFinder(layoutOf(tile)), tileType(tile).shape[side === "a" ? 1 : 0]];
    // What no instruction reads repeats what one does.
    const registers = range(columns).flatMap((at) =>
      range(scalesPerWord).map((byte) =>
        find(inOperand(side, first + ((at * memory.lanesOfWarp) % lines), (group + byte) % groups)),
      ),
    );
    memory.storeScales(builder, add(own, column), pick(builder, [context.get(tile)], registers));
  }
  return (row: number, column: number, k: number): ResidentProduct["scales"] => {
    const scale = (k / mma.k) * each;
    const byte = scale % scalesPerWord;
    const addressOf = (side: "a" | "b", first: number): Value => {
      const [block] = blocks.filter((own) => own.side === side && own.first === first && own.group === scale - byte);
      return add(start, block.column);
    };
    return { a: addressOf("a", row), b: addressOf("b", column), byte };
  };
}

const lowerStart = rule(StartDot, (dot, builder, context) => {
  const [mma, memory, engine] = [
    mmaNamed(dot.instruction, context.target),
    memoryOf(context),
    bulkEngine(context.target),
  ];
  const [{ start, group, groupWarps, started }, { add, sub }] = [shareOf(context), arithmetic(builder)];
  const [{ column = 0 } = {}, left = 0, { width, paired }] = [sumsPlace.of(dot), leftColumn.of(dot), dot];
  const result = (contentOf(dot.result) as TileType).layout as Layout;
  if (precautions.of(dot)?.drains) awaitAllBut(builder, context, mostAhead(dot));
  fenceIfNeeded(dot, builder, context);
  const count = builder.value(flow.Read, { variable: started });
  const scales = storedScales(dot, count, mma, builder, context);
  const a = isTile(dot.a)
    ? storedLeft(dot.a, left, mma, builder, context)
    : sharedOperand(builder, context, dot.a, "a", result, mma);
  const b = sharedOperand(builder, context, dot.b, "b", result, mma);
  const products = range(matrixType(dot.a).shape[1], mma.k).flatMap((k) =>
    pieceOrigins(result, mma, width).map(([row, first], piece) => ({
      a: a(row, k),
      b: b(first, k),
      sums: add(start, column + piece * width),
      accumulates: k > 0 || !startsAtZero(dot.accumulator),
      scales: scales?.(row, first, k),
    })),
  );

  if (scales || isTile(dot.a)) memory.awaitMoves(builder, "stores");
  if (precautions.of(dot)?.fencesBefore) memory.fence(builder, "before");
  // It also keeps the issuing warp from getting a whole turn of the barriers ahead of another.
  engine.meet(builder, sub(namedBarriers - 1, group), groupWarps, true);
  if (paired) meetPeer(builder, context, count);
  memory.fence(builder, "after");
  inIssuingThread(builder, context, { warps: groupWarps, paired }, (inner) => {
    for (const product of products) (mma.issue as TensorMemoryIssue).multiply(inner, { ...product, n: width, paired });
    memory.commit(inner, barrierOf(inner, context, count, "ended"), paired ? bothBlocks(inner) : undefined, paired);
  });
  builder.create(flow.Write, { variable: started, value: add(count, 1) });
  return [];
});

const lowerAwait = rule(Await, (op, builder, context) => {
  const [{ pending, result }, memory] = [op, memoryOf(context)];
  if (pending !== undefined) awaitAllBut(builder, context, pending);
  if (result.users.size === 0) return [];
  fenceIfNeeded(op, builder, context);
  return loadSums(builder, memory, tileType(result), piecesOf(op, builder, context));
});

export const tensorMemoryRules: readonly Rule[] = [
  lowerReady,
  lowerStart,
  lowerAwait,
  rule(AwaitProducts, ({ pending }, builder, context) => awaitAllBut(builder, context, pending)),
];
