/** Resizing is separable: along each axis, an output is a weighted sum of a few inputs, which the host works out. */
import { f32, isFloat } from "@core/ir";
import { refuse } from "@dialect/gpu-layout/lang";
import type { GraphBuilder } from "../../builder/build.ts";
import { checkAxes, checkShape } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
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
  tabulated,
  wide,
} from "../operator.ts";
import { gridSample } from "./grid-sample.ts";
import { take } from "./indexing.ts";

interface Stretch {
  readonly axis: number;
  readonly from: number;
  readonly to: number;
  readonly scale: number;
  /** The region of interest, in fractions of the input. */
  readonly start: number;
  readonly end: number;
}

const halfPixel = (at: number, { scale }: Stretch): number => (at + 0.5) / scale - 0.5;

/** Where in the input an output lies. */
const origins = {
  half_pixel: halfPixel,
  half_pixel_symmetric: (at, by) => (by.from / 2) * (1 - by.to / (by.scale * by.from)) + halfPixel(at, by),
  pytorch_half_pixel: (at, by) => (by.to > 1 ? halfPixel(at, by) : 0),
  align_corners: (at, { from, to }) => (to > 1 ? (at * (from - 1)) / (to - 1) : 0),
  asymmetric: (at, { scale }) => at / scale,
  tf_half_pixel_for_nn: (at, { scale }) => (at + 0.5) / scale,
  tf_crop_and_resize: (at, { from, to, start, end }) =>
    (start + (end - start) * (to > 1 ? at / (to - 1) : 0.5)) * (from - 1),
} satisfies Record<string, (at: number, by: Stretch) => number>;

const roundings = {
  round_prefer_floor: (origin: number): number => Math.ceil(origin - 0.5),
  round_prefer_ceil: (origin: number): number => Math.floor(origin + 0.5),
  floor: Math.floor,
  ceil: Math.ceil,
};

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
function weightAt(distance: number, { mode, cubic_coeff_a: a }: Options): number {
  if (mode === "linear") return Math.max(1 - distance, 0);
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance ** 2 + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/** Rounding errors must not decide on which side of a pixel's edge an origin lies. */
const snapped = (origin: number): number =>
  Math.abs(origin * 2 - Math.round(origin * 2)) < 1e-9 ? Math.round(origin * 2) / 2 : origin;

function interpolated(
  graph: GraphBuilder,
  x: GraphValue,
  by: Stretch,
  places: readonly number[],
  options: Options,
): GraphValue {
  const pick = (list: readonly number[]): GraphValue =>
    take(
      graph,
      x,
      by.axis,
      list.map((at) => Math.min(Math.max(at, 0), by.from - 1)),
    );
  if (options.mode === "nearest") return pick(places.map(roundings[options.nearest_mode]));
  const squeeze = options.antialias ? Math.min(by.scale, 1) : 1;
  if (squeeze === 1 && places.every(Number.isInteger)) return pick(places);
  const reach = Math.ceil((options.mode === "cubic" ? 2 : 1) / squeeze);
  const taps = tabulated(2 * reach, (tap) => tap - reach + 1);
  const weights = places.map((origin) => {
    const row = taps.map((tap) => {
      const at = Math.floor(origin) + tap;
      return options.exclude_outside && (at < 0 || at >= by.from)
        ? 0
        : weightAt(Math.abs(at - origin) * squeeze, options);
    });
    const total = row.reduce((sum, weight) => sum + weight) || 1;
    return row.map((weight) => weight / total);
  });
  const terms = taps.map((tap, column) => {
    const factors = graph.from(
      x.dtype,
      [by.to],
      weights.map((row) => row[column]),
    );
    return pick(places.map((origin) => Math.floor(origin) + tap)).mul(along(factors, by.axis, x.shape.length));
  });
  return terms.reduce((sum, term) => sum.add(term));
}

function resized(graph: GraphBuilder, input: GraphValue, stretches: readonly Stretch[], options: Options): GraphValue {
  const blends = options.mode !== "nearest";
  const result = stretches.reduce(
    (x, by) => {
      if (by.from === 0 && by.to > 0) refuse(`axis ${by.axis} of ${input} has nothing to resize`);
      if (
        options.coordinate_transformation_mode === "align_corners" &&
        by.to > 1 &&
        Math.abs(by.from * by.scale - by.to) > 1e-6 * by.to
      ) {
        refuseDisputed(
          `where align_corners puts the pixels of ${by.from} scaled to ${by.from * by.scale}, which is not whole`,
          stateSizes,
        );
      }
      const [length] = checkShape([by.to]);
      const places = tabulated(length, (at) => snapped(origins[options.coordinate_transformation_mode](at, by)));
      const y = interpolated(graph, x, by, places, options);
      if (options.coordinate_transformation_mode !== "tf_crop_and_resize") return y;
      const inside = places.map((origin) => Number(origin >= 0 && origin <= by.from - 1));
      return along(graph.from(f32, [length], inside).ne(0), by.axis, x.shape.length).select(
        y,
        options.extrapolation_value,
      );
    },
    blends ? (isFloat(input.dtype) ? wide(input) : input.to(f32)) : input,
  );
  return (blends && !isFloat(input.dtype) ? result.round() : result).to(input.dtype);
}

function stretchesOf(
  x: GraphValue,
  { axes: stated, keep_aspect_ratio_policy: policy }: Options,
  { scales = [], sizes = [], region = [] }: Partial<Record<"scales" | "sizes" | "region", readonly number[]>>,
): Stretch[] {
  const axes = stated ? checkAxes(stated, x.shape.length) : [...x.shape.keys()];
  if ((sizes.length || scales.length) !== axes.length)
    refuse(`it takes a scale or a size for each of ${axes.length} axes`);
  const ratios = sizes.map((size, at) => size / x.shape[axes[at]]);
  const common = { stretch: undefined, not_larger: Math.min(...ratios), not_smaller: Math.max(...ratios) }[policy];
  return axes.map((axis, at) => {
    const [from, start = 0, end = 1] = [x.shape[axis], region[at], region[at + axes.length]];
    if (sizes.length === 0 && Math.fround(end - start) !== 1)
      refuseDisputed("whether a scale applies to the whole input or to its region of interest", stateSizes);
    // Scales are f32, and so is this product in other runtimes: 10 × 0.7 is 7.
    if (sizes.length === 0)
      return { axis, from, start, end, scale: scales[at], to: Math.floor(Math.fround(from * scales[at])) };
    return {
      axis,
      from,
      start,
      end,
      scale: common ?? ratios[at],
      to: common === undefined ? sizes[at] : Math.round(from * common),
    };
  });
}

/** As it was before opset 11, when nothing but the mode could be chosen. */
function resizedByScales(
  { graph }: NodeContext,
  x: GraphValue,
  scales: readonly number[],
  mode: Options["mode"],
): GraphValue {
  const defaults = Object.fromEntries(
    Object.entries(resizing).map(([name, read]) => [name, read(undefined)]),
  ) as Options;
  return stretchesOf(x, defaults, { scales }).reduce((y, by) => {
    const nearest_mode = by.scale < 1 ? "ceil" : "floor";
    return resized(graph, y, [by], { ...defaults, mode, nearest_mode, coordinate_transformation_mode: "asymmetric" });
  }, x);
}

export const resampling: OperatorTable = {
  Resize: operator(1, resizing, ([x, first, ...others], options, node) => {
    if (node.opset < 11) return resizedByScales(node, x, first ? node.decide(first) : [], options.mode);
    const [scales, sizes] = others.map((list) => (list?.size ? node.decide(list) : []));
    const region = first && options.coordinate_transformation_mode === "tf_crop_and_resize" ? node.decide(first) : [];
    return resized(node.graph, x, stretchesOf(x, options, { scales, sizes, region }), options);
  }),
  Upsample: operator(
    1,
    { mode: oneOf("nearest", "linear"), scales: floats([]) },
    ([x, given], { mode, scales }, node) => resizedByScales(node, x, given ? node.decide(given) : scales, mode),
  ),
  GridSample: gridSample,
};
