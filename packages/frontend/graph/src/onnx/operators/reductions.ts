import { checkAxis, i64, refuse } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import { recur } from "../../builder/recurrence.ts";
import type { GraphValue } from "../../builder/value.ts";
import { isAtMost } from "../../sizes/decisions.ts";
import { productOf } from "../../sizes/size.ts";
import {
  decideOne,
  flag,
  ignored,
  inFloats,
  integer,
  integers,
  type Operator,
  type OperatorTable,
  operator,
  wide,
  widely,
} from "./operator.ts";
import { bestOf, placeOfExtreme } from "./ranking.ts";

type Reduction = (x: GraphValue, axes: readonly number[]) => GraphValue;

const reduction = (reduce: Reduction): Operator =>
  operator(
    1,
    { axes: integers([]), keepdims: flag(true), noop_with_empty_axes: flag(false) },
    ([x, given], options, node) => {
      const stated = given ? node.decide(given) : options.axes;
      const axes = stated.length > 0 || options.noop_with_empty_axes ? stated : [...x.sizes.keys()];
      const result = reduce(x, axes);
      return options.keepdims ? result : result.squeeze(axes);
    },
  );

const floatReduction = (reduce: Reduction): Operator =>
  reduction((x, axes) => inFloats(x, (wide) => reduce(wide, axes)));

function logSumExp(x: GraphValue, axes: readonly number[]): GraphValue {
  const peak = x.max(axes);
  const shift = peak.abs().lt(Infinity).select(peak, 0);
  return x.sub(shift).exp().sum(axes).log().add(shift);
}

const search = (extreme: "min" | "max"): Operator =>
  operator(1, { axis: integer(0), keepdims: flag(true), select_last_index: flag(false) }, ([x], options, { graph }) => {
    const axis = checkAxis(options.axis, x.rank);
    if (x.sizes[axis] === 0) refuse(`axis ${axis} of ${x} is empty`);
    const { chosen } = placeOfExtreme(graph, x, axis, extreme, options.select_last_index ? "last" : "first");
    return (options.keepdims ? chosen : chosen.squeeze(axis)).to(i64);
  });

const running = (
  identity: number,
  accumulate: (x: GraphValue, axis: number, graph: GraphBuilder) => GraphValue,
): Operator =>
  operator(2, { exclusive: flag(false), reverse: flag(false) }, ([x, given], { exclusive, reverse }, node) => {
    const axis = checkAxis(decideOne(node, given), x.rank);
    const turned = (y: GraphValue): GraphValue => (reverse ? y.flip(axis) : y);
    const terms = turned(x)
      .pad(axis, exclusive ? 1 : 0, 0, identity)
      .slice(axis, 0, x.sizes[axis]);
    return turned(accumulate(terms, axis, node.graph));
  });

function runningProducts(x: GraphValue, axis: number, graph: GraphBuilder): GraphValue {
  const terms = wide(x).moveAxis(axis, 0);
  const [length, ...others] = terms.sizes;
  const { emitted } = recur(
    graph.full(terms.dtype, [1, productOf(others)], 1),
    length,
    { terms },
    ({ step, state }, own) => {
      const next = state.mul(own.terms.gatherOrZero(0, step).reshape(state.sizes));
      return { state: next, emitted: next };
    },
  );
  return emitted.reshape(terms.sizes).moveAxis(0, axis).to(x.dtype);
}

export const reductions: OperatorTable = {
  ReduceSum: reduction((x, axes) => x.sum(axes)),
  ReduceProd: reduction((x, axes) => x.product(axes)),
  ReduceMin: reduction((x, axes) => x.min(axes)),
  ReduceMax: reduction((x, axes) => x.max(axes)),
  ReduceMean: reduction((x, axes) => x.mean(axes)),
  ReduceSumSquare: reduction((x, axes) => widely(x, (wide) => wide.mul(wide).sum(axes))),
  ReduceL1: reduction((x, axes) => x.abs().sum(axes)),
  ReduceL2: floatReduction((x, axes) => x.mul(x).sum(axes).sqrt()),
  ReduceLogSum: floatReduction((x, axes) => x.sum(axes).log()),
  ReduceLogSumExp: floatReduction(logSumExp),
  ArgMin: search("min"),
  ArgMax: search("max"),
  CumSum: running(0, (x, axis) => x.cumsum(axis)),
  CumProd: running(1, runningProducts),
  TopK: operator(
    1,
    { axis: integer(-1), k: integer(), largest: flag(true), sorted: ignored },
    ([x, count], options, node) => {
      const k = count ? decideOne(node, count) : (options.k ?? refuse("it has no k"));
      const lines = x.moveAxis(options.axis, -1);
      const [others, length] = [lines.sizes.slice(0, -1), lines.sizes[lines.rank - 1]];
      if (k < 0 || !isAtMost(k, length)) refuse(`axis ${options.axis} of ${x} has no top ${k}`);
      const values = lines.reshape([productOf(others), length]);
      const places = node.graph.arange(length).broadcast(values.sizes);
      const best = bestOf(node.graph, { values, places }, k, options.largest ? "max" : "min");
      return [best.values, best.places].map((part) => part.reshape([...others, k]).moveAxis(-1, options.axis));
    },
  ),
};
