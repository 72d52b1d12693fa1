/** What a block does with tiles, besides the arithmetic of `@core/ir`. */
import {
  attribute,
  between,
  bool,
  type DType,
  defineAnnotation,
  defineOp,
  f32,
  f64,
  i32,
  integerLimits,
  isFloat,
  isInteger,
  type Operation,
  type OpOf,
  ordered,
  type Scalar,
  type Value,
} from "@core/ir";
import { isPowerOfTwo, product } from "../../layout/extent.ts";
import { isGlobal, reads } from "./memory.ts";
import { columnsPerWord } from "./sparse.ts";
import { isTile, matrixType, TileType, tileType } from "./types.ts";

const { integer, integers, oneOf, optional, string } = attribute;

const sameElement = (source: Value, result: Value): boolean => tileType(source).element === tileType(result).element;
const hasAxis = (tile: Value, axis: number): boolean => axis >= 0 && axis < tileType(tile).shape.length;

/** For `fact`, on an op whose elements are those of its first operand. */
const sourceFact: NonNullable<Operation["definition"]["fact"]> = (op, _, facts) => {
  const { least, greatest, divisor } = facts.of(op.operands[0]);
  return between(least, greatest, divisor);
};

/** Each element is its own coordinate along `axis`. */
export const Iota = defineOp("block.iota", {
  attributes: { axis: integer },
  results: "stated",
  verify: ({ axis, result }) =>
    !(hasAxis(result, axis) && isInteger(tileType(result).element)) && "it counts along an axis of a tile of integers",
  fact: ({ axis, result }) => between(0, tileType(result).shape[axis] - 1),
});

/** Repeats axes of extent 1. The rank stays. */
export const Broadcast = defineOp("block.broadcast", {
  operands: { source: "one" },
  results: "stated",
  verify({ source, result }) {
    const [from, to] = [tileType(source).shape, tileType(result).shape];
    const fits = from.length === to.length && from.every((extent, axis) => extent === 1 || extent === to[axis]);
    return !(fits && sameElement(source, result)) && `${from.join("×")} does not broadcast to ${to.join("×")}`;
  },
  fact: sourceFact,
});

/** Axis `i` of the result is axis `order[i]` of the source, or a new one of extent 1 for -1. Axes of extent 1 may go. */
export const Permute = defineOp("block.permute", {
  operands: { source: "one" },
  attributes: { order: integers },
  results({ source, order }) {
    const { element, shape, layout } = tileType(source);
    return [
      new TileType(
        element,
        order.map((axis) => shape[axis] ?? 1),
        layout?.permute(order),
      ),
    ];
  },
  verify({ source, order }) {
    const isOnce = (axis: number, at: number): boolean =>
      axis === -1 || (hasAxis(source, axis) && order.indexOf(axis) === at);
    const keepsAll = tileType(source).shape.every((extent, axis) => extent === 1 || order.includes(axis));
    return !(order.length > 0 && order.every(isOnce) && keepsAll) && "its order names each axis longer than 1 once";
  },
  fact: sourceFact,
});

/** The same elements, read row by row, in another shape. But for the leading axes that stay as they are, every extent is a power of two. */
export const Reshape = defineOp("block.reshape", {
  operands: { source: "one" },
  results: "stated",
  verify({ source, result }) {
    const [own, other] = [source, result].map((tile) => tileType(tile).shape);
    const kept = [...own, undefined].findIndex((extent, axis) => extent === undefined || extent !== other[axis]);
    const [from, to] = [own, other].map((shape) => product(shape.slice(kept)));
    return (
      !(from === to && isPowerOfTwo(from) && sameElement(source, result)) &&
      "it keeps the elements, and the axes that it changes are powers of two"
    );
  },
  fact: sourceFact,
});

/** The part of a tile that starts at `origin`, and lies wholly within it. */
export const Slice = defineOp("block.slice", {
  operands: { source: "one" },
  attributes: { origin: integers },
  results: "stated",
  verify({ source, origin, result }) {
    const [whole, part] = [tileType(source).shape, tileType(result).shape];
    const fits =
      [origin, part].every(({ length }) => length === whole.length) &&
      origin.every((at, axis) => at >= 0 && at + part[axis] <= whole[axis]);
    return !(fits && sameElement(source, result)) && "the slice does not lie within its source";
  },
  fact: sourceFact,
});

/** The only element of a tile, as a scalar. */
export const Item = defineOp("block.item", {
  operands: { source: "one" },
  results: ({ source }) => [tileType(source).element],
  verify: ({ source }) => tileType(source).shape.some((extent) => extent > 1) && "its tile has one element",
});

export const reductionKinds = ["add", "mul", "min", "max"] as const;
export type ReductionKind = (typeof reductionKinds)[number];

export function identityOf(kind: ReductionKind, dtype: DType): Scalar {
  if (kind === "add" || kind === "mul") return kind === "mul" ? 1 : isFloat(dtype) ? -0 : 0;
  const limits = isFloat(dtype) ? [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY] : integerLimits(dtype);
  return limits[kind === "max" ? 0 : 1];
}

/**
 * Combines the elements along `axis`, which stays, with extent 1. The order is not specified. Types narrower than 32
 * bits are combined in f32 or in 32-bit integers, and rounded or wrapped once at the end.
 */
export const Reduce = defineOp("block.reduce", {
  operands: { source: "one" },
  attributes: { kind: oneOf(...reductionKinds), axis: integer },
  results({ source, axis }) {
    const { element, shape, layout } = tileType(source);
    return [new TileType(element, shape.with(axis, 1), layout?.collapse(shape.with(axis, 1)))];
  },
  verify: ({ source, axis }) =>
    (!hasAxis(source, axis) || tileType(source).element === bool) && "it reduces an axis of a tile of numbers",
});

/** The type in which products of `operand` are summed. */
export const accumulatorFor = (operand: DType): DType => (operand === f64 ? f64 : isFloat(operand) ? f32 : i32);

/** The bits of an f32 that tf32 has: the sign, the exponent, and 10 of the fraction's 23. */
export const tf32Mask = -1 << 13;

/** A product's K. A left factor with `positions` holds half as many columns. */
export const depthOf = ({ b }: { readonly b: Value }): number => matrixType(b).shape[0];

/** What a product multiplies. With `positions`, `a` is the values of a `block.sparse`. With scales, each factor is the codes of a `block.scaled`. */
export interface Factors {
  readonly a: Value;
  readonly b: Value;
  readonly positions?: Value;
  /** [M, G] and [G, N] */
  readonly aScales?: Value;
  readonly bScales?: Value;
  /** Set if `b` has only this block's half of the columns, and the cluster's other block has the rest. */
  readonly paired?: boolean;
}

export const factorExtras = { positions: "optional", aScales: "optional", bScales: "optional" } as const;

export function checkProduct({ a, b, positions, aScales, bScales, paired }: Factors, sum: TileType): string | false {
  const [left, right] = [matrixType(a), matrixType(b)];
  if ([a, b].some((operand) => !isTile(operand) && isGlobal(operand)))
    return "its operands are tiles, or windows of shared buffers";
  const [m, k] = [left.shape[0], left.shape[1] * (positions ? 2 : 1)];
  if (positions && `${tileType(positions).shape}` !== `${m},${k / columnsPerWord}`)
    return "its positions do not suit its left factor";
  const n = sum.shape[1];
  if (`${left.shape};${right.shape};${sum.shape}` !== `${m},${left.shape[1]};${k},${paired ? n / 2 : n};${m},${n}`) {
    return `${left.shape.join("×")} times ${right.shape.join("×")} does not give ${sum.shape.join("×")}`;
  }
  if (aScales || bScales) {
    const [rows, columns] = [aScales, bScales].map((scales) => scales && tileType(scales).shape);
    const isSound = `${rows};${columns}` === `${m},${rows?.[1]};${rows?.[1]},${n}` && left.element === right.element;
    return !(isSound && sum.element === f32 && !positions) && "its scales do not suit its factors";
  }
  const isSupported =
    left.element === right.element && left.element !== bool && (isFloat(left.element) || left.element.bits <= 32);
  return (
    !(isSupported && sum.element === accumulatorFor(left.element)) &&
    `it cannot add ${left.element.name} times ${right.element.name} to ${sum.element.name}`
  );
}

export const operandReads = (operands: readonly Value[], proxy?: "async") =>
  operands.filter((operand) => !isTile(operand)).map((window) => reads(window, proxy));

/**
 * accumulator + a · b. Each operand is a tile, or a window of a shared buffer, read with a fill of zero. Factors of f32
 * keep all their bits, unless `precision` says otherwise. The order of the sum is not specified.
 */
export const Dot = defineOp("block.dot", {
  operands: { a: "one", b: "one", accumulator: "one", ...factorExtras },
  attributes: {
    /** How the warps divide the result, where the author says. */
    split: optional(oneOf("rows", "columns")),
    /** With tf32, each f32 factor is first cut to the bits of `tf32Mask`, and so rounded toward zero. */
    precision: optional(oneOf("tf32")),
    /** The target's matrix instruction, once it is chosen. */
    instruction: optional(string),
    /** Each instruction's N, once layouts are assigned. */
    width: optional(integer),
    paired: optional(attribute.boolean),
  },
  results: ({ accumulator }) => [accumulator.type],
  verify: (op) =>
    checkProduct(op, tileType(op.accumulator)) ||
    (op.precision !== undefined && matrixType(op.a).element !== f32 && "only factors of f32 have a precision"),
  // The author counts the products that only start, so none may go, even if its result does.
  effects: (op) => [...operandReads([op.a, op.b]), ...(startsOnly(op) ? ordered() : [])],
});
export type DotOp = OpOf<typeof Dot>;

/** Whether the op multiplies by the value, and has no other use for it. */
export const takesAsFactor = (op: Operation, value: Value): boolean => op.is(Dot) && op.operands.lastIndexOf(value) < 2;

/**
 * A `block.dot` with this annotation may go on reading its operands past later arrivals and copies with barriers: until
 * its result is used, or until `block.await_products`.
 */
export const asynchronous = defineAnnotation("asynchronous", attribute.boolean);

export const startsOnly = (dot: Operation): boolean => asynchronous.of(dot) === true;

/** The same elements in another layout. */
export const ConvertLayout = defineOp("block.convert_layout", {
  operands: { source: "one" },
  attributes: {
    /** Whether the author gave its layout, so that no pass may move it or drop it. */
    stated: optional(attribute.boolean),
  },
  results: "stated",
  verify: ({ source, result }) =>
    !(sameElement(source, result) && `${tileType(source).shape}` === `${tileType(result).shape}`) &&
    "it changes only the layout",
  fact: sourceFact,
});

/** Whether an op is a conversion to a layout that the author gave. */
export const isStated = (op: Operation): boolean => op.is(ConvertLayout) && op.stated === true;

export type Conversion = OpOf<typeof ConvertLayout>;

export const isInferred = (op: Operation | undefined): op is Conversion =>
  op?.is(ConvertLayout) === true && !isStated(op);
