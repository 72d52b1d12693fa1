import { checkAxis, f32, f64, i32, isFloat, u8 } from "@core/ir";
import type { GraphValue } from "../../builder/value.ts";
import { cast } from "./constants.ts";
import { convolved, convolving } from "./convolutions.ts";
import { along, elementType, flag, integer, type OperatorTable, operator, type Read } from "./operator.ts";

const granularity = { axis: integer(1), block_size: integer(0), output_dtype: elementType };

/** A scale or a zero point, which is for all of `x`, for each position of an axis, or for each block along it. */
function spread(parameter: GraphValue, x: GraphValue, { axis, block_size }: Read<typeof granularity>): GraphValue {
  if (parameter.count === 1) return parameter.reshape([]);
  const at = checkAxis(axis, x.rank);
  if (block_size === 0) return along(parameter, at, x.rank).broadcast(x.sizes);
  const blocks = parameter.expand(at + 1);
  const whole = blocks.broadcast(blocks.sizes.with(at + 1, block_size)).reshape(x.sizes.with(at, -1));
  return whole.slice(at, 0, x.sizes[at]);
}

const centred = (x: GraphValue, zero: GraphValue | undefined): GraphValue =>
  zero ? x.to(i32).sub(zero.to(i32)) : x.to(i32);

export const quantisation: OperatorTable = {
  QuantizeLinear: operator(
    2,
    { ...granularity, precision: elementType, saturate: flag(true) },
    ([x, scale, zero], options) => {
      const to = zero?.dtype ?? options.output_dtype ?? u8;
      // A quotient of integers is rounded too, not truncated.
      const precision = options.precision ?? (isFloat(scale.dtype) ? scale.dtype : f64);
      const steps = x
        .to(precision)
        .div(spread(scale, x, options).to(precision))
        .to(f32);
      const rounded = isFloat(to) ? steps : steps.round();
      return cast(zero ? rounded.add(spread(zero, x, options).to(f32)) : rounded, to, options.saturate);
    },
  ),
  DequantizeLinear: operator(2, granularity, ([x, scale, zero], options) => {
    const steps = zero ? x.to(f32).sub(spread(zero, x, options).to(f32)) : x.to(f32);
    return steps.mul(spread(scale, x, options).to(f32)).to(options.output_dtype ?? scale.dtype);
  }),
  DynamicQuantizeLinear: operator(1, {}, ([x]) => {
    const [least, greatest] = [x.min().minimum(0), x.max().maximum(0)].map((bound) => bound.reshape([]));
    const scale = greatest.eq(least).select(1, greatest.sub(least).div(255));
    const zero = least.neg().div(scale).round().to(u8);
    return [x.div(scale).round().add(zero.to(x.dtype)).to(u8), scale, zero];
  }),
  MatMulInteger: operator(2, {}, ([a, b, rowZeros, columnZeros]) =>
    centred(a, rowZeros?.rank === 1 && a.rank > 1 ? rowZeros.expand(1) : rowZeros).matmul(centred(b, columnZeros)),
  ),
  ConvInteger: operator(2, convolving, ([x, filters, zero, filterZeros], options) =>
    convolved(centred(x, zero), centred(filters, filterZeros && along(filterZeros, 0, filters.rank)), options, i32),
  ),
};
