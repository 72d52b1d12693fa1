/**
 * Products whose accumulators lie in tensor memory. A future is only a place there, and so becomes no value.
 *
 *   ready   each warp stores its rows of the accumulator, unless they are zeros
 *   start   each warp stores its rows of a left factor from registers; the group meets; one thread multiplies, and commits
 *   await   each warp waits for the commits that it has not seen, and loads its rows
 */
import { arithmetic, type Builder, buildFor, buildIf, flow, i32, type Operation, type Value } from "@core/ir";
import { mmaNamed } from "../../../analysis/product-layouts.ts";
import { AwaitProducts } from "../../../ir/block/roles.ts";
import { isTile, layoutOf, matrixType, type TileType, tileType } from "../../../ir/block/types.ts";
import { groupColumns, leftColumn, precautions, sumsPlace, tensorMemoryOf } from "../../../ir/schedule/annotations.ts";
import { Await, Ready, StartDot } from "../../../ir/schedule/ops.ts";
import { Barrier, contentOf, Id, LoadShared } from "../../../ir/thread/ops.ts";
import { range } from "../../../layout/extent.ts";
import type { Coordinates, Layout } from "../../../layout/layout.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import type { MmaInstruction, TensorMemoryIssue } from "../../../target/target.ts";
import type { TensorMemory } from "../../../target/tensor-memory.ts";
import { startsAtZero } from "../../synchronise/fence-tensor-memory.ts";
import { namedBarriers, productBarriers } from "../../synchronise/place-tensor-memory.ts";
import { bulkEngine } from "./bulk-rules.ts";
import { type Context, pick, type Rule, rule } from "./context.ts";
import { fragmentsOf, pieceOrigins, sharedOperand } from "./product-rules.ts";

/** What a warp knows of its group's share. */
interface Share {
  /** The address of its first column, and of the lanes of that which this warp can reach. */
  readonly start: Value;
  readonly own: Value;
  readonly group: Value;
  readonly groupWarps: number;
  readonly isFirstWarp: Value;
  /** Variables: how many products the group has started, and for how many this warp has waited. */
  readonly started: Value;
  readonly awaited: Value;
}

const shares = new WeakMap<Context, Share>();
const shareOf = (context: Context): Share => shares.get(context) as Share;
const memoryOf = ({ target }: Context): TensorMemory => target.tensorMemory as TensorMemory;

/** In shared memory the address of the block's columns comes first, and then each group's barriers. */
function barrierAt(builder: Builder, { launch, target }: Context, number: Value | number): Value {
  const [{ add, mul, number: constant }, { offset = 0 } = {}] = [arithmetic(builder), tensorMemoryOf.of(launch)];
  const { bytes } = bulkEngine(target).barriers;
  return add(mul(typeof number === "number" ? constant(number, i32) : number, bytes), offset + bytes);
}

const placeOfAddress = (builder: Builder, context: Context): Value => barrierAt(builder, context, -1);
const blockAddress = (builder: Builder, context: Context): Value =>
  builder.value(LoadShared, { address: placeOfAddress(builder, context) }, i32).named("tensor_memory");

/** For one thread to run, before the block first meets. */
export function initialiseProductBarriers(builder: Builder, whole: Context): void {
  for (const number of range((tensorMemoryOf.of(whole.launch)?.groups ?? 0) * productBarriers))
    bulkEngine(whole.target).barriers.initialise(builder, barrierAt(builder, whole, number), 1);
}

/** It comes before that meeting too. */
export function allocateTensorMemory(builder: Builder, whole: Context): void {
  const { columns } = tensorMemoryOf.of(whole.launch) ?? {};
  if (columns)
    buildIf(builder, arithmetic(builder).equal(whole.warp, 0), (inner) =>
      memoryOf(whole).allocate(inner, placeOfAddress(inner, whole), columns),
    );
}

export function freeTensorMemory(builder: Builder, whole: Context): void {
  const { columns } = tensorMemoryOf.of(whole.launch) ?? {};
  if (!columns) return;
  const memory = memoryOf(whole);
  memory.fence(builder, "before");
  builder.create(Barrier, { id: 0, warps: whole.warps });
  buildIf(builder, arithmetic(builder).equal(whole.warp, 0), (inner) => {
    memory.fence(inner, "after");
    memory.free(inner, blockAddress(inner, whole), columns);
  });
}

/** Comes first in the work of a role, or of a launch that has none. */
export function findShare(builder: Builder, context: Context, team: Operation): void {
  const columns = groupColumns.of(team);
  if (!columns) return;
  const [{ first, width, abreast, groupWarps }, { lanesOfWarp, laneStride }] = [columns, memoryOf(context)];
  const { add, div, equal, mul, number, rem } = arithmetic(builder);
  const [inTeam, inGroup] = [div(context.warp, groupWarps), rem(context.warp, groupWarps)];
  const offset = add(mul(div(inTeam, abreast), width), mul(rem(inTeam, abreast), (lanesOfWarp / abreast) * laneStride));
  const start = add(blockAddress(builder, context), add(offset, first)).named("columns");
  const counter = (name: string): Value => builder.value(flow.Variable, { initial: number(0, i32) }).named(name);
  shares.set(context, {
    start,
    own: add(start, mul(inGroup, lanesOfWarp * laneStride)).named("lanes"),
    group: div(builder.value(Id, { of: "warp" }), groupWarps),
    groupWarps,
    isFirstWarp: equal(inGroup, 0),
    started: counter("started"),
    awaited: counter("awaited"),
  });
}

function barrierOf(builder: Builder, context: Context, product: Value): Value {
  const { add, and, mul } = arithmetic(builder);
  return barrierAt(
    builder,
    context,
    add(mul(shareOf(context).group, productBarriers), and(product, productBarriers - 1)),
  );
}

/** Each warp sees every phase end, so that none is overtaken by the next on its barrier. */
function awaitAllBut(builder: Builder, context: Context, pending: number): void {
  const [{ started, awaited }, { max, sub }] = [shareOf(context), arithmetic(builder)];
  const lower = builder.value(flow.Read, { variable: awaited });
  const upper = sub(builder.value(flow.Read, { variable: started }), pending);
  buildFor(builder, { lower, upper, unroll: 1 }, (inner, product) => {
    const { and, shiftRight } = arithmetic(inner);
    const parity = and(shiftRight(product, Math.log2(productBarriers)), 1);
    bulkEngine(context.target).barriers.wait(inner, barrierOf(inner, context, product), parity, false);
  });
  builder.create(flow.Write, { variable: awaited, value: max(lower, upper) });
}

/** One warp's rows of an instruction, a move at a time. */
const rowsMoved = ({ m, warps }: MmaInstruction, { lanesMoved }: TensorMemory): number[] =>
  range(m / warps, lanesMoved);

interface Move {
  readonly origin: Coordinates;
  readonly columns: number;
  readonly address: Value;
}

/** The moves that between them take a warp's part of an op's accumulator. */
function movesOf(op: Operation, layout: Layout, builder: Builder, context: Context): Move[] {
  const [{ column = 0, instruction, width = 0 } = {}, memory] = [sumsPlace.of(op), memoryOf(context)];
  const mma = mmaNamed(instruction, context.target);
  const spans: [first: number, columns: number][] = [];
  for (let first = 0; first < width; first += spans[spans.length - 1][1])
    spans.push([first, Math.min(memory.widestMove, 2 ** Math.floor(Math.log2(width - first)))]);
  return pieceOrigins(layout, mma, width).flatMap(([top, left], piece) =>
    rowsMoved(mma, memory).flatMap((row) =>
      spans.map(([first, columns]) => ({
        origin: [top + row, left + first],
        columns,
        address: arithmetic(builder).add(
          shareOf(context).own,
          row * memory.laneStride + column + piece * width + first,
        ),
      })),
    ),
  );
}

function fenceIfNeeded(op: Operation, builder: Builder, context: Context): void {
  if (precautions.of(op)?.fencesAfter) memoryOf(context).fence(builder, "after");
}

const lowerReady = rule(Ready, (op, builder, context) => {
  if (startsAtZero(op.result)) return [];
  const [memory, layout] = [memoryOf(context), layoutOf(op.tile)];
  fenceIfNeeded(op, builder, context);
  for (const { origin, columns, address } of movesOf(op, layout, builder, context))
    memory.storeSums(
      builder,
      address,
      fragmentsOf(builder, context.get(op.tile), layout, memory.sums(columns))(origin),
    );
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
  memory.awaitMoves(builder, "stores");
  return (top: number, k: number): Value => add(shareOf(context).start, columnAt(top, k));
}

const lowerStart = rule(StartDot, (dot, builder, context) => {
  const [mma, memory, engine] = [
    mmaNamed(dot.instruction, context.target),
    memoryOf(context),
    bulkEngine(context.target),
  ];
  const [{ start, group, groupWarps, isFirstWarp, started }, { add, all, sub }] = [
    shareOf(context),
    arithmetic(builder),
  ];
  const [{ column = 0 } = {}, left = 0, { width }] = [sumsPlace.of(dot), leftColumn.of(dot), dot];
  const result = (contentOf(dot.result) as TileType).layout as Layout;
  fenceIfNeeded(dot, builder, context);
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
    })),
  );

  if (precautions.of(dot)?.drains) awaitAllBut(builder, context, productBarriers - 1);
  if (precautions.of(dot)?.fencesBefore) memory.fence(builder, "before");
  // It also keeps the issuing warp from getting a whole turn of the barriers ahead of another.
  engine.meet(builder, sub(namedBarriers - 1, group), groupWarps, true);
  memory.fence(builder, "after");
  const count = builder.value(flow.Read, { variable: started });
  buildIf(builder, all([engine.elect(builder), isFirstWarp]), (inner) => {
    for (const product of products) (mma.issue as TensorMemoryIssue).multiply(inner, { ...product, n: width });
    memory.commit(inner, barrierOf(inner, context, count));
  });
  builder.create(flow.Write, { variable: started, value: add(count, 1) });
  return [];
});

const lowerAwait = rule(Await, (op, builder, context) => {
  const [{ pending, result }, memory] = [op, memoryOf(context)];
  if (pending !== undefined) awaitAllBut(builder, context, pending);
  if (result.users.size === 0) return [];
  fenceIfNeeded(op, builder, context);
  const [layout, { element }] = [layoutOf(result), tileType(result)];
  const [moves, find] = [movesOf(op, layout, builder, context), registerFinder(layout)];
  const loaded = moves.map(({ address, columns }) => memory.loadSums(builder, address, columns, element));
  memory.awaitMoves(builder, "loads");
  const registers = moves.flatMap(({ origin: [top, left], columns }) =>
    registerCoordinates(memory.sums(columns)).map(([row, column]) => find([top + row, left + column])),
  );
  return pick(
    builder,
    loaded,
    registers.map((_, register) => registers.indexOf(register)),
  );
});

export const tensorMemoryRules: readonly Rule[] = [
  lowerReady,
  lowerStart,
  lowerAwait,
  rule(AwaitProducts, ({ pending }, builder, context) => awaitAllBut(builder, context, pending)),
];
