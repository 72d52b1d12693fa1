/** The block program of a group that reduces rows. */
import { arithmetic, buildFor, constant, type Value, widened } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { type Read, readsOf, rowLength } from "../analysis/reads.ts";
import { type KernelOp, Reduce, type ReduceOp } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { throughMap } from "../dialect/views.ts";
import { destinationOf } from "../fusion/memory-views.ts";
import { ceilingOf } from "../sizes/decisions.ts";
import { isNumber, magnitudeOf, type Size } from "../sizes/size.ts";
import type { TileElements } from "./elements.ts";
import { clamp, coneOf, counting, launchJobs, longestTileFor, powerOfTwoFrom, type Site } from "./schedules.ts";

/** Whether a step of the variable is mostly a step of the position. */
const isUnitIn = ({ terms }: Position, name: string): boolean =>
  terms.some(
    ([atom, coefficient]) =>
      coefficient === 1 &&
      (atom.kind === "variable" ? atom.key === name : atom.kind !== "quotient" && isUnitIn(atom.of, name)),
  );

/** Those reads, and all that they lead to. */
function allReads(first: readonly Read[]): Read[] {
  const [reads, seen] = [[...first], new Set<string>()];
  for (const [{ producer, id }, position] of reads) {
    if (producer && !seen.has(`${id}${position.key}`)) reads.push(...readsOf(producer, position));
    seen.add(`${id}${position.key}`);
  }
  return reads;
}

/** Whether the largest buffer that a reduction reads has its neighbours along a row, and not across rows. */
function liesAlongRows(reduction: ReduceOp): boolean {
  const [largest] = allReads(readsOf(reduction, Position.variable("row", arrayType(reduction.result).size)))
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

interface RowTiling {
  readonly height: number;
  readonly width: number;
  /** Whether a tile holds its rows whole. */
  readonly isHeld: boolean;
}

/** The results with those numbers, whose reductions all have that many rows of that length. */
function writeRows(
  { site, top, turn }: { site: Site; top: TileElements; turn: Value },
  [kernel, family]: readonly [KernelOp, readonly number[]],
  [rows, length]: readonly Size[],
  { height, width, isHeld }: RowTiling,
): void {
  const row = top.variable("row", rows, counting(top.builder, turn, height, 0));
  const columnIn = (elements: TileElements, chunk: Value | number): Position =>
    elements.variable("column", length, counting(elements.builder, chunk, width, 1));
  const held = isHeld ? columnIn(top, 0) : undefined;
  const overChunks = (
    initial: readonly Value[],
    visit: (elements: TileElements, column: Position, carried: readonly Value[]) => readonly Value[],
  ): readonly Value[] =>
    held
      ? visit(top, held, initial)
      : buildFor(top.builder, { upper: site.sizes.stepsOver(length, width), initial }, (inner, chunk, carried) => {
          const elements = top.within(inner);
          return visit(elements, columnIn(elements, chunk), carried);
        }).results;
  const destinations = family.map((at) => destinationOf(kernel.body.terminator.operands[at]));
  const isTotal = (source: Value): boolean => arrayType(source).size === rows;
  const anywhere = row.times(length).plus(Position.variable("column", length));
  const reads = new Map(allReads(destinations.map(({ source }) => [source, isTotal(source) ? row : anywhere])));

  for (const { source, kind, result } of kernel.findAll(Reduce).filter((op) => reads.has(op.result))) {
    // The results may take the rows in another order.
    const [{ element }, own] = [arrayType(result), reads.get(result) as Position];
    const identity = constant(
      top.builder,
      block.identityOf(kind, widened(element)),
      new block.TileType(widened(element), [height, width]),
    );
    const [partial] = overChunks([identity], (elements, column, [total]) => {
      const math = arithmetic(elements.builder);
      const [inside, term] = elements.together([
        elements.below({ column: length }),
        math.cast(elements.at(source, own.times(length).plus(column)), widened(element)),
        total,
      ]);
      return [width === length ? term : math.select(inside, math[kind](total, term), total)];
    });
    top.bind(
      result,
      own,
      arithmetic(top.builder).cast(top.builder.value(block.Reduce, { source: partial, kind, axis: 1 }), element),
    );
  }
  for (const [at, { source, map }] of destinations.entries()) {
    const store = (elements: TileElements, position: Position, extents: Record<string, Size>): never[] => {
      elements.store(
        site.outputs[family[at]],
        throughMap(map, position),
        elements.at(source, position),
        elements.below(extents),
      );
      return [];
    };
    if (isTotal(source)) store(top, row, { row: rows });
    else
      overChunks([], (elements, column) =>
        store(elements, row.times(length).plus(column), { row: rows, column: length }),
      );
  }
}

/** A block takes some rows, and holds them whole if they are short, or else loops over chunks. Results with other rows have other blocks. */
export function byRows(site: Site, kernel: KernelOp): void {
  const [first] = kernel.findAll(Reduce);
  const families = new Map<Size, number[]>();
  for (const [at, result] of kernel.body.terminator.operands.entries()) {
    const { size } = arrayType(([...coneOf([result])].find((op) => op.is(Reduce)) ?? first).result);
    families.set(size, [...(families.get(size) ?? []), at]);
  }
  const [jobs, length, isAlong] = [[...families], rowLength(first), liesAlongRows(first)];
  const longest = ceilingOf(length, isAlong ? longestHeld : 0);
  const width = longest <= (isAlong ? longestHeld : 64) ? longest : isAlong ? 4096 : 64;
  const wanted = !isAlong ? 64 : width > 1024 ? 1 : Math.max(4, 1024 / powerOfTwoFrom(width));
  const height = Math.min(wanted, Math.max(...jobs.map(([rows]) => longestTileFor(rows))));
  const counts = jobs.map(([rows]) => site.sizes.stepsOver(rows, height));
  launchJobs(site, counts, clamp(powerOfTwoFrom((height * width) / 1024), 4, 16), (top, at, number) => {
    const [[rows, family], { add, max, sub }] = [jobs[at], arithmetic(top.builder)];
    // A product ends with its last rows and starts with its first, and what was written last is still in the card's cache.
    const turn = site.target.processor ? number : max(sub(counts[at], add(number, 1)), 0);
    writeRows({ site, top, turn }, [kernel, family], [rows, length], { height, width, isHeld: width === longest });
  });
}
