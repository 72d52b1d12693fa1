import {
  type DType,
  type FloatFormat,
  f4e2m1,
  f8e5m2,
  f8e8m0,
  f32,
  formatOf,
  i32,
  i64,
  isFloat,
  refuse,
} from "@core/ir";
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
  oneOf,
  oneSize,
  operator,
  type Read,
  tensor,
  widely,
} from "./operator.ts";

const casting = { saturate: flag(true), round_mode: oneOf("up", "down", "nearest") };
type Casting = Partial<Read<typeof casting>>;

/** Our own cast rounds up, and saturates. */
function asScale(x: GraphValue, { saturate, round_mode }: Casting): GraphValue {
  const size = x.to(f32).abs();
  const bits = size.bitcast(i32).add(round_mode === "nearest" ? 2 ** 22 : 0);
  const rounded =
    round_mode === "down" || round_mode === "nearest"
      ? size.eq(size).select(bits.and(0x7f800000).bitcast(f32), size)
      : size;
  return (
    saturate
      ? rounded
      : size
          .lt(2 ** -127)
          .or(rounded.gt(2 ** 127))
          .select(Number.NaN, rounded)
  ).to(f8e8m0);
}

export function cast(x: GraphValue, to: DType, options: Casting): GraphValue {
  if (to.bits > 8 || x.dtype === to || to === f4e2m1) return x.to(to);
  // ONNX's integers of under 8 bits wrap, even from a float.
  if (!isFloat(to)) return (to.bits < 8 ? x.to(i32) : x).to(to);
  if (to === f8e8m0) return asScale(x, options);
  const [single, { largest, encoding }] = [x.to(f32), formatOf(to) as FloatFormat];
  // Our own cast keeps an infinity where the type has one.
  if (options.saturate) return (to === f8e5m2 ? single.minimum(largest).maximum(-largest) : x).to(to);
  const { fractionBits = 0, largestBits = 0 } = encoding ?? {};
  const edge = largest + 2 ** (Math.floor(Math.log2(largest)) - fractionBits - 1);
  const overflows = largestBits % 2 === 0 ? single.abs().gt(edge) : single.abs().ge(edge);
  return overflows.select(single.mul(to === f8e5m2 ? Infinity : Number.NaN), single).to(to);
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
  BitCast: operator(1, { to: needed(elementType) }, ([x], { to }) =>
    x.dtype.bits === to.bits ? x.bitcast(to) : refuse(`${x.dtype.name} and ${to.name} differ in width`),
  ),
  Cast: {
    ...operator(1, { to: needed(elementType), ...casting }, ([x], options) => cast(x, options.to, options)),
    statesTypes: true,
  },
  CastLike: { ...operator(2, casting, ([x, like], options) => cast(x, like.dtype, options)), statesTypes: true },
};
