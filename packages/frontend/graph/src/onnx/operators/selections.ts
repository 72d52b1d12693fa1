/** The operators that keep some of their input, and so have a size that the model computes. */
import { checkAxis, f32, i32, i64, refuse } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import { recur } from "../../builder/recurrence.ts";
import type { GraphValue } from "../../builder/value.ts";
import { isAtMost, lesser } from "../../sizes/decisions.ts";
import { minus, productOf, times } from "../../sizes/size.ts";
import { truePlaces } from "./indexing.ts";
import {
  decideOne,
  expectRank,
  expectShape,
  flag,
  integer,
  joined,
  type OperatorTable,
  operator,
  upTo,
} from "./operator.ts";
import { bestOf, isLess } from "./ranking.ts";

/** The low and the high edge on each of two axes, as [batch, 4, boxes]. */
function edgesOf(boxes: GraphValue, areCentred: boolean): GraphValue {
  const [first, second] = [0, 2].map((start) => boxes.slice(2, start, start + 2).transposed);
  return areCentred
    ? first.sub(second.div(2)).concat(1, first.add(second.div(2)))
    : first.minimum(second).concat(1, first.maximum(second));
}

/** Places are counted in f32. */
const mostBoxes = 2 ** 24;

/**
 * Each class of each image is a recurrence over its scores, which are NaN for a box that is out. A step takes the best box, and puts out
 * those that overlap it. It emits that box's number, counted from 1.
 */
const nonMaxSuppression = operator(
  2,
  { center_point_box: flag(false) },
  ([boxes, scores, most, overlap, least], options, node) => {
    expectRank(scores, 3, 3);
    const [{ graph }, [batch, classes, count]] = [node, scores.sizes];
    if (!isAtMost(count, mostBoxes)) refuse(`it takes at most ${mostBoxes} boxes, not ${boxes}`);
    const stated = most ? Math.max(decideOne(node, most), 0) : 0;
    const steps = stated >= mostBoxes ? count : lesser(stated, count);
    const arrays = {
      edges: edgesOf(expectShape(boxes, [batch, count, 4], "boxes").to(f32), options.center_point_box),
      threshold: overlap?.reshape([]).to(f32),
    };
    const candidates = (least ? scores.gt(least.reshape([])).select(scores, Number.NaN) : scores).to(f32);
    const { emitted } = recur(
      candidates.reshape([times(batch, classes), count]),
      steps,
      arrays,
      ({ row, state, graph: inner }, own) => {
        const numbers = upTo(inner, count).to(f32);
        const peak = state.eq(state).select(state, -Infinity).max();
        const chosen = state.eq(peak).select(numbers, count).min().reshape([]);
        const all = own.edges.gatherOrZero(0, row.div(classes));
        const best = all.gatherOrZero(1, chosen.to(i64)).expand(1);
        const edge = (edges: GraphValue, at: number): GraphValue => edges.slice(0, at, at + 1).squeeze(0);
        const areaOf = (edges: GraphValue): GraphValue =>
          edge(edges, 2)
            .sub(edge(edges, 0))
            .mul(edge(edges, 3).sub(edge(edges, 1)));
        const [height, width] = [0, 1].map((axis) =>
          edge(all, axis + 2)
            .minimum(edge(best, axis + 2))
            .sub(edge(all, axis).maximum(edge(best, axis)))
            .maximum(0),
        );
        const common = height.mul(width);
        const overlaps = common.div(areaOf(all).add(areaOf(best)).sub(common)).gt(own.threshold ?? 0);
        const isFound = chosen.lt(count);
        return {
          state: overlaps.or(numbers.eq(chosen)).select(Number.NaN, state),
          emitted: isFound.select(chosen.add(1), 0),
          goesOn: isFound,
        };
      },
    );
    if (emitted.count === 0) return graph.full(i64, [0, 3], 0);
    const taken = emitted.reshape([-1]).to(i64);
    const places = truePlaces(node, taken.gt(0));
    const row = places.div(steps);
    return joined([row.div(classes), row.rem(classes), taken.gatherOrZero(0, places).sub(1)], 1, true);
  },
);

/** For each row of a matrix, how many rows come before it in the order of a dictionary. */
function ranksOf(graph: GraphBuilder, rows: GraphValue): GraphValue {
  const [own, other] = [rows.expand(1), rows.expand(0)];
  const columns = upTo(graph, rows.sizes[1]).to(i32);
  const firstWhere = (holds: GraphValue): GraphValue => holds.select(columns, rows.sizes[1]).min(2);
  return firstWhere(isLess(other, own))
    .lt(firstWhere(isLess(own, other)))
    .to(i32)
    .sum([1, 2])
    .reshape([-1]);
}

const unique = operator(1, { axis: integer(), sorted: flag(true) }, ([given], options, node) => {
  const [{ graph }, x] = [node, options.axis === undefined ? given.reshape([given.count]) : given];
  const axis = checkAxis(options.axis ?? 0, x.rank);
  const [count, ...others] = x.moveAxis(axis, 0).sizes;
  const [rows, numbers] = [x.moveAxis(axis, 0).reshape([count, productOf(others)]), upTo(graph, count)];
  if (count === 0) return [x, numbers, numbers, numbers];
  const numeric = rows.dtype.class === "bool" ? rows.to(i32) : rows;
  const keys = productOf(others) === 1 ? numeric.reshape([count]) : ranksOf(graph, numeric);
  const inOrder = bestOf(graph, { values: keys.expand(0), places: numbers.expand(0) }, count, "min");
  const [values, places] = [inOrder.values.squeeze(0), inOrder.places.squeeze(0)];
  const isNew = isLess(values.slice(0, 0, minus(count, 1)), values.slice(0, 1)).pad(0, 1, 0, true);
  const starts = truePlaces(node, isNew);
  const [firsts, counts] = [places.gatherOrZero(0, starts), starts.slice(0, 1).pad(0, 0, 1, count).sub(starts)];
  const groups = graph.full(i64, [count], 0).scatterOrSkip(places, isNew.to(i64).cumsum(0).sub(1));
  if (options.sorted) return [x.gatherOrZero(axis, firsts), firsts, groups, counts];
  // A group's place is the number of first occurrences before its own.
  const slots = graph.full(i64, [count], 0).scatterOrSkip(firsts, 1).cumsum(0).sub(1).gatherOrZero(0, firsts);
  const [ordered, orderedCounts] = [firsts, counts].map((list) =>
    graph.full(list.dtype, list.sizes, 0).scatterOrSkip(slots, list),
  );
  return [x.gatherOrZero(axis, ordered), ordered, slots.gatherOrZero(0, groups), orderedCounts];
});

export const selections: OperatorTable = { NonMaxSuppression: nonMaxSuppression, Unique: unique };
