/** Each of these is written as `(codes − zero) · scale`, which is what the passes for quantised products look for. */
import { checkAxis, type DType, f32, f64, i32, isFloat, refuse, u8 } from "@core/ir";
import { describeShape, shapesAgree } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
import { agree } from "../../sizes/decisions.ts";
import { ceilDiv } from "../../sizes/size.ts";
import { cast } from "./constants.ts";
import { biased, convolved, convolving } from "./convolutions.ts";
import { along, elementType, flag, integer, type OperatorTable, operator, type Read } from "./operator.ts";

interface Granularity {
  readonly axis: number;
  /** 0 gives each position of the axis its own. */
  readonly block_size: number;
}

const granularity = { axis: integer(1), block_size: integer(0), output_dtype: elementType };
const wholly: Granularity = { axis: 0, block_size: 0 };

/** A scale or a zero point, which is for all of `x`, for each position of an axis, or for each block along it. */
function spread(parameter: GraphValue, name: string, x: GraphValue, { axis, block_size }: Granularity): GraphValue {
  if (agree(parameter.count, 1)) return parameter.reshape([]);
  const at = checkAxis(axis, x.rank);
  const shape = block_size === 0 ? [x.sizes[at]] : x.sizes.with(at, ceilDiv(x.sizes[at], block_size));
  if (!(block_size === 0 ? agree(parameter.count, shape[0]) : shapesAgree(parameter.sizes, shape)))
    refuse(`the ${name} of ${x} should be one number or ${describeShape(shape)}, not ${parameter}`);
  if (block_size === 0) return along(parameter, at, x.rank).broadcast(x.sizes);
  const blocks = parameter.expand(at + 1);
  const whole = blocks.broadcast(blocks.sizes.with(at + 1, block_size)).reshape(x.sizes.with(at, -1));
  return whole.slice(at, 0, x.sizes[at]);
}

export const single = (x: GraphValue): GraphValue => x.to(f32);

/** In f32. */
export function dequantised(x: GraphValue, scale: GraphValue, zero?: GraphValue, by: Granularity = wholly): GraphValue {
  const steps = zero ? single(x).sub(spread(zero.to(f32), "zero point", x, by)) : x.to(f32);
  return steps.mul(spread(scale.to(f32), "scale", x, by));
}

interface Quantising extends Granularity {
  readonly output_dtype?: DType;
  readonly precision?: DType;
  readonly saturate?: boolean;
}

export function quantised(x: GraphValue, scale: GraphValue, zero?: GraphValue, by: Quantising = wholly): GraphValue {
  const to = zero?.dtype ?? by.output_dtype ?? u8;
  // A quotient of integers is rounded too, not truncated.
  const precision = by.precision ?? (!isFloat(scale.dtype) ? f64 : scale.dtype.bits > 8 ? scale.dtype : f32);
  const steps: GraphValue = x
    .to(precision)
    .div(spread(scale.to(precision), "scale", x, by))
    .to(f32);
  const rounded = isFloat(to) ? steps : steps.round();
  const shifted = zero ? rounded.add(spread(zero.to(f32), "zero point", x, by)) : rounded;
  return isFloat(to) ? cast(shifted, to, { saturate: by.saturate ?? true }) : shifted.to(to);
}

/** The codes, their scale and their zero point, for a range that holds all of `x` and 0. */
export function dynamicallyQuantised(x: GraphValue): [GraphValue, GraphValue, GraphValue] {
  const [least, greatest] = [x.min().minimum(0), x.max().maximum(0)].map((bound) => bound.reshape([]));
  const scale = greatest.eq(least).select(1, greatest.sub(least).div(255));
  const zero = least.neg().div(scale).round().to(u8);
  return [x.div(scale).round().add(zero.to(x.dtype)).to(u8), scale, zero];
}

/** A factor's parameter, for all of it or for each of its rows or columns, in a shape that broadcasts to it and to the product. */
function byLine(parameter: GraphValue, name: string, x: GraphValue, line: "row" | "column"): GraphValue {
  if (agree(parameter.count, 1)) return parameter.reshape([]);
  const shape = x.rank < 2 ? [] : x.sizes.with(line === "row" ? -1 : -2, 1);
  const given = parameter.rank > 1 ? parameter : parameter.expand(line === "row" ? 1 : 0);
  if (!shapesAgree(given.sizes, shape.slice(-given.rank)))
    refuse(`the ${name} of ${x} should be one number, or one for each ${line}, not ${parameter}`);
  return given;
}

const centred = (x: GraphValue, zero: GraphValue | undefined): GraphValue =>
  zero ? x.to(i32).sub(zero.to(i32)) : x.to(i32);

export function integerProduct(a: GraphValue, b: GraphValue, aZero?: GraphValue, bZero?: GraphValue): GraphValue {
  const left = centred(a, aZero && byLine(aZero, "zero point", a, "row"));
  return left.matmul(centred(b, bZero && byLine(bZero, "zero point", b, "column")));
}

/** What one unit of `integerProduct` stands for. */
export const productScale = (a: GraphValue, aScale: GraphValue, b: GraphValue, bScale: GraphValue): GraphValue =>
  byLine(aScale, "scale", a, "row")
    .to(f32)
    .mul(byLine(bScale, "scale", b, "column").to(f32));

/** Codes, their scale, and any zero point. */
export type Factor = readonly [GraphValue, GraphValue, (GraphValue | undefined)?];

export function realProduct([a, aScale, aZero]: Factor, [b, bScale, bZero]: Factor, bias?: GraphValue): GraphValue {
  const product = single(integerProduct(a, b, aZero, bZero)).mul(productScale(a, aScale, b, bScale));
  return (bias ? product.add(bias.to(f32)) : product).to(bScale.dtype);
}

export const scalarOf = (parameter: GraphValue, name: string): GraphValue =>
  agree(parameter.count, 1) ? parameter.reshape([]) : refuse(`its ${name} should be one number, not ${parameter}`);

/** Integer sums as the codes of a result. The two scales become one factor first, as in ONNX Runtime, so ties fall alike. */
export function requantised(sums: GraphValue, unit: GraphValue, scale: GraphValue, zero: GraphValue): GraphValue {
  const factor = unit.div(scalarOf(scale, "output's scale").to(f32));
  return single(sums).mul(factor).round().add(scalarOf(zero, "output's zero point").to(f32)).to(zero.dtype);
}

const integerConvolution = (
  x: GraphValue,
  filters: GraphValue,
  [zero, filterZeros]: readonly (GraphValue | undefined)[],
  options: Read<typeof convolving>,
): GraphValue =>
  convolved(
    centred(x, zero && scalarOf(zero, "input's zero point")),
    centred(filters, filterZeros && spread(filterZeros, "zero point", filters, wholly)),
    options,
    i32,
  );

export const quantisation: OperatorTable = {
  QuantizeLinear: operator(
    2,
    { ...granularity, precision: elementType, saturate: flag(true) },
    ([x, scale, zero], options) => quantised(x, scale, zero, options),
  ),
  DequantizeLinear: operator(2, granularity, ([x, scale, zero], options) =>
    dequantised(x, scale, zero, options).to(options.output_dtype ?? (scale.dtype.bits > 8 ? scale.dtype : f32)),
  ),
  DynamicQuantizeLinear: operator(1, {}, ([x]) => dynamicallyQuantised(x)),
  MatMulInteger: operator(2, {}, ([a, b, aZero, bZero]) => integerProduct(a, b, aZero, bZero)),
  ConvInteger: operator(2, convolving, ([x, filters, zero, filterZeros], options) =>
    integerConvolution(x, filters, [zero, filterZeros], options),
  ),
  QLinearMatMul: operator(8, {}, ([a, aScale, aZero, b, bScale, bZero, scale, zero]) =>
    requantised(integerProduct(a, b, aZero, bZero), productScale(a, aScale, b, bScale), scale, zero),
  ),
  QLinearConv: operator(8, convolving, ([x, xScale, xZero, filters, scales, zeros, scale, zero, bias], options) => {
    const sums = biased(integerConvolution(x, filters, [xZero, zeros], options), bias);
    const unit = scalarOf(xScale, "input's scale").mul(spread(scales, "scale", sums, { axis: 1, block_size: 0 }));
    return requantised(sums, unit, scale, zero);
  }),
};
