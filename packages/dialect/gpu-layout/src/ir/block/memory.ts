/** Shared buffers, windows into memory, and the ops that move data through them. */
import {
  attribute,
  bool,
  convertScalar,
  type DType,
  defineOp,
  type Effect,
  f32,
  isInteger,
  type OpOf,
  type Scalar,
  type Value,
} from "@core/ir";
import { describeTensor } from "./program.ts";
import { checkBarrier } from "./roles.ts";
import {
  memoryType,
  SharedType,
  sharedType,
  TensorType,
  TileType,
  tileType,
  type WindowType,
  windowType,
} from "./types.ts";

const { boolean, count, integer, integers, listOf, optional, record, scalar } = attribute;

/** A buffer with undefined contents, which lives to the end of its region. */
export const Allocate = defineOp("block.allocate", {
  attributes: {
    /** Where it starts in the block's shared memory, in bytes, once that is planned. */
    offset: optional(integer),
    /** The axis along which its elements are neighbours, once a reader or a copy has claimed one. */
    inner: optional(integer),
  },
  results: "stated",
  verify: ({ results }) => !(results.length === 1 && sharedType(results[0])) && "its result is one shared buffer",
  effects: () => [{ kind: "allocate" }],
});

/**
 * A tile-sized part of `base`. The window's element [i, j, …] is at `origin`, moved by i along the base's axis
 * `axes[0]`, by j along `axes[1]`, and so on; -1 there marks an axis of extent 1 that the base lacks.
 *
 * An element is *inside* if on every axis of the base its coordinate is at least `start` and 0, and less than `end` and
 * the base's size. Reading any other gives the fill, and writing it does nothing.
 */
export const Window = defineOp("block.window", {
  operands: { base: "one", origin: "many", start: "many", end: "many" },
  attributes: {
    axes: integers,
    /** What `analyseWindows` proved. */
    access: optional(
      record({
        /** The base's axes on which `start` must be checked, and `end`. They then lie within the base. */
        checkStart: integers,
        checkEnd: integers,
        /** Whether each edge that is checked is the base's own. */
        baseEdges: boolean,
        /** For each axis of the base, a power of two that divides the origin and the edges that are checked. */
        multiples: listOf(count),
      }),
    ),
  },
  results: "stated",
  verify({ base, origin, start, end, axes, result }) {
    const { element, rank } = memoryType(base);
    const { shape } = windowType(result);
    if (windowType(result).element !== element) return `its elements are those of its base, ${element.name}`;
    const isCoordinate = ({ type }: Value): boolean => type.kind === "scalar" && isInteger(type);
    if ([origin, start, end].some((list) => list.length !== rank || !list.every(isCoordinate))) {
      return `its origin, start and end are ${rank} integers each`;
    }
    const isValid = (axis: number, at: number): boolean =>
      axis === -1 ? shape[at] === 1 : axis >= 0 && axis < rank && axes.indexOf(axis) === at;
    return !(axes.length === shape.length && axes.every(isValid)) && "each of its axes is a different axis of the base";
  },
});
export type WindowOp = OpOf<typeof Window>;

export function windowOf(value: Value): WindowOp {
  const window = value.definedBy(Window);
  if (!window) throw new TypeError("a window comes straight from block.window");
  return window;
}

export const isGlobal = (window: Value): boolean => windowOf(window).base.type instanceof TensorType;

/** The sizes of a tensor or a shared buffer. */
export const sizesOf = (base: Value): readonly (Value | number)[] =>
  base.type instanceof SharedType ? base.type.shape : describeTensor(base).sizes;

/** How far the window reaches along each axis of its base. */
export function extentsInBase({ base, axes, result }: WindowOp): number[] {
  return Array.from({ length: memoryType(base).rank }, (_, axis) => windowType(result).shape[axes.indexOf(axis)] ?? 1);
}

export const reads = (window: Value, proxy?: "async"): Effect => ({
  kind: "read",
  buffer: windowOf(window).base,
  proxy,
});
export const writes = (window: Value, proxy?: "async"): Effect => ({
  kind: "write",
  buffer: windowOf(window).base,
  proxy,
});

/** A window holds a tile of its shape and element type, or a scalar if it has no axes. */
function checkContents(window: WindowType, { type }: Value): string | false {
  const matches =
    type instanceof TileType
      ? type.element === window.element && `${type.shape}` === `${window.shape}`
      : type === window.element && window.shape.length === 0;
  return !matches && `the value does not match ${window.text}`;
}

function checkFill(fill: Scalar | undefined, element: DType): string | false {
  return (
    fill !== undefined &&
    !Object.is(convertScalar(fill, element), fill) &&
    `${element.name} cannot hold the fill ${fill}`
  );
}

function checkWritable(window: Value): string | false {
  const parameter = isGlobal(window) ? describeTensor(windowOf(window).base).parameter : undefined;
  return parameter?.role === "input" && `${parameter.name} is an input, and cannot be written`;
}

/** `fill`, or else zero, stands for each element that is not inside. */
export const Load = defineOp("block.load", {
  operands: { window: "one" },
  attributes: { fill: optional(scalar) },
  results: "stated",
  verify: ({ window, fill, result }) =>
    checkContents(windowType(window), result) || checkFill(fill, windowType(window).element),
  effects: ({ window }) => [reads(window)],
});

export const Store = defineOp("block.store", {
  operands: { value: "one", window: "one" },
  attributes: {
    /** Once tiles are split: the store also goes to the buffer of each block whose rank differs only in these bits. */
    across: optional(count),
    /** Adds to each f32 of a tensor, atomically and in no order. */
    adds: optional(attribute.boolean),
  },
  verify: ({ value, window, adds }) =>
    checkContents(windowType(window), value) ||
    checkWritable(window) ||
    (adds === true && !(isGlobal(window) && windowType(window).element === f32) && "it adds only to a tensor of f32"),
  effects: ({ window }) => [writes(window)],
});

/**
 * A load from a tensor and a store to a shared buffer, which need not pass through registers. With a `barrier` it only
 * starts, and that barrier's current phase does not end before it has landed.
 */
export const Copy = defineOp("block.copy", {
  operands: { source: "one", target: "one", barrier: "optional" },
  attributes: {
    fill: optional(scalar),
    /** The bits of a rank in which the blocks of a cluster that make the very same copy differ. */
    sharedBy: optional(integer),
  },
  verify: ({ source, target, barrier, fill }) =>
    (barrier && checkBarrier(barrier)) ||
    (!(isGlobal(source) && !isGlobal(target)) && "it copies from a tensor to a shared buffer") ||
    (!windowType(source).equals(windowType(target)) && "its windows have one type") ||
    checkFill(fill, windowType(source).element),
  effects: ({ source, target }) => [reads(source), writes(target)],
});
export type CopyOp = OpOf<typeof Copy>;

/** The attributes of the ops that tiles of indices address. */
export const indexing = {
  /** The one tile of indices holds offsets from a tensor's first element, in place of coordinates. */
  flat: optional(boolean),
  /** What `findRuns` proved: along `axis`, each aligned `run` of elements are masked alike, and are neighbours in memory or `repeats` of one. */
  runs: optional(record({ axis: integer, run: count, repeats: optional(boolean) })),
};

/** How many tiles of indices an op takes. Only a tensor has offsets. */
export const indexCount = (base: Value, flat: boolean | undefined): number =>
  flat && base.type instanceof TensorType ? 1 : flat ? -1 : memoryType(base).rank;

/**
 * The elements of `base` at the coordinates that `indices` hold, one tile of them for each axis. Where `mask` is false
 * the result is the fill. Where it is true, the coordinates must lie within the base.
 */
export const Gather = defineOp("block.gather", {
  operands: { base: "one", mask: "one", indices: "many" },
  attributes: { fill: optional(scalar), ...indexing },
  results: ({ base, mask }) => [tileType(mask).withElement(memoryType(base).element)],
  verify({ base, mask, indices, fill, flat }) {
    const isIndexTile = (value: Value): boolean =>
      isInteger(tileType(value).element) && tileType(value).withElement(bool).equals(tileType(mask));
    const [rank, { element }] = [indexCount(base, flat), memoryType(base)];
    return (
      (!(indices.length === rank && indices.every(isIndexTile)) &&
        `it takes a mask and ${rank} tiles of integers, all of one shape`) ||
      checkFill(fill, element)
    );
  },
  effects: ({ base }) => [{ kind: "read", buffer: base }],
});
