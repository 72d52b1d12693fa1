/** The block programs of the groups that need no tensor cores: pointwise, running sums, and scatters. */

import {
  arith,
  arithmetic,
  Builder,
  buildFor,
  buildIf,
  constant,
  type DType,
  flow,
  index,
  type Operand,
  type Operation,
  type OpOf,
  type Value,
  widened,
} from "@core/ir";
import type { ProcessorInfo, TargetInfo } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { isFree, rowLength, rowName } from "../analysis/reads.ts";
import { Concat, type ConcatOp, type Cumsum, type KernelOp, Reduce, Scatter, type ScatterOp } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { codeSizeOfAll } from "../fusion/code-size.ts";
import { ceilingOf } from "../sizes/decisions.ts";
import { contentOf, exactQuotient, isNumber, magnitudeOf, productOf, type Size, sumOf, times } from "../sizes/size.ts";
import { type Surroundings, TileElements } from "./elements.ts";

/** A program that is being written, with a parameter of one axis for each of a kernel's buffers and results. */
export interface Site extends Surroundings {
  readonly program: block.ProgramOp;
  readonly target: TargetInfo;
  readonly outputs: readonly Value[];
  /** For each GEMV, its right factor as a matrix. */
  readonly weights: readonly Value[];
  /** A recurrence's own memory. */
  readonly scratch?: Value;
}

export const powerOfTwoFrom = (count: number): number => 2 ** Math.ceil(Math.log2(count));
export const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);

/** No tile need be longer than an axis. One that is free sets no such bound. */
export const longestTileFor = (extent: Size): number => (isNumber(extent) ? powerOfTwoFrom(extent) : Infinity);

/** A core's first cache holds a few tiles of so many elements. It is a power of two, which the cache's size need not be. */
export const cachedElements = ({ nearBytes }: ProcessorInfo): number => 2 ** Math.floor(Math.log2(nearBytes / 16));

export function launch(
  site: Site,
  blocks: Operand,
  warps: number,
  cluster?: block.GridOp["cluster"],
): [TileElements, Value] {
  const host = Builder.atEnd(site.program.body);
  const extents = [typeof blocks === "number" ? constant(host, blocks, index) : blocks];
  const { body } = host.create(block.Grid, { extents, warps, cluster });
  return [new TileElements(Builder.atEnd(body), site), body.addArgument(index, "block")];
}

/** The `turn`-th `length` numbers, along one axis of a tile. */
export function counting(builder: Builder, turn: Value | number, length: number, axis: 0 | 1): Value {
  const { add, mul } = arithmetic(builder);
  const type = new block.TileType(index, [1, 1].with(axis, length));
  const iota = builder.value(block.Iota, { axis }, type);
  return typeof turn === "number"
    ? add(iota, turn * length)
    : add(builder.value(arith.Splat, { scalar: mul(turn, length) }, type), iota);
}

/** Four warps, each thread of which moves 16 bytes of the narrowest array of numbers that it touches in full. */
function chunkFor(kernel: KernelOp, size: Size, { processor, multiprocessors }: TargetInfo): number {
  if (processor) return Math.min(cachedElements(processor), longestTileFor(size));
  const large = [...kernel.buffers, ...kernel.results]
    .map(arrayType)
    .filter((type) => magnitudeOf(type.size) * 4 >= magnitudeOf(size));
  const bits = clamp(Math.min(...large.map(({ element }) => element.bits)), 16, 64);
  // Where each element is the total of a row, few are still much work, and are spread over the card.
  const isSpread = isNumber(size) && kernel.findAll(Reduce).length > 0;
  const share = isSpread ? Math.max(256, powerOfTwoFrom(size / multiprocessors)) : Infinity;
  return Math.min((128 * 128) / bits, share, longestTileFor(size));
}

/** The results by their numbers, with each that is only arithmetic on an earlier one in that one's family. */
function familiesOf(results: readonly Value[]): number[][] {
  const families: number[][] = [];
  for (const [at, result] of results.entries()) {
    const cone = new Set([result]);
    for (const { producer } of cone)
      if (producer?.definition.elementwise) for (const operand of producer.operands) cone.add(operand);
    const family = families.find((members) => members.some((member) => cone.has(results[member])));
    if (family) family.push(at);
    else families.push([at]);
  }
  return families;
}

/** One launch of several jobs, each of which has so many blocks of its own, and is told which of those it is. */
export function launchJobs(
  site: Site,
  counts: readonly Operand[],
  warps: number,
  work: (elements: TileElements, job: number, turn: Value) => void,
): void {
  const host = arithmetic(Builder.atEnd(site.program.body));
  const firsts: Operand[] = [0];
  for (const [at, count] of counts.entries()) {
    const first = firsts[at];
    firsts.push(typeof first === "number" && typeof count === "number" ? first + count : host.add(count, first));
  }
  const [top, number] = launch(site, firsts[counts.length], warps);
  const emit = (elements: TileElements, at: number): void => {
    const { less, max, sub } = arithmetic(elements.builder);
    const turn = at === 0 ? number : max(sub(number, firsts[at]), 0);
    if (at === counts.length - 1) work(elements, at, turn);
    else
      buildIf(
        elements.builder,
        less(turn, counts[at]),
        (inner) => work(elements.within(inner), at, turn),
        (inner) => emit(elements.within(inner), at + 1),
      );
  };
  emit(top, 0);
}

/** The ops from which some values follow. */
export function coneOf(values: readonly Value[]): Set<Operation> {
  const cone = new Set(values.flatMap(({ producer }) => producer ?? []));
  for (const { operands } of cone) for (const { producer } of operands) if (producer) cone.add(producer);
  return cone;
}

/** To test whether an element lies in a segment, and to load it. */
const segmentSize = 2;
/** As much code as two gathers, and as many elements as fill a sector of the cache. */
const [costlySegments, shortestRun] = [16, 16];

/** Some elements of an array: how many, and where the one with a number lies. */
type Part = readonly [size: Size, locate: (number: Position) => Position];

/** An element that may lie in any segment of a concat is computed in all. So where that is much work, each segment is a part. */
function partsOf(result: Value): Part[] {
  const { shape, size } = arrayType(result);
  const isCostly = ({ sources, result: joined }: ConcatOp): boolean =>
    arrayType(joined).size === size &&
    segmentSize * (sources.length - 1) + codeSizeOfAll([...coneOf(sources)].filter((op) => !isFree(op))) >=
      costlySegments;
  const concat = [...coneOf([result])].filter((op) => op.is(Concat)).find(isCostly);
  const axis = concat ? shape.lastIndexOf(arrayType(concat.result).shape[concat.axis]) : -1;
  const inner = productOf(shape.slice(axis + 1));
  const runs = concat?.sources.map((source) => times(arrayType(source).shape[concat.axis], inner)) ?? [];
  if (axis < 0 || !runs.every((run) => run !== 0 && contentOf(run) % shortestRun === 0))
    return [[size, (number) => number]];
  return runs.map((run, at) => [
    times(productOf(shape.slice(0, axis)), run),
    (number) =>
      number
        .div(run)
        .times(sumOf(runs))
        .plus(number.mod(run))
        .plus(sumOf(runs.slice(0, at))),
  ]);
}

/** Each family of results has blocks of its own, and each of their threads computes a few neighbours. Of a scatter it computes only the updates. */
export function pointwise(
  site: Site,
  kernel: KernelOp,
  results: readonly Value[] = kernel.body.terminator.operands,
): void {
  const scatters = results.map((result) => result.definedBy(Scatter));
  const jobs = familiesOf(results).flatMap((family) => {
    const computed = scatters[family[0]]?.updates ?? results[family[0]];
    const chunk = chunkFor(kernel, arrayType(computed).size, site.target);
    return partsOf(computed).map(([size, locate]) => ({ family, size, locate, chunk }));
  });
  const counts = jobs.map(({ size, chunk }) => site.sizes.stepsOver(size, chunk));
  launchJobs(site, counts, 4, (elements, at, turn) => {
    const { family, size, locate, chunk } = jobs[at];
    const position = locate(elements.variable("i", size, counting(elements.builder, turn, chunk, 1)));
    for (const each of family) {
      const [output, op] = [site.outputs[each], scatters[each]];
      if (op) update(elements, op, output, position, elements.below({ i: size }));
      else elements.store(output, position, elements.at(results[each], position), elements.below({ i: size }));
    }
  });
}

function runningSums(builder: Builder, tile: Value, element: DType): Value {
  const scan = builder.create(block.Scan, { sources: [tile], axis: 1 }, [tile.type]);
  const inner = Builder.atEnd(scan.combiner);
  inner.create(flow.Yield, {
    values: [arithmetic(inner).add(scan.combiner.addArgument(element), scan.combiner.addArgument(element))],
  });
  return scan.result;
}

/** Chunk by chunk, carrying each row's total so far. */
export function cumsum(site: Site, op: OpOf<typeof Cumsum>): void {
  const { element, shape } = arrayType(op.result);
  const [length, wide] = [rowLength(op), widened(element)];
  const width = Math.min(powerOfTwoFrom(ceilingOf(length, 1024)), 1024);
  const rows = productOf(shape.slice(0, -1));
  const height = Math.min(1024 / width, longestTileFor(rows));
  const [top, number] = launch(site, site.sizes.stepsOver(rows, height), 4);
  const row = top.variable("row", rows, counting(top.builder, number, height, 0));
  const zeros = constant(top.builder, 0, new block.TileType(wide, [height, 1]));
  const upper = site.sizes.stepsOver(length, width);
  buildFor(top.builder, { upper, initial: [zeros] }, (inner, turn, [before]) => {
    const { add, cast } = arithmetic(inner);
    const elements = top.within(inner);
    const position = row.times(length).plus(elements.variable("column", length, counting(inner, turn, width, 1)));
    const inside = elements.below({ row: rows, column: length });
    const [source, carried] = elements.together([cast(elements.at(op.source, position), wide), before, inside]);
    elements.store(site.outputs[0], position, cast(add(carried, runningSums(inner, source, wide)), element), inside);
    return [add(before, inner.value(block.Reduce, { source, kind: "add", axis: 1 }))];
  });
}

/** Stores the updates at a position, each in the row that it names, or combines them with what is there. */
function update(elements: TileElements, op: ScatterOp, output: Value, position: Position, isOwn: Value): void {
  const [{ table, rows, updates, kind }, [, width]] = [op, arrayType(op.updates).shape];
  const [which, height] = [position.div(width), exactQuotient(arrayType(table).size, width) as Size];
  const inside = elements.all([isOwn, elements.nameRows(rows, which, height)]);
  const place = Position.variable(rowName(rows, which), height).times(width).plus(position.mod(width));
  const [offsets, mask, given] = elements.together([elements.numberOf(place), inside, elements.at(updates, position)]);
  const old = (): Value => elements.builder.value(block.Gather, { base: output, mask, indices: [offsets], flat: true });
  elements.store(output, place, kind === "replace" ? given : arithmetic(elements.builder)[kind](old(), given), mask);
}

/**
 * A table that the kernel computes is written first, and one that lies in memory is in the result already. The updates follow: all at
 * once if they replace, and else one row after another.
 */
export function scatter(site: Site, kernel: KernelOp, op: ScatterOp): void {
  if (op.table.producer) pointwise(site, kernel, [op.table]);
  if (op.kind === "replace") {
    pointwise(site, kernel);
    return;
  }
  const [count, width] = arrayType(op.updates).shape;
  const chunk = chunkFor(kernel, width, site.target);
  const [top, number] = launch(site, site.sizes.stepsOver(width, chunk), 4);
  const column = top.variable("i", width, counting(top.builder, number, chunk, 1));
  buildFor(top.builder, { upper: site.sizes.operand(count) }, (inner, turn) => {
    const elements = top.within(inner);
    const position = elements.variable("turn", count, turn).times(width).plus(column);
    update(elements, op, site.outputs[0], position, elements.below({ i: width }));
  });
}
