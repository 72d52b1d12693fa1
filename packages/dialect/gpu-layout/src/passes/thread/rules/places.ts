/** Windows as the thread level sees them, and what loads and stores of either memory have in common. */
import {
  arithmetic,
  type Builder,
  bool,
  type DType,
  elementOf,
  i32,
  type Operand,
  type Scalar,
  u8,
  type Value,
} from "@core/ir";
import { accessOf } from "../../../analysis/windows.ts";
import { type WindowOp, windowOf } from "../../../ir/block/memory.ts";
import { windowType } from "../../../ir/block/types.ts";
import { VectorType } from "../../../ir/thread/ops.ts";
import { binaryPart, range } from "../../../layout/extent.ts";
import type { Coordinates, Layout } from "../../../layout/layout.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import { type Context, pick } from "./context.ts";
import { threadCoordinate } from "./digits.ts";

/** A window with its operands lowered, or a part of one. */
export interface Place {
  readonly window: WindowOp;
  readonly element: DType;
  readonly shape: readonly number[];
  /** These two have an entry for each axis of the base. */
  readonly origin: readonly Value[];
  readonly multiples: readonly number[];
}

export function placeOf(context: Context, value: Value): Place {
  const window = windowOf(value);
  const { element, shape } = windowType(value);
  return {
    window,
    element,
    shape,
    origin: window.origin.map((at) => context.get(at)),
    multiples: accessOf(window).multiples,
  };
}

/** The `number`-th slab, `extent` thick, along one of the place's axes. */
export function slabOf(builder: Builder, place: Place, axis: number, extent: number, number: Value): Place {
  const { add, mul, cast } = arithmetic(builder);
  const along = place.window.axes[axis];
  const at = place.origin[along];
  return {
    ...place,
    shape: place.shape.with(axis, extent),
    origin: place.origin.with(along, add(at, cast(mul(number, extent), elementOf(at.type)))),
    multiples: place.multiples.with(along, Math.min(place.multiples[along], binaryPart(extent))),
  };
}

/** A step in the window's axes, as a step in the base's. */
export const inBase = ({ window }: Place, step: Coordinates): number[] =>
  window.origin.map((_, axis) => step[window.axes.indexOf(axis)] ?? 0);

/** Where in the base this thread's first element is. */
export function firstElement(builder: Builder, context: Context, place: Place, layout: Layout): Value[] {
  const { add, cast } = arithmetic(builder);
  return place.origin.map((at, axis) => {
    const own = place.window.axes.indexOf(axis);
    return own < 0 ? at : add(at, cast(threadCoordinate(builder, context, layout, own), elementOf(at.type)));
  });
}

/** Remembers what a function of one number gave, so that equal terms are emitted once. */
export function memoised<T>(compute: (key: number) => T): (key: number) => T {
  const known = new Map<number, T>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as T;
  };
}

/** Says whether the element some way from `first` is inside the window, and `also` holds. Undefined means always. */
export function insideTest(
  builder: Builder,
  context: Context,
  place: Place,
  first: () => readonly Value[],
  also?: Value,
): (step: Coordinates) => Value | undefined {
  const { add, all, less, lessEqual } = arithmetic(builder);
  const { window } = place;
  const { checkStart, checkEnd } = accessOf(window);
  const checked = [...new Set([...checkStart, ...checkEnd])];
  if (checked.length === 0) return () => also;
  const coordinates = first();
  const tests = checked.map((axis) =>
    memoised((distance) => {
      const at: Operand = add(coordinates[axis], distance);
      return all([
        checkStart.includes(axis) ? lessEqual(context.get(window.start[axis]), at) : undefined,
        checkEnd.includes(axis) ? less(at, context.get(window.end[axis])) : undefined,
      ]);
    }),
  );
  return (step) => all([also, ...checked.map((axis, at) => tests[at](inBase(place, step)[axis]))]);
}

/** The registers that one instruction moves, and where the first of them is from the thread's first element. */
export interface Run {
  readonly step: Coordinates;
  readonly registers: readonly number[];
}

export function runsOf(layout: Layout, axis: number, length: number): Run[] {
  const find = registerFinder(layout);
  return registerCoordinates(layout).flatMap((step, register) => {
    if (length === 1) return [{ step, registers: [register] }];
    return step[axis] % length === 0
      ? [{ step, registers: range(length).map((at) => find(step.with(axis, step[axis] + at))) }]
      : [];
  });
}

/** A `bool` is a byte in memory. */
export const storedAs = (element: DType): DType => (element === bool ? u8 : element);

export function recast(builder: Builder, value: Value, to: DType): Value {
  const { cast } = arithmetic(builder);
  return elementOf(value.type) === to ? value : cast(cast(value, i32), to);
}

export const runType = (element: DType, { registers }: Run): VectorType =>
  new VectorType(storedAs(element), registers.length);

/** Puts what each run loaded into the order of the layout's registers. */
export function assemble(builder: Builder, element: DType, runs: readonly Run[], loaded: readonly Value[]): Value {
  const indices: number[] = [];
  for (const [at, register] of runs.flatMap((run) => run.registers).entries()) indices[register] = at;
  return recast(builder, pick(builder, loaded, indices), element);
}

/** How to load and store a tile of one layout in one place. */
export interface Accessor {
  load(fill?: Scalar): Value;
  store(value: Value): void;
}
