/** The block programs of the groups that need no tensor cores: pointwise, by rows, running sums, and scatters. */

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
  type OpOf,
  type Value,
  widened,
} from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { readsOf, rowLength, rowName } from "../analysis/reads.ts";
import { type Cumsum, type KernelOp, Reduce, type ReduceOp, Scatter, type ScatterOp } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { throughMap } from "../dialect/views.ts";
import { destinationOf } from "../fusion/memory-views.ts";
import { ceilingOf } from "../sizes/decisions.ts";
import { exactQuotient, isNumber, magnitudeOf, productOf, type Size } from "../sizes/size.ts";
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
const longestTileFor = (extent: Size): number => (isNumber(extent) ? powerOfTwoFrom(extent) : Infinity);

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

/** Four warps, each thread of which moves 16 bytes of the narrowest array of numbers that it touches in full. A core's first cache holds a few such tiles. */
function chunkFor(kernel: KernelOp, size: Size, { processor }: TargetInfo): number {
  if (processor) return Math.min(processor.nearBytes / 16, longestTileFor(size));
  const large = [...kernel.buffers, ...kernel.results]
    .map(arrayType)
    .filter((type) => magnitudeOf(type.size) * 4 >= magnitudeOf(size));
  const bits = clamp(Math.min(...large.map(({ element }) => element.bits)), 16, 64);
  return Math.min((128 * 128) / bits, longestTileFor(size));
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

/** Each family of results has blocks of its own, and each of their threads computes a few neighbours. Of a scatter it computes only the updates. */
export function pointwise(
  site: Site,
  kernel: KernelOp,
  results: readonly Value[] = kernel.body.terminator.operands,
): void {
  const [families, scatters] = [familiesOf(results), results.map((result) => result.definedBy(Scatter))];
  const sizes = families.map(([first]) => arrayType(scatters[first]?.updates ?? results[first]).size);
  const chunks = sizes.map((size) => chunkFor(kernel, size, site.target));
  const counts = sizes.map((size, at) => site.sizes.stepsOver(size, chunks[at]));
  const host = arithmetic(Builder.atEnd(site.program.body));
  const firsts: Operand[] = [0];
  for (const [at, count] of counts.entries()) {
    const first = firsts[at];
    firsts.push(typeof first === "number" && typeof count === "number" ? first + count : host.add(count, first));
  }
  const [top, number] = launch(site, firsts[counts.length], 4);
  const emit = (elements: TileElements, at: number): void => {
    const { less, max, sub } = arithmetic(elements.builder);
    const own = (inner: TileElements): void => {
      const position = inner.variable("i", sizes[at], counting(inner.builder, turn, chunks[at], 1));
      for (const each of families[at]) {
        const [output, op] = [site.outputs[each], scatters[each]];
        if (op) update(inner, op, output, position, inner.below({ i: sizes[at] }));
        else inner.store(output, position, inner.at(results[each], position), inner.below({ i: sizes[at] }));
      }
    };
    const turn = max(sub(number, firsts[at]), 0);
    if (at === families.length - 1) own(elements);
    else
      buildIf(
        elements.builder,
        less(turn, counts[at]),
        (inner) => own(elements.within(inner)),
        (inner) => emit(elements.within(inner), at + 1),
      );
  };
  emit(top, 0);
}

/** Whether a step of the variable is mostly a step of the position. */
const isUnitIn = ({ terms }: Position, name: string): boolean =>
  terms.some(
    ([atom, coefficient]) =>
      coefficient === 1 &&
      (atom.kind === "variable" ? atom.key === name : atom.kind !== "quotient" && isUnitIn(atom.of, name)),
  );

/** Whether the largest buffer that a reduction reads has its neighbours along a row, and not across rows. */
function liesAlongRows(reduction: ReduceOp): boolean {
  const reads = readsOf(reduction, Position.variable("row", arrayType(reduction.result).size));
  const seen = new Set<string>();
  for (const [{ producer, id }, position] of reads) {
    if (producer && !seen.has(`${id}${position.key}`)) reads.push(...readsOf(producer, position));
    seen.add(`${id}${position.key}`);
  }
  const [largest] = reads
    .filter(([value]) => !value.producer)
    .sort(([a], [b]) => magnitudeOf(arrayType(b).size) - magnitudeOf(arrayType(a).size));
  return !largest || isUnitIn(largest[1], "column") || !isUnitIn(largest[1], "row");
}

/** A 7×7 window. */
const longestUnrolled = 49;
/** A longer row does not fit in the registers of a block, and is read once for each reduction and once more. */
const longestHeld = 16384;

/** Whether each thread should reduce rows of its own, as in a pooling. */
export function reducesInTurn(kernel: KernelOp): boolean {
  const [only, ...others] = kernel.findAll(Reduce);
  const isAlone = others.length === 0 && arrayType(only.result).size === arrayType(kernel.results[0]).size;
  const length = rowLength(only);
  return isAlone && isNumber(length) && length <= (liesAlongRows(only) ? 9 : longestUnrolled);
}

/** A block takes some rows, and holds them whole if they are short, or else loops over chunks. */
export function byRows(site: Site, kernel: KernelOp): void {
  const reductions = kernel.findAll(Reduce);
  const [rows, length] = [arrayType(reductions[0].result).size, rowLength(reductions[0])];
  const isAlong = liesAlongRows(reductions[0]);
  const longest = ceilingOf(length, isAlong ? longestHeld : 0);
  const width = longest <= (isAlong ? longestHeld : 64) ? longest : isAlong ? 4096 : 64;
  const wanted = !isAlong ? 64 : width > 1024 ? 1 : Math.max(4, 1024 / powerOfTwoFrom(width));
  const height = Math.min(wanted, longestTileFor(rows));
  const [top, number] = launch(
    site,
    site.sizes.stepsOver(rows, height),
    clamp(powerOfTwoFrom((height * width) / 1024), 4, 16),
  );
  const row = top.variable("row", rows, counting(top.builder, number, height, 0));
  const positionIn = (elements: TileElements, turn: Value | number): Position =>
    row.times(length).plus(elements.variable("column", length, counting(elements.builder, turn, width, 1)));
  const held = width === longest ? positionIn(top, 0) : undefined;
  const overChunks = (
    initial: readonly Value[],
    visit: (elements: TileElements, position: Position, carried: readonly Value[]) => readonly Value[],
  ): readonly Value[] =>
    held
      ? visit(top, held, initial)
      : buildFor(top.builder, { upper: site.sizes.stepsOver(length, width), initial }, (inner, turn, carried) => {
          const elements = top.within(inner);
          return visit(elements, positionIn(elements, turn), carried);
        }).results;

  for (const { source, kind, result } of reductions) {
    const { element } = arrayType(result);
    const identity = constant(
      top.builder,
      block.identityOf(kind, widened(element)),
      new block.TileType(widened(element), [height, width]),
    );
    const [partial] = overChunks([identity], (elements, position, [total]) => {
      const math = arithmetic(elements.builder);
      const [inside, term] = elements.together([
        elements.below({ column: length }),
        math.cast(elements.at(source, position), widened(element)),
        total,
      ]);
      return [width === length ? term : math.select(inside, math[kind](total, term), total)];
    });
    top.bind(
      result,
      row,
      arithmetic(top.builder).cast(top.builder.value(block.Reduce, { source: partial, kind, axis: 1 }), element),
    );
  }
  for (const [at, { source, map }] of kernel.body.terminator.operands.map(destinationOf).entries()) {
    const store = (elements: TileElements, position: Position, extents: Record<string, Size>): never[] => {
      elements.store(
        site.outputs[at],
        throughMap(map, position),
        elements.at(source, position),
        elements.below(extents),
      );
      return [];
    };
    if (arrayType(source).size === rows) store(top, row, { row: rows });
    else overChunks([], (elements, position) => store(elements, position, { row: rows, column: length }));
  }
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
