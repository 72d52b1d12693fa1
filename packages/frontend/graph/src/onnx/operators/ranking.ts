/** Finding and ordering by comparisons and reductions alone. A NaN counts as greater than any number, as in NumPy. */
import { i32, isFloat } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import { identityOf } from "../../builder/emit.ts";
import type { GraphValue } from "../../builder/value.ts";
import { isAtMost } from "../../sizes/decisions.ts";
import type { Shape } from "../../sizes/shape.ts";
import { ceilDiv, floorDiv, isNumber, minus, plus, type Size, times } from "../../sizes/size.ts";
import { along } from "./operator.ts";

type Extreme = "min" | "max";

/** Where `x` has its `extreme`, which is NaN if any element is. */
export const attains = (x: GraphValue, extreme: GraphValue): GraphValue =>
  isFloat(x.dtype) ? x.eq(extreme).or(x.ne(x)) : x.eq(extreme);

/** The place `chosen` along the axis, which stays with extent 1, and all its `places`. Both are i32. */
export function placeOfExtreme(
  graph: GraphBuilder,
  x: GraphValue,
  axis: number,
  extreme: Extreme,
  tie: "first" | "last",
): { places: GraphValue; chosen: GraphValue } {
  const places = along(graph.arange(x.sizes[axis]).to(i32), axis, x.rank);
  const found = attains(x, x[extreme](axis));
  const chosen = tie === "first" ? found.select(places, x.sizes[axis]).min(axis) : found.select(places, -1).max(axis);
  return { places, chosen };
}

export function isLess(a: GraphValue, b: GraphValue): GraphValue {
  return isFloat(a.dtype) ? a.lt(b).or(b.ne(b).and(a.eq(a))) : a.lt(b);
}

interface Entries {
  /** Both are matrices, with one contest in each row. */
  readonly values: GraphValue;
  readonly places: GraphValue;
}

/** Whether `other` is better than `own`, and whether it is worse. */
const comparing = (own: GraphValue, other: GraphValue, extreme: Extreme): GraphValue[] =>
  extreme === "max" ? [isLess(own, other), isLess(other, own)] : [isLess(other, own), isLess(own, other)];

/** Each entry at its `row` and its `rank`, if the shape has such a place. */
function placed(graph: GraphBuilder, entries: Entries, row: GraphValue, rank: GraphValue, [rows, k]: Shape): Entries {
  const targets = rank.lt(k).select(rank.add(row.mul(k)), times(rows, k));
  return mapped(entries, (x) =>
    graph
      .full(x.dtype, [times(rows, k)], 0)
      .scatterOrSkip(targets, x)
      .reshape([rows, k]),
  );
}

/** Each entry counts those that beat it, and goes to that place if it is among the first `k`. */
function ranked(graph: GraphBuilder, entries: Entries, k: Size, extreme: Extreme): Entries {
  const { values } = entries;
  const [rows, length] = values.sizes;
  const [better, worse] = comparing(values.expand(2), values.expand(1), extreme);
  const order = graph.arange(length).to(i32);
  const beaten = order.lt(order.expand(1)).select(worse.not(), better);
  return placed(graph, entries, graph.arange(rows).to(i32).expand(1), beaten.to(i32).sum(2).squeeze(2), [rows, k]);
}

/** Each row's entries, then so many that lose to all. */
function filled({ values, places }: Entries, length: Size, extreme: Extreme): Entries {
  const loser = extreme === "min" && isFloat(values.dtype) ? Number.NaN : identityOf(extreme, values.dtype);
  const missing = minus(length, values.sizes[1]);
  return { values: values.pad(1, 0, missing, loser), places: places.pad(1, 0, missing) };
}

const mapped = ({ values, places }: Entries, change: (x: GraphValue) => GraphValue): Entries => ({
  values: change(values),
  places: change(places),
});

/**
 * Merges each two neighbouring rows, which are in order and as long as a power of two, and keeps the first `k` of that. An entry goes to
 * its own place plus the number that beat it in the other row, which it finds by bisection.
 */
function merged(graph: GraphBuilder, entries: Entries, k: number, extreme: Extreme): Entries {
  const { values } = entries;
  const [rows, length] = values.sizes as [Size, number];
  const [row, list] = [graph.arange(rows).to(i32).expand(1), values.reshape([values.count])];
  const [isSecond, start] = [row.rem(2).eq(1), row.xor(1).mul(length)];
  const beats = (place: GraphValue): GraphValue => {
    const other = list.gatherOrZero(0, place);
    const [better, worse] = comparing(values, other, extreme);
    return isSecond.select(worse.not(), better);
  };
  let reached = start.broadcast(values.sizes);
  for (let stride = length / 2; stride >= 1; stride /= 2)
    reached = reached.add(
      beats(reached.add(stride - 1))
        .to(i32)
        .mul(stride),
    );
  const rank = reached.add(beats(reached).to(i32)).sub(start).add(graph.arange(length).to(i32));
  return placed(graph, entries, row.div(2), rank, [floorDiv(rows, 2), k]);
}

const heat = 128;
/** Heats leave a quarter of a row at most. */
const mostInHeats = heat / 4;

/**
 * The best `k` of each row in order, the earlier of equals first. Ranking is quadratic, so a long row is ranked in heats. A few winners
 * of each then go on to the next round, and many are merged.
 */
export function bestOf(graph: GraphBuilder, entries: Entries, k: Size, extreme: Extreme): Entries {
  const [rows, length] = entries.values.sizes;
  if (isAtMost(length, heat) || rows === 0) return ranked(graph, entries, k, extreme);
  const inHeats = (heats: Size, winners: number): Entries =>
    ranked(
      graph,
      mapped(filled(entries, times(heats, heat), extreme), (x) => x.reshape([-1, heat])),
      winners,
      extreme,
    );
  if (isNumber(k) && k <= mostInHeats) {
    // A free extent is never 0, so a free length always gets some filling.
    const heats = ceilDiv(isNumber(length) ? length : plus(length, 1), heat);
    return bestOf(
      graph,
      mapped(inHeats(heats, k), (x) => x.reshape([rows, times(heats, k)])),
      k,
      extreme,
    );
  }
  let heats = 2;
  while (!isAtMost(length, heats * heat)) heats *= 2;
  const most = isNumber(k) ? 2 ** Math.ceil(Math.log2(k)) : Infinity;
  let runs = inHeats(heats, Math.min(heat, most));
  for (; heats > 1; heats /= 2) runs = merged(graph, runs, Math.min(2 * Number(runs.values.sizes[1]), most), extreme);
  return mapped(runs, (x) => x.slice(1, 0, k));
}
