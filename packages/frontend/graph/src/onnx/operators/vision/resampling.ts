/**
 * Resizing is separable: along each axis, an output is a weighted sum of a few inputs. Which inputs, and what weights, depends on
 * sizes alone. Where those are fixed, the tables are constants.
 */
import { type DType, f32, f64, i32, isFloat, refuse } from "@core/ir";
import { checkAxes, checkShape } from "../../../builder/shapes.ts";
import type { GraphValue } from "../../../builder/value.ts";
import { coincide, isAtMost, pinned } from "../../../sizes/decisions.ts";
import { contentOf, floorDiv, isNumber, minus, type Size, times } from "../../../sizes/size.ts";
import { take } from "../indexing.ts";
import {
  along,
  flag,
  float,
  floats,
  integers,
  type NodeContext,
  type OperatorTable,
  oneOf,
  operator,
  type Read,
  refuseDisputed,
  tableLength,
  wide,
} from "../operator.ts";
import { gridSample } from "./grid-sample.ts";

interface Stretch {
  readonly axis: number;
  readonly from: Size;
  readonly to: Size;
  /** Left out, it is `to / from`, which changes with a free size. */
  readonly scale: number | undefined;
  /** The region of interest, in fractions of the input. */
  readonly start: number;
  readonly end: number;
}

/** A stretch as scalars of one type. */
type Measures = Record<"from" | "to" | "scale" | "start" | "end", GraphValue>;

const halfPixel = (at: GraphValue, { scale }: Measures): GraphValue => at.add(0.5).div(scale).sub(0.5);

/** Where in the input an output lies. In f32, these take the steps that ONNX Runtime does. */
const origins = {
  half_pixel: halfPixel,
  half_pixel_symmetric: (at, { from, to, scale }) => {
    const shift = from.div(2).mul(to.div(scale.mul(from)).neg().add(1));
    return at.to(f64).add(0.5).div(scale.to(f64)).add(shift.to(f64)).sub(0.5).to(at.dtype);
  },
  pytorch_half_pixel: (at, by) => by.to.gt(1).select(halfPixel(at, by), 0),
  align_corners: (at, { from, to }) => at.mul(from.sub(1)).div(to.sub(1).maximum(1)),
  asymmetric: (at, { scale }) => at.div(scale),
  tf_half_pixel_for_nn: (at, { scale }) => at.add(0.5).div(scale),
  tf_crop_and_resize: (at, { from, to, start, end }) => {
    const [last, middle] = [from.sub(1), start.add(end).div(2)];
    return to.gt(1).select(start.mul(last).add(at.mul(end.sub(start)).mul(last).div(to.sub(1))), middle.mul(last));
  },
} satisfies Record<string, (at: GraphValue, by: Measures) => GraphValue>;

/** Within ONNX Runtime's tolerance. */
const isTie = (origin: GraphValue): GraphValue => origin.sub(origin.floor()).sub(0.5).abs().le(1e-6);

const roundings = {
  round_prefer_floor: (origin) => isTie(origin).select(origin.floor(), origin.round()),
  round_prefer_ceil: (origin) => isTie(origin).select(origin.ceil(), origin.round()),
  floor: (origin) => origin.floor(),
  ceil: (origin) => origin.ceil(),
} satisfies Record<string, (origin: GraphValue) => GraphValue>;

const stateSizes = "state the output's sizes, not its scales";

const keysOf = <Key extends string>(table: Record<Key, unknown>): Key[] => Object.keys(table) as Key[];

const resizing = {
  antialias: flag(false),
  axes: integers(),
  coordinate_transformation_mode: oneOf(...keysOf(origins)),
  cubic_coeff_a: float(-0.75),
  exclude_outside: flag(false),
  extrapolation_value: float(0),
  keep_aspect_ratio_policy: oneOf("stretch", "not_larger", "not_smaller"),
  mode: oneOf("nearest", "linear", "cubic"),
  nearest_mode: oneOf(...keysOf(roundings)),
};
type Options = Read<typeof resizing>;

/** The weight of an input at that distance. */
function weightAt(distance: GraphValue, { mode, cubic_coeff_a: a }: Options): GraphValue {
  if (mode === "linear") return distance.neg().add(1).maximum(0);
  const near = distance
    .mul(a + 2)
    .sub(a + 3)
    .mul(distance.mul(distance))
    .add(1);
  const far = distance.sub(5).mul(distance).add(8).mul(distance).sub(4).mul(a);
  return distance.le(1).select(near, distance.lt(2).select(far, 0));
}

/** An origin that is whole but for rounding errors needs no blend. */
const snapped = (origin: GraphValue): GraphValue =>
  origin.sub(origin.round()).abs().lt(1e-9).select(origin.round(), origin);

const scaleOf = ({ scale, from, to }: Stretch): number => scale ?? pinned(to) / pinned(from);

/** For each output, in f64. */
function originsOf({ graph }: NodeContext, by: Stretch, options: Options, dtype: DType): GraphValue {
  const [from, to, start, end] = [by.from, by.to, by.start, by.end].map((each) => graph.full(dtype, [], each));
  const scale = by.scale === undefined ? to.div(from) : graph.full(dtype, [], by.scale);
  const origin = origins[options.coordinate_transformation_mode];
  return origin(graph.arange(tableLength(by.to)).to(dtype), { from, to, scale, start, end }).to(f64);
}

const clamped = (places: GraphValue, { from }: Stretch): GraphValue =>
  places.maximum(0).minimum(minus(from, 1)).to(i32);

function picked(node: NodeContext, x: GraphValue, axis: number, indices: GraphValue): GraphValue {
  const list = node.known(indices);
  return list ? take(node.graph, x, axis, list) : x.gatherOrZero(axis, indices);
}

const mostTaps = 2 ** 14;

function blended(node: NodeContext, x: GraphValue, by: Stretch, options: Options): GraphValue {
  const places = snapped(originsOf(node, by, options, f64));
  const squeeze = options.antialias ? Math.min(scaleOf(by), 1) : 1;
  if (squeeze === 1 && node.known(places)?.every(Number.isInteger))
    return picked(node, x, by.axis, clamped(places, by));
  const reach = Math.ceil((options.mode === "cubic" ? 2 : 1) / squeeze);
  if (2 * reach > mostTaps) refuse(`it would blend ${2 * reach} inputs into each output, and may blend ${mostTaps}`);
  const taps = node.graph
    .arange(2 * reach)
    .to(places.dtype)
    .sub(reach - 1)
    .expand(1)
    .add(places.floor());
  const raw = weightAt(taps.sub(places).abs().mul(squeeze), options);
  const kept = options.exclude_outside ? taps.ge(0).and(taps.lt(by.from)).select(raw, 0) : raw;
  const total = kept.sum(0);
  const shares = kept.div(total.eq(0).select(1, total)).to(x.dtype);
  const table = node.known(shares);
  const weights = table ? node.graph.from(x.dtype, shares.shape, table) : shares;
  const indices = clamped(taps, by);
  const terms = Array.from({ length: 2 * reach }, (_, tap) => {
    const [place, weight] = [indices, weights].map((matrix) => matrix.slice(0, tap, tap + 1).squeeze(0));
    return picked(node, x, by.axis, place).mul(along(weight, by.axis, x.rank));
  });
  return terms.reduce((sum, term) => sum.add(term));
}

/** Whether each input just stands `scale` times. That is a view, whatever the sizes are. */
function repeats(
  { scale = Number.NaN }: Stretch,
  { coordinate_transformation_mode: mapping, nearest_mode }: Options,
): boolean {
  if (!Number.isInteger(scale)) return false;
  return mapping === "asymmetric"
    ? nearest_mode === "floor"
    : mapping === "half_pixel" && nearest_mode.startsWith("round");
}

function nearest(node: NodeContext, x: GraphValue, by: Stretch, options: Options): GraphValue {
  // On which side of an edge an origin lies is decided in f32, where 1 / f32(1/3) is 3. Exactly, it is just under.
  if (isNumber(by.from) || !repeats(by, options) || by.to !== times(by.from, scaleOf(by)))
    return picked(node, x, by.axis, clamped(roundings[options.nearest_mode](originsOf(node, by, options, f32)), by));
  const spread = x.expand(by.axis + 1);
  return spread.broadcast(spread.sizes.with(by.axis + 1, scaleOf(by))).reshape(x.sizes.with(by.axis, by.to));
}

function resized(node: NodeContext, input: GraphValue, stretches: readonly Stretch[], options: Options): GraphValue {
  const [blends, mapping] = [options.mode !== "nearest", options.coordinate_transformation_mode];
  const crops = mapping === "tf_crop_and_resize";
  const result = stretches.reduce(
    (x, by) => {
      if (by.scale === 1 && !crops && !(blends && mapping === "tf_half_pixel_for_nn")) return x;
      if (by.to === 0) return x.slice(by.axis, 0, 0);
      if (by.from === 0) refuse(`axis ${by.axis} of ${input} has nothing to resize`);
      if (mapping === "align_corners" && !Number.isInteger(by.scale ?? 1)) {
        const [from, to, scale] = [pinned(by.from), pinned(by.to), scaleOf(by)];
        if (to > 1 && Math.abs(from * scale - to) > 1e-6 * to)
          refuseDisputed(
            `where align_corners puts the pixels of ${from} scaled to ${from * scale}, which is not whole`,
            stateSizes,
          );
      }
      const y = (blends ? blended : nearest)(node, x, by, options);
      if (!crops) return y;
      const places = originsOf(node, by, options, f32);
      return along(places.ge(0).and(places.le(minus(by.from, 1))), by.axis, x.rank).select(
        y,
        options.extrapolation_value,
      );
    },
    blends ? (isFloat(input.dtype) ? wide(input) : input.to(f32)) : input,
  );
  return (blends && !isFloat(input.dtype) ? result.round() : result).to(input.dtype);
}

/** Scales are f32, and so is this product in other runtimes: 10 × 0.7 is 7. With a short scale, it is exact. */
function scaled(extent: Size, scale: number): Size {
  const [numerator, denominator] = [scale * 64, 64];
  const isExact = !isNumber(extent) && Number.isInteger(numerator) && isAtMost(times(extent, numerator), 2 ** 24);
  return isExact ? floorDiv(times(extent, numerator), denominator) : Math.floor(Math.fround(pinned(extent) * scale));
}

/** `to / from`, if that is a number. */
function ratioOf(to: Size, from: Size): number | undefined {
  const [above, below] = [contentOf(to), contentOf(from)];
  return times(to, below) === times(from, above) ? above / below : undefined;
}

interface Stated {
  readonly scales?: readonly number[];
  readonly sizes?: readonly Size[];
  readonly region?: readonly number[];
}

function stretchesOf(
  x: GraphValue,
  { axes: stated, keep_aspect_ratio_policy: policy }: Options,
  { scales = [], sizes = [], region = [] }: Stated,
): Stretch[] {
  const axes = stated ? checkAxes(stated, x.rank) : [...x.sizes.keys()];
  if ((sizes.length || scales.length) !== axes.length)
    refuse(`it takes a scale or a size for each of ${axes.length} axes`);
  const ratios = policy === "stretch" ? [] : sizes.map((size, at) => pinned(size) / pinned(x.sizes[axes[at]]));
  const common = policy === "not_larger" ? Math.min(...ratios) : Math.max(...ratios);
  return axes.map((axis, at) => {
    const [from, start = 0, end = 1] = [x.sizes[axis], region[at], region[at + axes.length]];
    if (sizes.length === 0 && Math.fround(end - start) !== 1)
      refuseDisputed("whether a scale applies to the whole input or to its region of interest", stateSizes);
    const stretch = (to: Size, scale: number | undefined): Stretch => ({
      axis,
      from,
      start,
      end,
      scale,
      to: checkShape([to])[0],
    });
    if (sizes.length === 0) return stretch(scaled(from, scales[at]), scales[at]);
    if (policy === "stretch") return stretch(sizes[at], coincide(sizes[at], from) ? 1 : ratioOf(sizes[at], from));
    return stretch(Math.round(Math.fround(pinned(from) * Math.fround(common))), common);
  });
}

/** ONNX Runtime and PyTorch then copy the input, even for a scale such as 1.05. */
const keepsShape = (stretches: readonly Stretch[]): boolean => stretches.every(({ from, to }) => coincide(from, to));

/** As it was before opset 11, when nothing but the mode could be chosen. */
function resizedByScales(
  node: NodeContext,
  x: GraphValue,
  scales: readonly number[],
  mode: Options["mode"],
): GraphValue {
  const defaults = Object.fromEntries(
    Object.entries(resizing).map(([name, read]) => [name, read(undefined)]),
  ) as Options;
  const stretches = stretchesOf(x, defaults, { scales });
  if (keepsShape(stretches)) return x;
  return stretches.reduce((y, by) => {
    const nearest_mode = scaleOf(by) < 1 ? "ceil" : "floor";
    return resized(node, y, [by], { ...defaults, mode, nearest_mode, coordinate_transformation_mode: "asymmetric" });
  }, x);
}

export const resampling: OperatorTable = {
  Resize: operator(1, resizing, ([x, first, ...others], options, node) => {
    if (node.opset < 11) return resizedByScales(node, x, first ? node.decide(first) : [], options.mode);
    const [scales, sizes] = [
      others[0]?.count ? node.decide(others[0]) : [],
      others[1]?.count ? node.sizesOf(others[1]) : [],
    ];
    const region = first && options.coordinate_transformation_mode === "tf_crop_and_resize" ? node.decide(first) : [];
    const stretches = stretchesOf(x, options, { scales, sizes, region });
    return region.length === 0 && keepsShape(stretches) ? x : resized(node, x, stretches, options);
  }),
  Upsample: operator(
    1,
    { mode: oneOf("nearest", "linear"), scales: floats([]) },
    ([x, given], { mode, scales }, node) => resizedByScales(node, x, given ? node.decide(given) : scales, mode),
  ),
  GridSample: gridSample,
};
