/** Finding and ordering by comparisons and reductions alone. A NaN counts as greater than any number, as in NumPy. */
import { i32, isFloat } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import { identityOf } from "../../builder/emit.ts";
import type { GraphValue } from "../../builder/value.ts";
import { isAtMost } from "../../sizes/decisions.ts";
import { ceilDiv, isNumber, minus, plus, times } from "../../sizes/size.ts";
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

function isLess(a: GraphValue, b: GraphValue): GraphValue {
  return isFloat(a.dtype) ? a.lt(b).or(b.ne(b).and(a.eq(a))) : a.lt(b);
}

interface Entries {
  /** Both are matrices, with one contest in each row. */
  readonly values: GraphValue;
  readonly places: GraphValue;
}

/** Each entry counts those that beat it, and goes to that place if it is among the first `k`. */
function ranked(graph: GraphBuilder, { values, places }: Entries, k: number, extreme: Extreme): Entries {
  const [rows, length] = values.sizes;
  const [own, other] = [values.expand(2), values.expand(1)];
  const [better, worse] =
    extreme === "max" ? [isLess(own, other), isLess(other, own)] : [isLess(other, own), isLess(own, other)];
  const order = graph.arange(length).to(i32);
  const beaten = order.lt(order.expand(1)).select(worse.not(), better);
  const rank = beaten.to(i32).sum(2).squeeze(2);
  const targets = rank.lt(k).select(rank.add(graph.arange(rows).to(i32).mul(k).expand(1)), times(rows, k));
  const placed = (x: GraphValue): GraphValue =>
    graph
      .full(x.dtype, [times(rows, k)], 0)
      .scatterOrSkip(targets, x)
      .reshape([rows, k]);
  return { values: placed(values), places: placed(places) };
}

const shortestHeat = 128;

/** The best `k` of each row in order, the earlier of equals first. Ranking is quadratic, so long rows are run in heats. */
export function bestOf(graph: GraphBuilder, entries: Entries, k: number, extreme: Extreme): Entries {
  const { values, places } = entries;
  const [rows, length] = values.sizes;
  const heat = Math.max(4 * k, shortestHeat);
  if (isAtMost(length, heat) || rows === 0) return ranked(graph, entries, k, extreme);
  // A free extent is never 0, so a free length always gets some filling.
  const heats = ceilDiv(isNumber(length) ? length : plus(length, 1), heat);
  const loser = extreme === "min" && isFloat(values.dtype) ? Number.NaN : identityOf(extreme, values.dtype);
  const split = (x: GraphValue, fill: number | bigint): GraphValue =>
    x.pad(1, 0, minus(times(heats, heat), length), fill).reshape([-1, heat]);
  const winners = ranked(graph, { values: split(values, loser), places: split(places, 0) }, k, extreme);
  const shape = [rows, times(heats, k)];
  return bestOf(graph, { values: winners.values.reshape(shape), places: winners.places.reshape(shape) }, k, extreme);
}
