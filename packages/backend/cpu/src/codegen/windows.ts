/** Loads and stores through windows. Edges become the bounds of loops, and a tile that lies wholly inside an input is not copied. */
import { convertScalar, isFloat, type OpOf, type Scalar, u64, type Value } from "@core/ir";
import { rowMajorStrides } from "@core/runtime";
import { block, product } from "@dialect/gpu-layout";
import type { Context, Memory } from "./context.ts";
import { cellOf, type Home } from "./homes.ts";
import { eachElement, type Range, stored } from "./loops.ts";
import { decoded, encoded, literal, storedType, valueType } from "./scalars.ts";

interface Window {
  readonly memory: Memory;
  readonly shape: readonly number[];
  /** Its pointer may lie outside the memory, and is then only an origin for `ranges`. */
  readonly home: Home;
  /** Whether it is inside on the axes of the base along which it does not run. */
  readonly isInside: string;
  readonly ranges: readonly Range[];
  /** The axis along which its elements are neighbours, if there is one. */
  readonly inner: number | undefined;
}

/** The differences of coordinates that are held to this cannot wrap. */
const farthest = "(1ll << 61)";

function windowAt(context: Context, value: Value): Window {
  const [{ base, origin, start, end, axes }, { writer }] = [block.windowOf(value), context];
  const [memory, { shape }] = [context.memories.get(base) as Memory, block.windowType(value)];
  writer.touch(memory.slot);
  const held = (coordinate: Value): string => {
    const name = context.nameOf(coordinate);
    const signed = coordinate.type === u64 ? `(${name} >> 61 ? ${farthest} : ${name})` : name;
    return `greatest(least(${signed}, ${farthest}), -${farthest})`;
  };
  const at = origin.map((coordinate) => writer.let("i64", held(coordinate)));
  const from = at.map((own, axis) => `greatest(greatest(${held(start[axis])}, 0) - ${own}, 0)`);
  const to = at.map((own, axis) => `least(${held(end[axis])}, ${memory.sizes[axis]}) - ${own}`);
  const isAcross = (axis: number): boolean => (shape[axes.indexOf(axis)] ?? 1) === 1;
  const tests = [...at.keys()].filter(isAcross).map((axis) => `${from[axis]} == 0 && ${to[axis]} > 0`);
  const offset = at.map((own, axis) => `${own} * ${memory.strides[axis]}`).join(" + ") || "0";
  const strides = axes.map((along, axis) => (shape[axis] === 1 ? 0 : memory.strides[along]));
  const pointer = writer.let(
    `${memory.type}*`,
    `(${memory.type}*)((u64)${memory.pointer} + (u64)(${offset}) * sizeof(${memory.type}))`,
  );
  return {
    memory,
    shape,
    home: { dtype: memory.dtype, type: memory.type, pointer, strides },
    isInside: writer.let("int", tests.join(" && ") || "1"),
    ranges: axes.map(
      (along, axis): Range =>
        shape[axis] === 1
          ? [0, 1]
          : [writer.let("i64", from[along]), writer.let("i64", `least(${to[along]}, ${shape[axis]})`)],
    ),
    inner: strides.includes(1) ? strides.lastIndexOf(1) : undefined,
  };
}

const isBits = ({ dtype, type }: Home): boolean => type !== valueType(dtype);

/** `fill`, or else zero, as that home would hold it. */
export function fillFor(home: Home, fill: Scalar | undefined): string {
  const value = literal(fill ?? convertScalar(0, home.dtype), home.dtype);
  return isBits(home) ? encoded(value, home.dtype) : value;
}

export function fillWith(context: Context, home: Home, length: number, value: string): void {
  context.writer.line(`#pragma omp simd\nfor (i64 at = 0; at < ${length}; at++) ${home.pointer}[at] = ${value};`);
}

/** A fresh buffer holds what no right program could have put there, so that reading it shows in the results. */
export function emitAllocate(context: Context, { result }: OpOf<typeof block.Allocate>): void {
  const { element, shape } = block.sharedType(result);
  const home = context.newHome(element, shape);
  fillWith(
    context,
    home,
    product(shape),
    fillFor(home, isFloat(element) ? Number.NaN : convertScalar(0x5a5a5a5an, element)),
  );
  context.memories.set(result, { ...home, sizes: shape, isConstant: false });
}

/** With the axes in the order that the window has them in memory, as far as the innermost goes. */
function homeLike(context: Context, { memory, shape, inner = shape.length - 1 }: Window): Home {
  const order = [...[...shape.keys()].filter((axis) => axis !== inner), inner];
  const strides = rowMajorStrides(order.map((axis) => shape[axis]));
  const home = context.newHome(memory.dtype, shape, memory.type);
  return { ...home, strides: shape.map((_, axis) => strides[order.indexOf(axis)]) };
}

export function loadTile(context: Context, source: Value, fill?: Scalar): Home {
  const [window, { writer }] = [windowAt(context, source), context];
  const { memory, shape, home, isInside, ranges, inner } = window;
  const copy = homeLike(context, window);
  const isWhole = [isInside, ...ranges.map(([from, to], axis) => `${from} == 0 && ${to} == ${shape[axis]}`)].join(
    " && ",
  );
  const copyInside = (): void => {
    writer.line(`if (${isInside})`);
    eachElement(context, ranges, [], (_, at) => `${cellOf(copy, at)} = ${cellOf(home, at)};`, { inner });
  };
  if (!memory.isConstant || inner === undefined) {
    writer.line(`if (!(${isWhole})) {`);
    fillWith(context, copy, product(shape), fillFor(copy, fill));
    writer.line("}");
    copyInside();
    return copy;
  }
  const whole = writer.let("int", isWhole);
  writer.line(`if (!${whole}) {`);
  fillWith(context, copy, product(shape), fillFor(copy, fill));
  copyInside();
  writer.line("}");
  return {
    ...copy,
    pointer: writer.let(`const ${copy.type}*`, `${whole} ? ${home.pointer} : ${copy.pointer}`),
    strides: copy.strides.map((stride, axis) =>
      axis === inner || shape[axis] === 1 ? stride : writer.let("i64", `${whole} ? ${home.strides[axis]} : ${stride}`),
    ),
  };
}

function loadScalar(context: Context, source: Value, fill?: Scalar): string {
  const { home, isInside } = windowAt(context, source);
  const cell = `(${isInside} ? *${home.pointer} : ${fillFor(home, fill)})`;
  return context.writer.let(valueType(home.dtype), isBits(home) ? decoded(cell, home.dtype) : cell);
}

export function emitLoad(context: Context, { window, fill, result }: OpOf<typeof block.Load>): void {
  if (block.isTile(result)) context.homes.set(result, loadTile(context, window, fill));
  else context.name(result, loadScalar(context, window, fill));
}

/** Atomically replaces an element, which is held as `type`, by what `next` makes of its value. Gives the value that it had. */
export function update(home: Home, cell: string, next: (old: string) => string, isRelaxed: boolean): string {
  const [{ dtype }, order] = [home, isRelaxed ? "__ATOMIC_RELAXED" : "__ATOMIC_SEQ_CST"];
  const [bits, type] = [storedType(dtype), valueType(dtype)];
  return `({ ${bits} held, wanted; ${type} old; __atomic_load(&${cell}, &held, __ATOMIC_RELAXED);
do { old = ${decoded("held", dtype)}; const ${type} changed = ${next("old")}; wanted = ${encoded("changed", dtype)}; }
while (!__atomic_compare_exchange(&${cell}, &held, &wanted, 1, ${order}, __ATOMIC_RELAXED));
old; })`;
}

export function emitStore(context: Context, { value, window, adds }: OpOf<typeof block.Store>): void {
  const { home, isInside, ranges, inner } = windowAt(context, window);
  context.writer.line(`if (${isInside}) {`);
  eachElement(
    context,
    ranges,
    [value],
    (elements, at) => {
      const { text } = elements.at(value, at);
      return adds ? `${update(home, cellOf(home, at), (old) => `${old} + ${text}`, true)};` : stored(home, at, text);
    },
    { isOrdered: adds, inner: context.locate(value) && inner },
  );
  context.writer.line("}");
}

export function emitCopy(context: Context, { source, target, fill }: block.CopyOp): void {
  const { shape } = block.windowType(source);
  const [tile, scalar] =
    shape.length > 0 ? [loadTile(context, source, fill)] : [undefined, loadScalar(context, source, fill)];
  const { home, isInside, ranges } = windowAt(context, target);
  context.writer.line(`if (${isInside})`);
  eachElement(context, ranges, [], (elements, at) =>
    stored(home, at, tile ? elements.read(tile, at).text : `${scalar}`),
  );
}
