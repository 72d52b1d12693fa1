/** Loops over tiles: element by element, for the compiler to vectorise, or run by run. */
import { arith, elementOf, type Operation, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import type { Context } from "./context.ts";
import { Elements, needsScalarUnit } from "./elements.ts";
import { isIntegral, isView } from "./fusion.ts";
import { type Coordinate, cellOf, type Home, isDense, origin, type Stride } from "./homes.ts";
import { Runs } from "./runs.ts";
import { encoded, valueType } from "./scalars.ts";

type Position = readonly Coordinate[];
export type Range = readonly [from: Stride, to: Stride];

/** Stores the tiles behind `values` for which `isStaged` holds, each by `fill`. */
function stage(
  context: Context,
  values: readonly Value[],
  isStaged: (op: Operation) => boolean,
  fill: (context: Context, tile: Value, home: Home) => void,
): Map<Value, Home> {
  const [staged, reached] = [new Map<Value, Home>(), new Set(values)];
  for (const value of reached) {
    const op = value.producer;
    if (!op || !block.isTile(value) || context.homes.has(value) || op.is(arith.Splat)) continue;
    if (isView(op) || !isStaged(op)) for (const operand of op.operands) reached.add(operand);
    else {
      staged.set(value, context.newHomeFor(value));
      fill(context, value, staged.get(value) as Home);
    }
  }
  return staged;
}

/** The counters of a nest, and the innermost of them. An axis of one position has none. */
function countersFor(context: Context, ranges: readonly Range[], inner?: number) {
  const position = ranges.map(
    ([from, to]): Coordinate => (from === 0 && to === 1 ? origin : { counter: context.writer.fresh("k"), offset: 0 }),
  );
  const axis =
    inner !== undefined && position[inner].counter ? inner : position.findLastIndex(({ counter }) => counter);
  const headOf = (at: number): string => {
    const [{ counter }, [from, to]] = [position[at], ranges[at]];
    return `for (i64 ${counter} = ${from}; ${counter} < ${to}; ${counter}++)`;
  };
  const outer = [...position.keys()].filter((at) => at !== axis && position[at].counter).map(headOf);
  return { position, axis, counter: position[axis]?.counter, outer, head: axis < 0 ? "" : headOf(axis) };
}

export const rangesOf = (shape: readonly number[]): Range[] => shape.map((extent) => [0, extent]);

export interface LoopOptions {
  /** The axis of the innermost loop. By default it is the last. */
  readonly inner?: number;
  /** Whether one turn may depend on the one before. */
  readonly isOrdered?: boolean;
  /** The statement that follows the innermost loop. */
  readonly after?: (position: Position) => string;
}

/** `body` may ask for the elements of `values`, and gives the statement of one turn. */
export function eachElement(
  context: Context,
  ranges: readonly Range[],
  values: readonly Value[],
  body: (elements: Elements, position: Position) => string,
  { inner, isOrdered, after }: LoopOptions = {},
): void {
  const { writer, fusion } = context;
  const isHard = ({ result }: Operation): boolean =>
    [...(fusion.coneOf(result) ?? [])].some((op) => op.definition.elementwise && needsScalarUnit(op, context));
  const staged = stage(context, values, isHard, fillByRuns);
  const { position, counter, outer, head } = countersFor(context, ranges, inner);
  const elements = new Elements(context, counter, staged);
  const statement = body(elements, position);
  const pragma = head && !isOrdered && !elements.mayStop ? ["#pragma omp simd"] : [];
  for (const line of [
    ...outer,
    "{",
    ...elements.before,
    ...pragma,
    `${head} {`,
    ...elements.inside,
    statement,
    `} ${after?.(position) ?? ""} }`,
  ])
    writer.line(line);
}

export interface RunLoop {
  readonly runs: Runs;
  /** Of the run's first element. */
  readonly position: Position;
  readonly length: string;
}

/** The same, of integers, for each run of a row-major tile. */
export function eachRun(
  context: Context,
  shape: readonly number[],
  values: readonly Value[],
  body: (loop: RunLoop) => string,
): void {
  const { writer } = context;
  const staged = stage(context, values, (op) => !op.is(block.Iota) && !isIntegral(op), fillByElements);
  const { position, axis, outer, counter = writer.fresh("k") } = countersFor(context, rangesOf(shape));
  const [elements, length, width] = [new Elements(context, counter, staged), writer.fresh("n"), shape[axis] ?? 1];
  const statement = body({ runs: new Runs(context, elements, counter, length, width), position, length });
  const head = `for (i64 ${counter} = 0, ${length}; (${length} = ${width} - ${counter}) > 0; ${counter} += ${length}) {`;
  for (const line of [...outer, "{", ...elements.before, head, ...elements.inside, statement, "}}"]) writer.line(line);
}

/** A statement that stores a value, which a home may hold as its bits. */
export const stored = (home: Home, position: Position, value: string): string =>
  `${cellOf(home, position)} = ${home.type === valueType(home.dtype) ? value : encoded(value, home.dtype)};`;

function fillByElements(context: Context, tile: Value, home: Home): void {
  eachElement(context, rangesOf(block.tileType(tile).shape), [tile], (elements, position) =>
    stored(home, position, elements.at(tile, position).text),
  );
}

function fillByRuns(context: Context, tile: Value, home: Home): void {
  eachRun(context, block.tileType(tile).shape, [tile], ({ runs, position, length }) => {
    const { first, step } = runs.at(tile, position);
    return `#pragma omp simd\nfor (i64 at = 0; at < ${length}; at++) (&${cellOf(home, position)})[at] = ${first.text} + at * ${step};`;
  });
}

export function copyHome(context: Context, shape: readonly number[], from: Home, to: Home): void {
  context.writer.touch(to.slot);
  const isTurned = shape.length === 2 && from.strides[0] === 1 && to.strides[1] === 1 && Math.min(...shape) >= 4;
  if (!isTurned || from.type !== "f32" || to.type !== "f32") {
    eachElement(context, rangesOf(shape), [], (elements, at) => stored(to, at, elements.read(from, at).text));
    return;
  }
  context.writer.touch(from.slot);
  context.writer.line(
    `transpose(${to.pointer}, ${to.strides[0]}, ${from.pointer}, ${from.strides[1]}, ${shape.join(", ")});`,
  );
}

/** Writes a tile to a home that it reads at no other position. */
export function fill(context: Context, tile: Value, home: Home): void {
  const known = context.locate(tile);
  context.writer.touch(home.slot);
  if (known) copyHome(context, block.tileType(tile).shape, known, home);
  else fillByElements(context, tile, home);
}

/** A copy in scratch memory, in row-major order, which nothing else reads. */
export function copyOf(context: Context, tile: Value, type: string = valueType(elementOf(tile.type))): Home {
  const { element, shape } = block.tileType(tile);
  const home = context.newHome(element, shape, type);
  fill(context, tile, home);
  return home;
}

/** Where the tile lies in row-major order, as elements of that C type. It is copied only if it must be. */
export function denseHomeOf(context: Context, tile: Value, type: string = valueType(elementOf(tile.type))): Home {
  const known = context.locate(tile);
  return known?.type === type && isDense(known, block.tileType(tile).shape) ? known : copyOf(context, tile, type);
}
