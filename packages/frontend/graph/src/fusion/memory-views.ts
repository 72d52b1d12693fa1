/** The views that a kernel takes in its stride: those between a buffer and a product, and between a result and its buffer. */
import { isFloat, type Operation, type Value } from "@core/ir";
import { codesInByte } from "../analysis/reads.ts";
import { Attend, Convolution, Matmul, type MatmulOp, Panels, Parts, View } from "../dialect/ops.ts";
import { Position, ravel, type Term } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { isReshape, mapOf, orderInMemory, throughMap, wholeOf } from "../dialect/views.ts";
import { isAtMost, isBelow } from "../sizes/decisions.ts";
import { type IndexMap, reachOf, type Shape, stridesOf } from "../sizes/shape.ts";
import { isNumber, minus, plus, productOf, type Size, sumOf, times } from "../sizes/size.ts";

/** How many of an array's last axes a product steps through itself. The others are its batch. */
const ownAxes = (product: Operation): number => (product.is(Convolution) ? 4 : 2);

/** Each batch's part of a buffer has the same strides, and starts at the sum of `starts`, which depend on the variable `batch`. */
export interface Batched extends IndexMap {
  readonly starts: readonly Term[];
}

/** Each term that moves a batch's start becomes an axis, so that one tensor holds every batch, broadcast or not. */
export const asOneTensor = ({ shape, strides, offset, starts }: Batched): IndexMap => ({
  shape: [...starts.map(([{ least, greatest }]) => plus(minus(greatest, least), 1)), ...shape],
  strides: [...starts.map(([, coefficient]) => coefficient), ...strides],
  offset: sumOf([offset, ...starts.map(([{ least }, coefficient]) => times(least, coefficient))]),
});

/** Whether that tensor stays within its buffer. It may not where the range of a quotient is only bounded. */
function liesWithin(place: Batched, size: Size): boolean {
  const [first, last] = reachOf(asOneTensor(place));
  return isAtMost(0, first) && isBelow(last, size);
}

/** Where a product finds an array of that shape, if `locate` leaves its own axes evenly spaced. */
function batched(product: Operation, whole: Shape, locate: (position: Position) => Position): Batched | undefined {
  const shape = whole.slice(-ownAxes(product));
  const axes = shape.map((extent, axis) => Position.variable(`${axis}`, extent));
  const batch = Position.variable("batch", productOf(whole.slice(0, -shape.length)));
  const position = locate(batch.times(productOf(shape)).plus(ravel(axes, stridesOf(shape))));
  const isAxis = ([{ kind, key }]: Term): boolean => kind === "variable" && key !== "batch";
  const starts = position.terms.filter((term) => !isAxis(term));
  if (starts.some(([atom]) => Position.of(atom).atoms.some((inner) => isAxis([inner, 1])))) return undefined;
  return {
    shape,
    strides: shape.map((_, axis) => position.strideOf(`${axis}`)),
    offset: position.constant,
    starts,
  };
}

export interface Factor extends Batched {
  readonly buffer: Value;
  readonly views: readonly Operation[];
}

/** A factor as a view of the earliest array from which the product can read it at speed. */
function factorIn(product: Operation, factor: Value, shape: Shape): Factor {
  const stored = factor.definedBy(Panels) ?? factor.definedBy(Parts);
  if (stored) return { ...wholeOf(arrayType(stored.source).shape), starts: [], buffer: stored.source, views: [stored] };
  let best: Factor = { ...(batched(product, shape, (position) => position) as Batched), buffer: factor, views: [] };
  const maps: IndexMap[] = [];
  const views: Operation[] = [];
  for (let view = factor.definedBy(View); view; view = view.source.definedBy(View)) {
    maps.push(mapOf(view));
    views.push(view);
    const found = batched(product, shape, (position) => maps.reduce((at, map) => throughMap(map, at), position));
    const isUnit = (axis: number): boolean => found?.strides.at(axis) === 1 || shape.at(axis) === 1;
    if (
      found &&
      (isUnit(-1) || (!product.is(Convolution) && isUnit(-2))) &&
      liesWithin(found, arrayType(view.source).size)
    )
      best = { ...found, buffer: view.source, views: [...views] };
  }
  return best;
}

/** What a product reads from memory by itself. `source`, which has as many elements, stands in for a left factor that the product computes. */
export const factorsIn = (product: Operation, source?: Value): Factor[] =>
  (product.is(Attend) ? product.operands.slice(1) : product.operands).map((factor, at) =>
    factorIn(product, at === 0 && source ? source : factor, arrayType(factor).shape),
  );

/** Whether the right factor is floats, of a fixed shape, and not in panels. */
export function suitsGemv(product: MatmulOp): boolean {
  const { element, size } = arrayType(product.b);
  return isFloat(element) && isNumber(size) && !product.b.definedBy(Panels);
}

/** Whether the right factor's columns lie in memory as rows, as those of a linear layer's own weights do. */
export const hasTransposedRight = (product: MatmulOp): boolean => factorsIn(product)[1].strides[0] === 1;

/** One row by such a matrix. It waits for memory, and a tensor core would not help. */
export function isGemv(op: Operation | undefined): boolean {
  if (!op?.is(Matmul)) return false;
  const { shape, size } = arrayType(op.a);
  return size === shape.at(-1) && suitsGemv(op);
}

/** A GEMV decodes narrow weights for itself. */
export const decodesWeights = (op: Operation): boolean => isGemv(op) && codesInByte(op.operands[1]) !== undefined;

/** A result that only reorders `source` can be computed in the order of that, and stored at the positions that `map` gives. */
export interface Destination {
  readonly source: Value;
  readonly map: IndexMap;
  readonly views: readonly Operation[];
}

/** The map that undoes a view, if that takes each element once. */
function inverseOf(map: IndexMap, source: Value): IndexMap | undefined {
  const [order, strides] = [orderInMemory(map, source), stridesOf(map.shape)];
  return (
    order && { shape: order.map((axis) => map.shape[axis]), strides: order.map((axis) => strides[axis]), offset: 0 }
  );
}

export function destinationOf(result: Value): Destination {
  const view = result.definedBy(View);
  const map = view && inverseOf(mapOf(view), view.source);
  if (!view || !map) return { source: result, map: wholeOf([arrayType(result).size]), views: [] };
  if (!isReshape(view)) return { source: view.source, map, views: [view] };
  const further = destinationOf(view.source);
  return { ...further, views: [view, ...further.views] };
}

export function outputOf(product: Operation, { map }: Destination): Batched | undefined {
  const { shape, size } = arrayType(product.result);
  const found = batched(product, shape, (position) => throughMap(map, position));
  return found && liesWithin(found, size) ? found : undefined;
}
