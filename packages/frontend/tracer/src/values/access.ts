/** Loads and stores through a placement that has no coding. What registers cannot do in place goes through a fresh shared buffer. */
import { arithmetic, type DType, flow, index, refuse, type Scalar, type Value } from "@core/ir";
import * as block from "@dialect/gpu-layout/block";
import { type Coordinate, greatest, indexValue, isKnown, least } from "./coordinate.ts";
import { conform } from "./elementwise.ts";
import { describeBase, isInMemory, type Placement, shapeOfPlacement, whole } from "./placement.ts";
import { type Literal, scalarOf, type Term } from "./promotion.ts";
import { rearrange, type Shape, sameShape, typeFor } from "./shapes.ts";
import { currentTrace, here } from "./trace.ts";

export const hasWindow = ({ base, indices, coding }: Placement): boolean =>
  isInMemory(base) && indices !== "gather" && !coding;

export function buildWindow(placement: Placement): Value {
  const { base, bounds, axes } = placement;
  const { dtype, sizes } = describeBase(placement);
  const type = new block.WindowType(dtype, shapeOfPlacement(placement));
  const fields = {
    base,
    origin: bounds.map(({ origin }) => indexValue(origin)),
    start: bounds.map(({ start }) => indexValue(start ?? 0)),
    end: bounds.map(({ end }, axis) => indexValue(end ?? sizes[axis])),
    axes: axes.map(({ along }) => along),
  };
  return here().value(block.Window, fields, type);
}

export function allocateShared(dtype: DType, shape: Shape, source?: string): Value {
  if (shape.length === 0)
    refuse("a shared buffer has at least one axis", "a scalar can be kept in registers, by T.fragment or B.variable");
  const buffer = here().value(block.Allocate, {}, new block.SharedType(dtype, shape));
  return buffer.named(source ? `${source}_shared` : "buffer");
}

export function fillFor(placement: Placement, fill: Literal | undefined): Scalar | undefined {
  if (typeof fill === "object") refuse("a fill is a JavaScript number", "for a traced one, load and then select");
  return fill === undefined ? undefined : scalarOf(fill, describeBase(placement).dtype);
}

export function load(placement: Placement, fill?: Literal): Value {
  const { base } = placement;
  const { dtype, sizes } = describeBase(placement);
  const shape = shapeOfPlacement(placement);
  if (hasWindow(placement)) {
    const fields = { window: buildWindow(placement), fill: fillFor(placement, fill) };
    return here()
      .value(block.Load, fields, typeFor(dtype, shape))
      .named(base.name && `${base.name}_value`);
  }
  if (isInMemory(base)) return gather(placement, fillFor(placement, fill));
  const box = staticBox(placement);
  if (!box) return load(spill(placement), fill);
  const source = contentsOf(base);
  const part = isAll(box, sizes) ? source : here().value(block.Slice, { source, ...box }, typeFor(dtype, box.extents));
  return rearrange(
    part,
    placement.axes.map(({ along }) => along),
  );
}

/** Whether several elements of one value, or several iterations of a parallel loop, might land in one place. */
function mayCollide(placement: Placement): boolean {
  const { base, indices } = placement;
  const { region, parallelExtents = [] } = currentTrace().parallelScope ?? {};
  if (!region || base.isDefinedInside(region.owner)) return indices === "gather";
  return indices !== "count" || !sameShape(shapeOfPlacement(placement), parallelExtents);
}

export function checkNotInput(tensor: Value): void {
  const { name, role } = block.describeTensor(tensor).parameter;
  if (role === "input") refuse(`${name} is an input, and cannot be written`, "declare it with T.inout or T.output");
}

export function checkWritable(placement: Placement): void {
  const { base } = placement;
  if (mayCollide(placement)) {
    refuse(
      "this write may reach one element more than once",
      "index it by all of T.parallel's variables, each used once, with at most a scalar added; or use T.scatter",
    );
  }
  if (base.type instanceof block.TensorType) {
    checkNotInput(base);
  } else if (!isInMemory(base) && !(base.type instanceof flow.VariableType)) {
    refuse("a computed value cannot be changed", "T.fragment(x) makes a copy that can");
  }
}

/** Converts and broadcasts `term` to fit. */
export function store(placement: Placement, term: Term): void {
  const { base, axes } = placement;
  const { dtype, sizes } = describeBase(placement);
  const value = conform(term, dtype, shapeOfPlacement(placement));
  const box = isInMemory(base) ? undefined : staticBox(placement);
  if (isInMemory(base)) {
    here().create(block.Store, { value, window: buildWindow(placement) });
  } else if (box && isAll(box, sizes)) {
    const order = sizes.map((_, axis) => axes.findIndex(({ along }) => along === axis));
    here().create(flow.Write, { variable: base, value: rearrange(value, order) });
  } else {
    const spilled = spill(placement);
    store(spilled, value);
    store(whole(base), load(whole(spilled.base)));
  }
}

function contentsOf(base: Value): Value {
  currentTrace().checkInScope(base);
  return base.type instanceof flow.VariableType ? here().value(flow.Read, { variable: base }) : base;
}

/** The same view, of a copy of its base in shared memory. */
function spill(placement: Placement): Placement {
  const contents = contentsOf(placement.base);
  const { element, shape } = block.tileType(contents);
  const base = allocateShared(element, shape, placement.base.name);
  store(whole(base), contents);
  return { ...placement, base };
}

interface Box {
  readonly origin: readonly number[];
  readonly extents: Shape;
}

const isAll = (box: Box, sizes: readonly Coordinate[]): boolean =>
  sizes.every(isKnown) && sameShape(box.extents, sizes);

/** Where the view lies in its base, if that is known while tracing and all of it is inside. */
function staticBox(placement: Placement): Box | undefined {
  const { bounds, axes, indices } = placement;
  const { sizes } = describeBase(placement);
  const origin = bounds.map((axis) => axis.origin);
  const extents = bounds.map((_, axis) => axes.find(({ along }) => along === axis)?.extent ?? 1);
  if (indices === "gather" || !origin.every(isKnown) || !extents.every(isKnown)) return undefined;
  const isInside = bounds.every(
    ({ start = 0, end = Number.POSITIVE_INFINITY }, axis) =>
      [0, start].every((edge) => isKnown(edge) && edge <= origin[axis]) &&
      [sizes[axis], end].every((edge) => isKnown(edge) && origin[axis] + extents[axis] <= edge),
  );
  return isInside ? { origin, extents } : undefined;
}

/** For each element of a view, which has `shape`: its coordinates in the base, and whether it is inside. */
export function coordinatesOf(placement: Placement, shape: Shape): { indices: Value[]; mask: Value } {
  const { bounds, axes } = placement;
  const { sizes } = describeBase(placement);
  const spread = (coordinate: Coordinate): Value => conform(coordinate, index, shape);
  const { add, all, less, lessEqual } = arithmetic(here());
  const indices = bounds.map(({ origin }, along) => {
    const axis = axes.findIndex((candidate) => candidate.along === along);
    return axis < 0 ? spread(origin) : add(spread(origin), here().value(block.Iota, { axis }, typeFor(index, shape)));
  });
  const checks = bounds.flatMap(({ start, end }, axis) => [
    lessEqual(spread(greatest(start ?? 0, 0)), indices[axis]),
    less(indices[axis], spread(end === undefined ? sizes[axis] : least(end, sizes[axis]))),
  ]);
  return { indices, mask: all(checks) };
}

function gather(placement: Placement, fill: Scalar | undefined): Value {
  return here().value(block.Gather, {
    base: placement.base,
    ...coordinatesOf(placement, shapeOfPlacement(placement)),
    fill,
  });
}
