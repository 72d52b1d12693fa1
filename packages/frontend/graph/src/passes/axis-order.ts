/**
 * A convolution wants its channels last, and a reduction the axes that it combines, and the ops around them see their results
 * through transposing views. Doing those ops in the same order lets the views cancel, and all of it fuse.
 */
import { arith, Builder, bool, elementOf, type Operation, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { rowLength } from "../analysis/reads.ts";
import { Concat, Convolution, type GraphOp, Matmul, Reduce, View } from "../dialect/ops.ts";
import { Position, ravel } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { beforeViews, mapOf, mergedMap, permuted, reshaped, throughMap, viewOf } from "../dialect/views.ts";
import { provesAtMost } from "../sizes/bounds.ts";
import { isLong, stridesOf } from "../sizes/shape.ts";
import { magnitudeOf } from "../sizes/size.ts";
import { applied } from "./simplify.ts";
import { turnedProduct } from "./turned-products.ts";

type Order = readonly number[];

/** Of a pooling: 7×7. */
const longestWindow = 49;

const isPlain = (order: Order): boolean => order.every((axis, at) => axis === at);
const inverseOf = (order: Order): Order => order.map((_, axis) => order.indexOf(axis));

/** The order in which a view's first axes lie in memory, unless it repeats along one. An axis of extent 1 keeps its place. */
function storedOrder(value: Value, axisCount: number): Order | undefined {
  const { shape } = arrayType(value);
  const axes = [...shape.slice(0, axisCount).keys()];
  const coordinates = axes.map((axis) => Position.variable(`${axis}`, shape[axis]));
  let position = ravel(coordinates, stridesOf(shape));
  for (let view = value.definedBy(View); view; view = view.source.definedBy(View))
    position = throughMap(mapOf(view), position);
  const steps = axes.map((axis) => {
    const own = position.terms.filter(([atom]) => Position.of(atom).atoms.some(({ key }) => key === `${axis}`));
    return Math.max(0, ...own.map(([, coefficient]) => magnitudeOf(coefficient)));
  });
  const long = axes.filter((axis) => isLong(shape[axis])).sort((a, b) => steps[b] - steps[a]);
  if (long.some((axis) => steps[axis] === 0)) return undefined;
  return axes.map((axis) => (isLong(shape[axis]) ? (long.shift() as number) : axis));
}

class Ordering {
  /** The values whose own order is worth keeping: all that follow from a convolution, or have been given an order. */
  readonly #ordered = new Set<Value>();
  /** Those that have one element for each row of a reduction. */
  readonly #totals = new Set<Value>();

  /** Puts a view in the place of an op's result, and keeps the order of what that is a view of. */
  replace(op: Operation, view: Value): void {
    this.#ordered.add(beforeViews(view));
    op.replaceWith(reshaped(Builder.before(op), view, arrayType(op.result).shape));
  }

  /** Its operands have been visited. */
  visit(op: Operation): void {
    const builder = Builder.before(op);
    const spreading = isMovable(op) ? op.operands.map((operand) => this.#rowsLast(operand)).find(Boolean) : undefined;
    const order = spreading ?? this.#asStored(op);
    const [result] = order && !isPlain(order) ? [moved(builder, op, order)] : op.results;
    const followsOrdered = op.operands.some((operand) => this.#ordered.has(beforeViews(operand)));
    const followsTotal = isMovable(op) && op.operands.some((operand) => this.#totals.has(beforeViews(operand)));
    if (op.is(Convolution) || followsOrdered || result !== op.results[0]) this.#ordered.add(result);
    if (op.is(Reduce) ? result === op.result : followsTotal && !spreading) this.#totals.add(result);
    if (order && result !== op.results[0]) op.replaceWith(permuted(builder, result, inverseOf(order)));
    else if (op.is(View) && mergedMap(op.source, mapOf(op))) op.replaceWith(viewOf(builder, op.source, mapOf(op)));
  }

  /** The order in which the axes along which a total is repeated come last. */
  #rowsLast(operand: Value): Order | undefined {
    const view = operand.definedBy(View);
    // A test of each row, as whether a mask hides all of it, is no norm, and would part an op from its product.
    if (!view || !this.#totals.has(view.source) || elementOf(operand.type) === bool) return undefined;
    const { shape, strides } = mapOf(view);
    const repeats = (axis: number): number => Number(strides[axis] === 0 && isLong(shape[axis]));
    return shape.some((_, axis) => repeats(axis))
      ? [...shape.keys()].sort((a, b) => repeats(a) - repeats(b))
      : undefined;
  }

  #asStored(op: Operation): Order | undefined {
    const isPooling = op.is(Reduce) && provesAtMost(rowLength(op), longestWindow);
    const isSeenThroughView = (operand: Value): boolean =>
      operand.definedBy(View) !== undefined && this.#ordered.has(beforeViews(operand));
    return (isMovable(op) || isPooling ? op.operands.filter(isSeenThroughView) : [])
      .map((operand) => storedOrder(operand, arrayType(op.result).shape.length))
      .find((order) => order && !isPlain(order));
  }
}

const isMovable = (op: Operation): boolean => op.is(Concat) || arith.elementwiseOps.includes(op.definition);

function moved(builder: Builder, op: Operation, order: Order): Value {
  if (op.is(Reduce))
    return builder.value(Reduce, { source: permuted(builder, op.source, [...order, order.length]), kind: op.kind });
  const sources = op.operands.map((operand) => permuted(builder, operand, order));
  return op.is(Concat)
    ? builder.value(Concat, { sources, axis: order.indexOf(op.axis) })
    : applied(builder, op, sources);
}

/** op(transpose(x), y) → transpose(op(x, transpose⁻¹(y))) */
export function orderAxes(graph: GraphOp, isHalf = false): void {
  // What is computed once fuses with nothing that runs.
  const [fixed, ordering] = [fixedValues(graph), new Ordering()];
  for (const op of graph.body.operations.filter(({ results }) => results.length > 0 && !fixed.has(results[0]))) {
    // Wider weights reach the tensor cores only as a right factor.
    const mayTurn = op.is(Matmul) && (isHalf || elementOf(op.b.type).bits === 16);
    const turned = mayTurn && turnedProduct(Builder.before(op), op, fixed);
    if (turned) ordering.replace(op, turned);
    else ordering.visit(op);
  }
}
