import { type DType, f8e5m2, f32, floatFormats, i64, isFloat, refuse } from "@core/ir";
import { isSize } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
import { greater, pinned } from "../../sizes/decisions.ts";
import { ceilDiv, minus, times } from "../../sizes/size.ts";
import {
  bigIntegers,
  decideOne,
  elementType,
  expectRank,
  flag,
  floats,
  ignored,
  integer,
  needed,
  type OperatorTable,
  oneSize,
  operator,
  tensor,
  widely,
} from "./operator.ts";

/** `round_mode` concerns only a type that we lack. */
const casting = { saturate: flag(true), round_mode: ignored };

export function cast(x: GraphValue, to: DType, saturate: boolean): GraphValue {
  if (!isFloat(to) || to.bits > 8 || x.dtype === to) return x.to(to);
  if (!saturate) refuse(`a cast to ${to.name} always saturates, so saturate = 0 is not supported`);
  // Our own cast keeps an infinity where the type has one.
  const { largest } = floatFormats.f8e5m2;
  return (to === f8e5m2 ? x.to(f32).minimum(largest).maximum(-largest) : x).to(to);
}

export const constants: OperatorTable = {
  Constant: operator(
    0,
    {
      value: tensor(),
      value_float: floats(),
      value_floats: floats(),
      value_int: bigIntegers(),
      value_ints: bigIntegers(),
    },
    (_, { value, value_float, value_floats, value_int, value_ints }, { constant, graph }) => {
      if (value) return constant(value);
      const list = value_float ?? value_floats ?? value_int ?? value_ints ?? refuse("it has no value");
      return graph.from(value_float || value_floats ? f32 : i64, value_float || value_int ? [] : [list.length], list);
    },
  ),
  ConstantOfShape: operator(1, { value: tensor() }, ([shape], { value }, node) =>
    (value ? node.constant(value).reshape([]) : node.graph.full(f32, [], 0)).broadcast(node.sizesOf(shape)),
  ),
  Range: operator(3, { stash_type: ignored }, ([start, limit, delta], _, node) => {
    const step = decideOne(node, delta) || refuse("its delta is 0");
    const ends = isFloat(start.dtype)
      ? [oneSize(node, limit), oneSize(node, start)]
      : [oneSize(node, limit.to(i64).sub(start.to(i64))), 0];
    const isWhole = [...ends, step].every(isSize);
    const count = isWhole
      ? ceilDiv(times(minus(ends[0], ends[1]), Math.sign(step)), Math.abs(step))
      : Math.ceil((pinned(ends[0]) - pinned(ends[1])) / step);
    const counter = node.graph.arange(greater(count, 0));
    return widely(start.reshape([]), (first) => counter.to(first.dtype).mul(step).add(first));
  }),
  EyeLike: operator(1, { dtype: elementType, k: integer(0) }, ([x], { dtype, k }, { graph }) => {
    expectRank(x, 2, 2);
    const [rows, columns] = x.sizes.map((extent) => graph.arange(extent));
    return rows
      .add(k)
      .expand(1)
      .eq(columns)
      .to(dtype ?? x.dtype);
  }),
  Cast: {
    ...operator(1, { to: needed(elementType), ...casting }, ([x], { to, saturate }) => cast(x, to, saturate)),
    statesTypes: true,
  },
  CastLike: { ...operator(2, casting, ([x, like], { saturate }) => cast(x, like.dtype, saturate)), statesTypes: true },
};
