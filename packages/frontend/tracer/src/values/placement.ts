/**
 * The geometry of a view. However many steps made it, it is an origin and two edges on each axis of its base, and a
 * choice among those axes, which is just what one `block.window` says. With x of shape [B, L, D]:
 *
 *   x.at(b).slice(0, lo, hi).tile([m, 0], [64, 32])
 *
 *   origin [b, lo + 64·m, 0]    start [·, lo, ·]    end [·, hi, ·]    axes 1 and 2, with extents 64 and 32
 */
import { arith, checkAxis, type DType, flow, isCoded, refuse, type Value } from "@core/ir";
import { Iota, memoryType, SharedType, sizesOf, TensorType, TileType } from "@dialect/gpu-layout/block";
import { type Coordinate, exactQuotient, greatest, isKnown, least, minus, plus, times } from "./coordinate.ts";
import { commonShape, formatShape, type Shape, shapeOf } from "./shapes.ts";

/** One axis of the base. An edge that is left out is the base's own. */
export interface Bounds {
  readonly origin: Coordinate;
  readonly start?: Coordinate;
  readonly end?: Coordinate;
}

/** One axis of the view. */
export interface Axis {
  /** The axis of the base along which it runs, or -1 for an axis of extent 1 that the base lacks. */
  readonly along: number;
  readonly extent: Coordinate;
  /**
   * Whether the base's bounds stop where this axis does. They need not until it is viewed further, since an access
   * reaches no further than its own shape, and each edge that is spared is a check that is spared.
   */
  readonly isFenced: boolean;
}

/** How a base of u8 holds a coded type. In a tensor, a byte has as many codes as fit, and in registers it has one. */
export interface Coding {
  readonly dtype: DType;
  /** The codes of a byte are neighbours along the base's last axis. */
  readonly perByte: number;
}

export interface Placement {
  /** A tensor, a shared buffer, a tile or a fragment's variable. */
  readonly base: Value;
  readonly bounds: readonly Bounds[];
  readonly axes: readonly Axis[];
  /**
   * Set where tiles of indices made the view. Those that count leave a window like any other. Those that gather leave
   * tiles as the origins, and axes that give only a shape.
   */
  readonly indices?: "count" | "gather";
  /** With this, the coordinates count codes, and not the base's bytes. */
  readonly coding?: Coding;
}

export const isInMemory = ({ type }: Value): boolean => type instanceof TensorType || type instanceof SharedType;

interface Contents {
  readonly dtype: DType;
  readonly sizes: readonly Coordinate[];
}

export function describeBase({ base, coding }: Pick<Placement, "base" | "coding">): Contents {
  if (coding) {
    const { sizes } = describeBase({ base });
    const inCodes = sizes.map((size, axis) => (axis === sizes.length - 1 ? times(size, coding.perByte) : size));
    return { dtype: coding.dtype, sizes: inCodes };
  }
  if (isInMemory(base)) return { dtype: memoryType(base).element, sizes: sizesOf(base) };
  const content = base.type instanceof flow.VariableType ? base.type.content : base.type;
  if (content instanceof TileType) return { dtype: content.element, sizes: content.shape };
  if (content.kind === "scalar") return { dtype: content, sizes: [] };
  throw new TypeError(`${content.text} cannot be viewed`);
}

export function whole(base: Value, coding?: Coding): Placement {
  const { sizes } = describeBase({ base, coding });
  const axes = sizes.map((extent, along) => ({ along, extent, isFenced: true }));
  return { base, bounds: sizes.map(() => ({ origin: 0 })), axes, coding };
}

/** All of a tensor or a shared buffer that holds `dtype` as densely as it can. */
export const packed = (base: Value, dtype: DType): Placement =>
  whole(base, isCoded(dtype) ? { dtype, perByte: 8 / dtype.bits } : undefined);

/** All of a base that holds `dtype`, with a byte for each code. */
export const unpacked = (base: Value, dtype: DType): Placement =>
  whole(base, isCoded(dtype) ? { dtype, perByte: 1 } : undefined);

/** The axis of a view along which the codes of one byte lie. */
export const packedAxis = ({ axes, bounds }: Placement): number =>
  axes.findIndex(({ along }) => along === bounds.length - 1);

/** The bytes that a view of codes covers, if the trace can see that it has all the codes of each. */
export function bytesOf({ coding, ...placement }: Placement): Placement | undefined {
  if (!coding || coding.perByte === 1) return placement;
  const { bounds, axes } = placement;
  const last = bounds.length - 1;
  const axis = packedAxis(placement);
  if (axis < 0) return undefined;
  const inCodes = [bounds[last].origin, bounds[last].start, bounds[last].end, axes[axis].extent];
  const inBytes = inCodes.map((each) => each && exactQuotient(each, coding.perByte));
  const [origin, start, end, extent] = inBytes;
  if (origin === undefined || extent === undefined || inBytes.some((each, at) => each === undefined && inCodes[at]))
    return undefined;
  return {
    ...placement,
    bounds: bounds.with(last, { origin, start, end }),
    axes: axes.with(axis, { ...axes[axis], extent }),
  };
}

export const formatExtents = ({ axes }: Placement): string =>
  `[${axes.map(({ extent }) => (isKnown(extent) ? extent : (extent.name ?? "?"))).join(", ")}]`;

export function shapeOfPlacement(placement: Placement): Shape {
  const extents = placement.axes.map(({ extent }) => extent);
  if (!extents.every(isKnown)) {
    refuse(
      `this view's shape, ${formatExtents(placement)}, is not known until run time`,
      'take a part of fixed shape with .tile(…) or .at(…), or declare the size as T.static("N")',
    );
  }
  if (extents.some((extent) => extent < 1)) refuse(`this view's shape, ${formatShape(extents)}, is empty`);
  return extents;
}

/** Narrows one axis to `extent` positions from `offset`, which may reach past its edges. */
export function narrow(placement: Placement, axis: number, offset: Coordinate, extent: Coordinate): Placement {
  const old = placement.axes[axis];
  const staysInside =
    isKnown(offset) && isKnown(extent) && isKnown(old.extent) && offset >= 0 && offset + extent <= old.extent;
  if (offset === 0 && extent === old.extent) return placement;
  if (old.along < 0) refuse(`axis ${axis} was added to this view, and has only the position 0`);
  const bounds = old.isFenced || staysInside ? placement.bounds[old.along] : fence(placement.bounds[old.along], old);
  return {
    base: placement.base,
    coding: placement.coding,
    bounds: placement.bounds.with(old.along, { ...bounds, origin: plus(bounds.origin, offset) }),
    axes: placement.axes.with(axis, { along: old.along, extent, isFenced: false }),
  };
}

function fence({ origin, start, end }: Bounds, { extent }: Axis): Bounds {
  const limit = plus(origin, extent);
  return {
    origin,
    start: start === undefined ? origin : greatest(start, origin),
    end: end === undefined ? limit : least(end, limit),
  };
}

export function permute(placement: Placement, order: readonly number[]): Placement {
  if (!Array.isArray(order)) refuse("permute takes a list of axes", "write x.permute([1, 0])");
  const rank = placement.axes.length;
  const axes = order.map((axis) => checkAxis(axis, rank));
  if (axes.length !== rank || new Set(axes).size !== rank) {
    refuse(`${formatShape(order)} does not name each of the ${rank} axes once`);
  }
  return { ...placement, axes: axes.map((axis) => placement.axes[axis]) };
}

const unitAxis: Axis = { along: -1, extent: 1, isFenced: false };

export function expand(placement: Placement, axis: number): Placement {
  return { ...placement, axes: placement.axes.toSpliced(checkAxis(axis, placement.axes.length + 1), 0, unitAxis) };
}

/** Fixes the position on each axis that has an index, and keeps the others. */
export function pick(placement: Placement, indices: readonly (Coordinate | undefined)[]): Placement {
  const shapes = indices.map((index) => (index === undefined || isKnown(index) ? [] : shapeOf(index)));
  const shape = commonShape(shapes);
  if (shape.length > 0) {
    const given = indices.filter((index) => index !== undefined);
    if (given.length === placement.axes.length) return pickByTiles(placement, given, shape);
    refuse("where one index is a tile, every axis needs an index", "T.iota(shape, axis) counts along an axis");
  }
  const picked = moveTo(placement, indices);
  return { ...picked, axes: picked.axes.filter((_, axis) => indices[axis] === undefined) };
}

const moveTo = (placement: Placement, indices: readonly (Coordinate | undefined)[]): Placement =>
  indices.reduce((moved, index, axis) => (index === undefined ? moved : narrow(moved, axis, index, 1)), placement);

/** Indices that count, each along its own axis of `shape`, still make a window. Any others make a gather. */
function pickByTiles(placement: Placement, indices: readonly Coordinate[], shape: Shape): Placement {
  const counts = indices.map((index) => asCount(index, shape));
  const countsAlong = (axis: number): number[] => [...counts.keys()].filter((at) => counts[at]?.axis === axis);
  if (
    !counts.every((count) => count !== undefined) ||
    shape.some((n, axis) => n > 1 && countsAlong(axis).length !== 1)
  ) {
    return { ...moveTo(placement, indices), axes: shape.map((extent) => ({ ...unitAxis, extent })), indices: "gather" };
  }
  const moved = counts.reduce((part, { axis, first }, at) => narrow(part, at, first(), shape[axis] ?? 1), placement);
  return { ...moved, axes: shape.map((_, axis) => moved.axes[countsAlong(axis)[0]] ?? unitAxis), indices: "count" };
}

/** The coordinates `first`, `first + 1`, … along `axis`, or for the axis -1, `first` everywhere. */
interface Count {
  readonly axis: number;
  first(): Coordinate;
}

function asCount(index: Coordinate, shape: Shape): Count | undefined {
  if (isKnown(index) || shapeOf(index).length === 0) return { axis: -1, first: () => index };
  const own = shapeOf(index);
  const op = index.producer;
  if (op?.is(arith.Splat)) return asCount(op.scalar, shape);
  if (op?.is(Iota)) return { axis: own[op.axis] > 1 ? op.axis + shape.length - own.length : -1, first: () => 0 };
  const isSum = op?.definition === arith.Add;
  if (!op || !(isSum || op.definition === arith.Sub)) return undefined;
  const [left, right] = op.operands.map((operand) => asCount(operand, shape));
  if (!left || !right || (right.axis >= 0 && (!isSum || left.axis >= 0))) return undefined;
  return { axis: Math.max(left.axis, right.axis), first: () => (isSum ? plus : minus)(left.first(), right.first()) };
}
