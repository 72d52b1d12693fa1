import { bool, checkAxis, constantOf, i32, i64, refuse } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import type { GraphValue } from "../../builder/value.ts";
import { agree, exampleOf, isAtMost, lesser, pinned } from "../../sizes/decisions.ts";
import { stridesOf } from "../../sizes/shape.ts";
import { isNumber, minus, plus, productOf, times } from "../../sizes/size.ts";
import {
  along,
  expectRank,
  expectShape,
  flag,
  integer,
  joined,
  type NodeContext,
  type OperatorTable,
  oneOf,
  oneSize,
  operator,
  upTo,
} from "./operator.ts";
import { reduction, scattered } from "./scattering.ts";

/** Those positions of an axis. It is a view where they step evenly, each perhaps repeated. */
export function take(graph: GraphBuilder, x: GraphValue, axis: number, list: readonly number[]): GraphValue {
  if (list.length === 0) return x.slice(axis, 0, 0);
  const [first, last] = [list[0], list[list.length - 1]];
  const changes = list.findIndex((position) => position !== first);
  const [repeats, step] = changes < 0 ? [list.length, 1] : [changes, list[changes] - first];
  if (
    list.length % repeats !== 0 ||
    list.some((position, at) => position !== first + Math.floor(at / repeats) * step)
  ) {
    return x.gatherOrZero(axis, graph.from(i32, [list.length], list));
  }
  const run = x.slice(axis, Math.min(first, last), Math.max(first, last) + 1, Math.abs(step));
  const spread = (step < 0 ? run.flip(axis) : run).expand(axis + 1);
  return spread.broadcast(spread.sizes.with(axis + 1, repeats)).reshape(x.sizes.with(axis, list.length));
}

/** With the axis first, a negative index makes a position that counts from the end too. */
function elementPositions(graph: GraphBuilder, x: GraphValue, indices: GraphValue, axis: number): GraphValue {
  expectRank(indices, x.rank, x.rank);
  const [extent, ...others] = x.moveAxis(axis, 0).sizes;
  const leading = indices.indexing(extent).moveAxis(axis, 0);
  if (!others.every((size, other) => isAtMost(leading.sizes[other + 1], size)))
    refuse(`the indices ${indices} do not fit ${x}: only along axis ${axis} may they be longer`);
  const whole = graph.arange(productOf(others)).reshape(others);
  const offsets = others.reduce((part, _, other) => part.slice(other, 0, leading.sizes[other + 1]), whole);
  return leading.to(i64).mul(whole.count).add(offsets);
}

/** `x` with the axes that the last axis of `indices` addresses, and the batch axes before them, as one; and the rows in it. */
function addressed(
  graph: GraphBuilder,
  x: GraphValue,
  indices: GraphValue,
  batchAxes: number,
): [table: GraphValue, rows: GraphValue] {
  expectRank(indices, batchAxes + 1);
  const depth = batchAxes + pinned(indices.sizes[indices.rank - 1]);
  if (depth > x.rank || x.sizes.slice(0, batchAxes).some((extent, axis) => !agree(extent, indices.sizes[axis]))) {
    refuse(`the indices ${indices} do not fit ${x}`);
  }
  const [outer, shape] = [x.sizes.slice(0, depth), indices.sizes.slice(0, -1)];
  const [strides, height] = [stridesOf(outer), productOf(outer)];
  const terms = outer.map((extent, axis) => {
    if (axis < batchAxes) return along(graph.arange(extent), axis, shape.length).mul(strides[axis]);
    const index = indices
      .slice(-1, axis - batchAxes, axis - batchAxes + 1)
      .squeeze(-1)
      .to(i64)
      .indexing(extent);
    return index.lt(0).select(index.add(extent), index).mul(strides[axis]);
  });
  const rows = terms.reduce((sum, term) => sum.add(term), graph.full(i64, shape, 0));
  return [x.reshape([height, ...x.sizes.slice(depth)]), rows];
}

const scatterElements = operator(
  3,
  { axis: integer(0), reduction },
  ([x, indices, updates], { axis, reduction }, { graph }) => {
    const leading = x.moveAxis(axis, 0);
    const positions = elementPositions(graph, x, indices, axis);
    return scattered(graph, leading.reshape([x.count]), positions, updates.moveAxis(axis, 0), reduction)
      .reshape(leading.sizes)
      .moveAxis(0, axis);
  },
);

/** The positions at which a list is true. Their count is a size that the model computes. */
export function truePlaces(node: NodeContext, list: GraphValue): GraphValue {
  const places = node.graph.arange(list.count);
  if (constantOf(list.toValue()) === 1) return places;
  const ones = list.to(i32);
  const count = oneSize(node, ones.sum());
  const slots = list.select(ones.cumsum(0).sub(1), count);
  return node.graph.full(i64, [count], 0).scatterOrSkip(slots, places);
}

export const indexing: OperatorTable = {
  Gather: operator(2, { axis: integer(0) }, ([x, indices], options, node) => {
    const axis = checkAxis(options.axis, x.rank);
    const extent = x.sizes[axis];
    const list = node.known(indices);
    if (!list) return x.gather(axis, indices);
    const reachOf = (index: number): number => (index < 0 ? -index : index + 1);
    const reach = list.reduce((most, index) => Math.max(most, reachOf(index)), 0);
    if (!isAtMost(reach, extent)) {
      const offender = list.find((index) => reachOf(index) > exampleOf(extent));
      refuse(`index ${offender} is out of range for an axis of ${exampleOf(extent)}`);
    }
    const isFromEnd = list.some((index) => index < 0);
    if (!isNumber(extent) && isFromEnd && list.some((index) => index >= 0)) return x.gather(axis, indices);
    // Counted from the end of a free axis, they are fixed places in its last part.
    const length = isNumber(extent) ? extent : reach;
    const part = isFromEnd ? x.slice(axis, minus(extent, length)) : x;
    const places = list.map((index) => (index < 0 ? index + length : index));
    return take(node.graph, part, axis, places).reshape(x.sizes.toSpliced(axis, 1, ...indices.sizes));
  }),
  GatherElements: operator(2, { axis: integer(0) }, ([x, indices], { axis }, { graph }) =>
    x
      .moveAxis(axis, 0)
      .reshape([x.count])
      .gatherOrZero(0, elementPositions(graph, x, indices, axis))
      .moveAxis(0, axis),
  ),
  GatherND: operator(2, { batch_dims: integer(0) }, ([x, indices], { batch_dims }, { graph }) => {
    const [table, rows] = addressed(graph, x, indices, batch_dims);
    return table.gatherOrZero(0, rows);
  }),
  Scatter: scatterElements,
  ScatterElements: scatterElements,
  ScatterND: operator(3, { reduction }, ([x, indices, updates], { reduction }, { graph }) => {
    const [table, rows] = addressed(graph, x, indices, 0);
    return scattered(graph, table, rows, updates, reduction).reshape(x.sizes);
  }),
  TensorScatter: operator(
    2,
    { axis: integer(-2), mode: oneOf("linear", "circular") },
    ([cache, update, starts], { axis, mode }, { graph }) => {
      const at = checkAxis(axis, cache.rank);
      if (at === 0) refuse("its axis cannot be the batch's");
      const [batch, capacity, between] = [cache.sizes[0], cache.sizes[at], productOf(cache.sizes.slice(1, at))];
      const places = graph.arange(update.sizes[at]).add(starts?.to(i64).reshape([batch, 1, 1]) ?? 0);
      const slots = (mode === "circular" ? places.mod(capacity) : places).indexing(capacity, 0);
      const rows = slots.add(graph.arange(times(batch, between)).mul(capacity).reshape([batch, between, 1]));
      const others = cache.sizes.slice(at + 1);
      return cache
        .reshape([productOf([batch, between, capacity]), ...others])
        .scatterOrSkip(rows, update.reshape([...rows.sizes, ...others]))
        .reshape(cache.sizes);
    },
  ),
  OneHot: operator(3, { axis: integer(-1) }, ([given, count, values], { axis }, node) => {
    const stated = oneSize(node, count);
    const depth = isNumber(stated) ? Math.trunc(stated) : stated;
    const indices = given.to(i64).expand(axis);
    const classes = along(node.graph.arange(depth), axis, indices.rank);
    // Only from opset 11 does a negative index count from the end.
    const isHot = (node.opset < 11 ? indices : indices.lt(0).select(indices.add(depth), indices)).eq(classes.to(i64));
    const [off, on] = [0, 1].map((at) => values.reshape([2]).slice(0, at, at + 1));
    return isHot.select(on, off);
  }),
  Trilu: operator(1, { upper: flag(true) }, ([x, k], { upper }, { graph }) => {
    expectRank(x, 2);
    const [rows, columns] = x.sizes.slice(-2).map((extent) => graph.arange(extent));
    const diagonal = rows.expand(1).add(k?.to(i64).reshape([]) ?? 0);
    return (upper ? columns.ge(diagonal) : columns.le(diagonal)).select(x, 0);
  }),
  ReverseSequence: operator(2, { batch_axis: integer(1), time_axis: integer(0) }, ([x, given], options, { graph }) => {
    expectRank(x, 2);
    if (options.batch_axis + options.time_axis !== 1 || options.batch_axis * options.time_axis !== 0)
      refuse("one of its axes is 0, and the other 1");
    const sequences = x.moveAxis(options.batch_axis, 0);
    const [batch, length, ...others] = sequences.sizes;
    const [steps, lengths] = [
      upTo(graph, length),
      expectShape(given, [batch], "lengths").indexing(plus(length, 1), 0).expand(1),
    ];
    const rows = steps
      .lt(lengths)
      .select(lengths.sub(1).sub(steps), steps)
      .add(graph.arange(batch).mul(length).expand(1));
    return sequences
      .reshape([times(batch, length), ...others])
      .gatherOrZero(0, rows)
      .moveAxis(0, options.batch_axis);
  }),
  NonZero: operator(1, {}, ([x], _, node) => {
    const places = truePlaces(node, x.to(bool).reshape([x.count]));
    const coordinates = stridesOf(x.sizes).map((stride, axis) => places.div(stride).rem(x.sizes[axis]));
    return x.rank === 0 ? node.graph.full(i64, [0, places.count], 0) : joined(coordinates, 0, true);
  }),
  Compress: operator(2, { axis: integer() }, ([given, condition], options, node) => {
    const x = options.axis === undefined ? given.reshape([given.count]) : given;
    const axis = checkAxis(options.axis ?? 0, x.rank);
    const list = condition.reshape([condition.count]).slice(0, 0, lesser(condition.count, x.sizes[axis]));
    return x.gatherOrZero(axis, truePlaces(node, list.to(bool)));
  }),
};
