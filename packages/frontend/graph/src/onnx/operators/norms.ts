/** Every norm is computed in f32 or f64, and a variance from centred values. */
import { checkAxis, type DType, f32, f64, refuse } from "@core/ir";
import type { GraphValue } from "../../builder/value.ts";
import { pinned } from "../../sizes/decisions.ts";
import { productOf } from "../../sizes/size.ts";
import {
  axesFrom,
  elementType,
  expectRank,
  flag,
  float,
  ignored,
  integer,
  integers,
  needed,
  type Operator,
  type OperatorTable,
  operator,
  wide,
  widely,
} from "./operator.ts";

const epsilon = float(1e-5);

const stashed = (x: GraphValue, stash: DType | undefined): GraphValue => (stash === f64 ? x.to(f64) : wide(x));

function moments(x: GraphValue, axes: readonly number[]): Record<"mean" | "centred" | "variance", GraphValue> {
  const mean = x.mean(axes);
  const centred = x.sub(mean);
  return { mean, centred, variance: centred.mul(centred).mean(axes) };
}

function standardised(x: GraphValue, axes: readonly number[], least: number): GraphValue {
  const { centred, variance } = moments(x, axes);
  return centred.mul(variance.add(least).rsqrt());
}

function affine(x: GraphValue, scale: GraphValue, bias?: GraphValue): GraphValue {
  const scaled = x.mul(scale.to(x.dtype).broadcast(x.sizes));
  return bias ? scaled.add(bias.to(x.dtype).broadcast(x.sizes)) : scaled;
}

/** Lines a parameter up with axis 1 of `x`. */
function perChannel(parameter: GraphValue, x: GraphValue): GraphValue {
  expectRank(x, 2);
  return parameter.to(x.dtype).expand(axesFrom(parameter.rank, x.rank - 1));
}

/** The result, the mean, and the reciprocal of the deviation. */
export function layerNorm(
  x: GraphValue,
  axes: readonly number[],
  least: number,
  scale: GraphValue,
  bias?: GraphValue,
): GraphValue[] {
  const { mean, centred, variance } = moments(x, axes);
  const factor = variance.add(least).rsqrt();
  return [affine(centred.mul(factor), scale, bias), mean, factor];
}

/** The result, and the reciprocal of the root mean square. */
export function rmsNorm(x: GraphValue, axes: readonly number[], least: number, scale: GraphValue): GraphValue[] {
  const factor = x.mul(x).mean(axes).add(least).rsqrt();
  return [affine(x.mul(factor), scale), factor];
}

export const rmsNormalization: Operator = operator(
  2,
  { axis: integer(-1), epsilon, stash_type: elementType },
  ([x, scale], options) => {
    const axes = axesFrom(checkAxis(options.axis, x.rank), x.rank);
    const [y, factor] = rmsNorm(stashed(x, options.stash_type), axes, options.epsilon, scale);
    return [y.to(scale.dtype), factor];
  },
);

export const norms: OperatorTable = {
  LayerNormalization: operator(
    2,
    { axis: integer(-1), epsilon, stash_type: elementType },
    ([x, scale, bias], options) => {
      const axes = axesFrom(checkAxis(options.axis, x.rank), x.rank);
      const [y, ...statistics] = layerNorm(stashed(x, options.stash_type), axes, options.epsilon, scale, bias);
      return [y.to(x.dtype), ...statistics.map((statistic) => statistic.to(options.stash_type ?? f32))];
    },
  ),
  RMSNormalization: rmsNormalization,
  InstanceNormalization: operator(3, { epsilon }, ([input, scale, bias], { epsilon }) =>
    widely(input, (x) =>
      affine(standardised(x, axesFrom(2, x.rank), epsilon), perChannel(scale, x), perChannel(bias, x)),
    ),
  ),
  GroupNormalization: operator(
    3,
    { num_groups: needed(integer()), epsilon, stash_type: elementType },
    ([x, scale, bias], options, { opset }) => {
      expectRank(x, 2);
      const [batch, ...rest] = x.sizes;
      const channels = pinned(rest[0]);
      if (channels % options.num_groups !== 0) refuse(`${channels} channels do not make ${options.num_groups} groups`);
      const groups = stashed(x, options.stash_type).reshape([
        batch,
        options.num_groups,
        productOf(rest.with(0, channels / options.num_groups)),
      ]);
      // Before opset 21, the parameters are for each group.
      const y = standardised(groups, [2], options.epsilon).reshape(opset < 21 ? groups.sizes : x.sizes);
      return affine(y, perChannel(scale, y), perChannel(bias, y)).reshape(x.sizes).to(x.dtype);
    },
  ),
  // With `spatial = 0` the parameters have more axes, which says all.
  BatchNormalization: operator(
    5,
    { epsilon, momentum: float(0.9), spatial: ignored, training_mode: flag(false) },
    ([input, ...given], options) => {
      // A list is a batch with one channel.
      const x = wide(input.rank === 1 ? input.expand(1) : input);
      const [scale, bias, ...running] = ([0, 1, 2, 3] as const).map((at) => perChannel(given[at], x));
      const batch = options.training_mode ? moments(x, [0, ...axesFrom(2, x.rank)]) : undefined;
      const [mean, variance] = batch ? [batch.mean, batch.variance] : running;
      const factor = scale.div(variance.add(options.epsilon).sqrt());
      const y = affine(x, factor, bias.sub(mean.mul(factor)))
        .reshape(input.sizes)
        .to(input.dtype);
      if (!batch) return y;
      const updated = [mean, variance].map((now, at) =>
        running[at].mul(options.momentum).add(now.mul(1 - options.momentum)),
      );
      return [y, ...updated.map((statistic) => statistic.reshape(given[2].sizes).to(given[2].dtype))];
    },
  ),
  MeanVarianceNormalization: operator(
    1,
    { axes: integers([0, 2, 3]), epsilon: float(1e-9) },
    ([input], { axes, epsilon }) =>
      widely(input, (x) => {
        const { centred, variance } = moments(x, axes);
        return centred.div(variance.sqrt().add(epsilon));
      }),
  ),
  LpNormalization: operator(1, { axis: integer(-1), p: integer(2) }, ([input], { axis, p }) =>
    widely(input, (x) => {
      if (p !== 1 && p !== 2) refuse(`p is 1 or 2, not ${p}`);
      const norm = p === 1 ? x.abs().sum(axis) : x.mul(x).sum(axis).sqrt();
      return norm.eq(0).select(0, x.div(norm));
    }),
  ),
  LRN: operator(
    1,
    { alpha: float(1e-4), beta: float(0.75), bias: float(1), size: needed(integer()) },
    ([input], { alpha, beta, bias, size }) =>
      widely(input, (x) => {
        const squares = x.mul(x).pad(1, Math.floor((size - 1) / 2), Math.ceil((size - 1) / 2));
        return x.div(
          squares
            .windows(1, size)
            .sum(-1)
            .squeeze(-1)
            .mul(alpha / size)
            .add(bias)
            .pow(beta),
        );
      }),
  ),
};
