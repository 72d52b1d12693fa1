/** Resizing is separable: along each axis, an output is a weighted sum of a few inputs, which the host works out. */
import { f32, isFloat, refuse } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import { checkAxes, checkShape } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
import { gridSample } from "./grid-sample.ts";
import { take } from "./indexing.ts";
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
} from "./operator.ts";

interface Stretch {
  readonly axis: number;
  readonly from: number;
  readonly to: number;
  readonly scale: number;
  /** The region of interest, in fractions of the input. */
  readonly start: number;
  readonly end: number;
}

type Precision = (value: number) => number;

const halfPixel = (at: number, { scale }: Stretch, f: Precision): number => f(f((at + 0.5) / f(scale)) - 0.5);

/** Where in the input an output lies. `f` rounds each step that ONNX Runtime takes in f32. */
const origins = {
  half_pixel: halfPixel,
  half_pixel_symmetric: (at, { from, to, scale }, f) =>
    f(f((from / 2) * f(1 - f(to / f(f(scale) * from)))) + (at + 0.5) / f(scale) - 0.5),
  pytorch_half_pixel: (at, by, f) => (by.to > 1 ? halfPixel(at, by, f) : 0),
  align_corners: (at, { from, to }, f) => (to > 1 ? f(f(at * (from - 1)) / (to - 1)) : 0),
  asymmetric: (at, { scale }, f) => f(at / f(scale)),
  tf_half_pixel_for_nn: (at, { scale }, f) => f((at + 0.5) / f(scale)),
  tf_crop_and_resize: (at, { from, to, start, end }, f) =>
    to > 1
      ? f(f(start * (from - 1)) + f(f(f(at * f(end - start)) * (from - 1)) / (to - 1)))
      : f((f(start + end) / 2) * (from - 1)),
} satisfies Record<string, (at: number, by: Stretch, f: Precision) => number>;

/** ONNX Runtime's tolerance. */
const isTie = (origin: number): boolean => Math.abs(origin - Math.floor(origin) - 0.5) <= 1e-6;

const roundings = {
  round_prefer_floor: (origin: number): number => (isTie(origin) ? Math.floor(origin) : Math.round(origin)),
  round_prefer_ceil: (origin: number): number => (isTie(origin) ? Math.ceil(origin) : Math.round(origin)),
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

/** An origin that is whole but for rounding errors needs no blend. */
const snapped = (origin: number): number =>
  Math.abs(origin - Math.round(origin)) < 1e-9 ? Math.round(origin) : origin;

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
  const crops = options.coordinate_transformation_mode === "tf_crop_and_resize";
  const result = stretches.reduce(
    (x, by) => {
      if (by.scale === 1 && !blends && !crops) return x;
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
      const origin = origins[options.coordinate_transformation_mode];
      // On which side of an edge an origin lies is decided in f32, where 1 / f32(1/3) is 3. Exactly, it is just under.
      const places = tabulated(length, (at) => origin(at, by, Math.fround));
      const exact = (): number[] => tabulated(length, (at) => snapped(origin(at, by, Number)));
      const y = interpolated(graph, x, by, blends ? exact() : places, options);
      if (!crops) return y;
      const inside = places.map((place) => Number(place >= 0 && place <= by.from - 1));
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
      to: common === undefined ? sizes[at] : Math.round(Math.fround(from * Math.fround(common))),
    };
  });
}

/** ONNX Runtime and PyTorch then copy the input, even for a scale such as 1.05. */
const keepsShape = (stretches: readonly Stretch[]): boolean => stretches.every(({ from, to }) => from === to);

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
  const stretches = stretchesOf(x, defaults, { scales });
  if (keepsShape(stretches)) return x;
  return stretches.reduce((y, by) => {
    const nearest_mode = by.scale < 1 ? "ceil" : "floor";
    return resized(graph, y, [by], { ...defaults, mode, nearest_mode, coordinate_transformation_mode: "asymmetric" });
  }, x);
}

export const resampling: OperatorTable = {
  Resize: operator(1, resizing, ([x, first, ...others], options, node) => {
    if (node.opset < 11) return resizedByScales(node, x, first ? node.decide(first) : [], options.mode);
    const [scales, sizes] = others.map((list) => (list?.size ? node.decide(list) : []));
    const region = first && options.coordinate_transformation_mode === "tf_crop_and_resize" ? node.decide(first) : [];
    const stretches = stretchesOf(x, options, { scales, sizes, region });
    return region.length === 0 && keepsShape(stretches) ? x : resized(node.graph, x, stretches, options);
  }),
  Upsample: operator(
    1,
    { mode: oneOf("nearest", "linear"), scales: floats([]) },
    ([x, given], { mode, scales }, node) => resizedByScales(node, x, given ? node.decide(given) : scales, mode),
  ),
  GridSample: gridSample,
};
