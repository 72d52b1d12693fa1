/** Proposals for the next node of a random ONNX model. One need not be valid: ONNX Runtime is asked, and those that it rejects are dropped. */
import { elementCount } from "@core/runtime";
import { f32, i64 } from "tilewright";
import { type Attributes, type Sample, sample } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import type { Dice } from "./dice.ts";

export interface Scene {
  readonly dice: Dice;
  readonly opset: number;
  readonly x: Sample;
  /** Negative half of the time. */
  readonly axis: number;
  /** Some earlier value of that shape, or else a new constant. */
  like(shape: readonly number[]): Sample;
}

/** An input that is no earlier value becomes an initialiser. */
export type Proposal = readonly [operator: string, inputs: readonly (Sample | undefined)[], attributes?: Attributes];
type Move = (scene: Scene) => Proposal;

const times = <T>(length: number, make: (at: number) => T): T[] => Array.from({ length }, (_, at) => make(at));
const list = (values: readonly number[], shape?: readonly number[]): Sample => sample(values.map(BigInt), shape, i64);
const bit = (dice: Dice): bigint => BigInt(dice.below(2));

/** Quarters, whose sums and products are exact. */
export const quarters = (dice: Dice, shape: readonly number[]): Sample =>
  sample(
    times(elementCount(shape), () => dice.below(13) / 4 - 1.5),
    shape,
    f32,
  );

const someAxes = ({ dice, x }: Scene): number[] =>
  dice
    .shuffled([...x.shape.keys()])
    .slice(dice.below(x.shape.length))
    .map((axis) => axis - dice.below(2) * x.shape.length);

const extentOf = ({ x, axis }: Scene): number => x.shape.at(axis) ?? 1;
const partner = ({ dice, x, like }: Scene): Sample =>
  like(x.shape.map((extent) => (dice.chance(25) ? 1 : extent)).slice(dice.pick([0, 0, 1])));

/** Axes were an attribute until opset `since`, and are an input from then on. */
const withAxes = (
  scene: Scene,
  operator: string,
  since: number,
  axes: number[],
  attributes: Attributes = {},
): Proposal =>
  scene.opset < since
    ? [operator, [scene.x], { ...attributes, axes: axes.map(BigInt) }]
    : [operator, [scene.x, list(axes)], attributes];

const reduction =
  (operators: readonly string[]): Move =>
  (scene) => {
    const operator = scene.dice.pick(operators);
    return withAxes(scene, operator, operator === "ReduceSum" ? 13 : 18, someAxes(scene), {
      keepdims: bit(scene.dice),
    });
  };

/**
 * ONNX Runtime departs from the specification's formulas for an output's length in three cases, which are left out: it pools a
 * window that does not fit, it applies `ceil_mode` to automatic padding, and its transposed convolution with SAME padding is too
 * short where the stride passes the window. We follow the formula in the second case, and refuse the others.
 */
function window({ dice, x }: Scene, mayOverhang = false): { taps: number[]; attributes: Attributes } {
  const sides = x.shape.slice(2);
  const isAutomatic = dice.chance(25);
  const taps = sides.map((side) => 1 + dice.below(Math.min(side, 3)));
  const strides = taps.map((length) => BigInt(1 + dice.below(isAutomatic ? Math.min(length, 2) : 2)));
  const padding: Attributes = isAutomatic
    ? { auto_pad: dice.pick(["SAME_UPPER", "SAME_LOWER", "VALID"]) }
    : {
        pads: [...taps, ...taps].map((length) => BigInt(dice.below(length))),
        ...(mayOverhang && { ceil_mode: bit(dice) }),
        ...(dice.chance(30) && { dilations: taps.map((length, at) => (2 * length - 1 <= sides[at] ? 2n : 1n)) }),
      };
  return { taps, attributes: { kernel_shape: taps.map(BigInt), strides, ...padding } };
}

/** These round nothing. */
export const exactMoves: readonly Move[] = [
  ({ x, dice }) => ["Transpose", [x], { perm: dice.shuffled([...x.shape.keys()]).map(BigInt) }],
  ({ x, dice }) => ["Reshape", [x, list(dice.shuffled([0, -1, dice.pick([1, 2])]).concat(dice.chance(50) ? [1] : []))]],
  ({ x, axis }) => ["Flatten", [x], { axis: BigInt(axis) }],
  (scene) => withAxes(scene, "Unsqueeze", 13, [scene.axis]),
  (scene) => withAxes(scene, "Squeeze", 13, [scene.axis]),
  ({ x, dice }) => ["Expand", [x, list([dice.pick([1, 2]), ...x.shape.map((extent) => (extent === 1 ? 3 : 1))])]],
  ({ x, dice }) => ["Tile", [x, list(x.shape.map(() => dice.pick([1, 1, 2])))]],
  ({ x, axis, dice, like }) => [
    "Concat",
    dice.shuffled([x, like(x.shape.with(axis, dice.pick([1, 2, 4]))), x]),
    { axis: BigInt(axis) },
  ],
  (scene) => {
    const [{ x, dice }, axes] = [scene, someAxes(scene).slice(0, 2)];
    const steps = axes.map(() => dice.pick([1, 1, 2, 3, -1, -2]));
    const bound = (sign: number) => steps.map((step) => dice.pick([dice.below(9) - 4, sign * step * 1000]));
    return ["Slice", [x, ...[bound(-1), bound(1), axes, steps].map((values) => list(values))]];
  },
  ({ x, dice }) => {
    const mode = dice.pick(["constant", "edge", "reflect", "wrap"]);
    const pads = [...x.shape, ...x.shape].map((extent) => Math.min(dice.pick([0, 0, 1, 2]), extent - 1));
    return ["Pad", [x, list(pads), quarters(dice, [])], { mode }];
  },
  (scene) => {
    const shape = scene.dice.pick([[], [3], [2, 2]]);
    const indices = times(elementCount(shape), () => scene.dice.below(2 * extentOf(scene)) - extentOf(scene));
    return ["Gather", [scene.x, list(indices, shape)], { axis: BigInt(scene.axis) }];
  },
  (scene) => {
    const { x, axis, dice } = scene;
    const shape = x.shape.map((extent) => 1 + dice.below(extent)).with(axis, 3);
    const indices = list(
      times(elementCount(shape), () => dice.below(2 * extentOf(scene)) - extentOf(scene)),
      shape,
    );
    return dice.chance(50)
      ? ["GatherElements", [x, indices], { axis: BigInt(axis) }]
      : [
          "ScatterElements",
          [x, indices, scene.like(shape)],
          { axis: BigInt(axis), reduction: dice.pick(["add", "max", "min"]) },
        ];
  },
  ({ x, dice, like }) => {
    const depth = 1 + dice.below(x.shape.length);
    const indices = list(
      times(2 * depth, (at) => dice.below(x.shape[at % depth])),
      [2, depth],
    );
    return dice.chance(50)
      ? ["GatherND", [x, indices]]
      : ["ScatterND", [x, indices, like([2, ...x.shape.slice(depth)])], { reduction: "add" }];
  },
  ({ x, dice }) => ["Trilu", [x, list([dice.below(5) - 2], [])], { upper: bit(dice) }],
  ({ x, dice }) => ["DepthToSpace", [x], { blocksize: 2n, mode: dice.pick(["DCR", "CRD"]) }],
  ({ x }) => ["SpaceToDepth", [x], { blocksize: 2n }],
  (scene) => [scene.dice.pick(["Add", "Sub", "Max", "Min", "Sum"]), scene.dice.shuffled([scene.x, partner(scene)])],
  ({ x, dice }) => [dice.pick(["Relu", "Neg", "Abs"]), [x]],
  ({ x, dice }) => ["Clip", [x, dice.chance(70) ? quarters(dice, []) : undefined, quarters(dice, [])]],
  reduction(["ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1"]),
  ({ x, axis, dice }) => ["CumSum", [x, list([axis], [])], { exclusive: bit(dice), reverse: bit(dice) }],
  (scene) => ["MaxPool", [scene.x], window(scene, true).attributes],
];

/** The last bit of an input may change these a lot, so they are given only exact ones. */
export const steppedMoves: readonly Move[] = [
  ({ x, dice }) => [dice.pick(["Floor", "Ceil", "Round", "Sign"]), [x]],
  (scene) => [scene.dice.pick(["Less", "Greater", "Equal", "LessOrEqual"]), [scene.x, partner(scene)]],
  ({ x, axis, dice }) => [
    dice.pick(["ArgMax", "ArgMin"]),
    [x],
    { axis: BigInt(axis), keepdims: bit(dice), select_last_index: bit(dice) },
  ],
  ({ x, axis }) => ["Hardmax", [x], { axis: BigInt(axis) }],
  (scene) => [
    "TopK",
    [scene.x, list([1 + scene.dice.below(extentOf(scene))])],
    { axis: BigInt(scene.axis), largest: bit(scene.dice) },
  ],
  ({ x, dice }) => ["Mod", [x, sample([dice.pick([0.75, -0.5])])], { fmod: 1n }],
  ({ x, dice }) => ["Cast", [x], { to: dice.pick([6n, 7n, 9n]) }],
  ({ x, dice }) => [dice.pick(["ThresholdedRelu", "Shrink"]), [x]],
  ({ x, axis, dice }) => ["LpNormalization", [x], { axis: BigInt(axis), p: 1n + bit(dice) }],
];

export const roundingMoves: readonly Move[] = [
  (scene) => [scene.dice.pick(["Mul", "Mean", "PRelu"]), [scene.x, partner(scene)]],
  ({ x, dice }) => [
    dice.pick(["Sigmoid", "Tanh", "Erf", "Softplus", "Softsign", "Mish", "HardSwish", "Atan", "Asinh"]),
    [x],
  ],
  ({ x, dice }) => [dice.pick(["Elu", "Celu", "Selu", "LeakyRelu", "HardSigmoid"]), [x], { alpha: 0.75 }],
  ({ x, dice }) => ["Gelu", [x], { approximate: dice.pick(["none", "tanh"]) }],
  ({ x, axis, dice }) => [dice.pick(["Softmax", "LogSoftmax"]), [x], { axis: BigInt(axis) }],
  reduction(["ReduceMean", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare"]),
  ({ x, axis, like }) => [
    "LayerNormalization",
    [x, like(x.shape.slice(axis)), like(x.shape.slice(axis))],
    { axis: BigInt(axis), epsilon: 0.25 },
  ],
  ({ x, dice }) => {
    const [scale, bias, mean] = times(3, () => quarters(dice, x.shape.slice(1, 2)));
    const variance = sample(
      mean.values.map((value) => Number(value) ** 2),
      mean.shape,
    );
    return dice.chance(50)
      ? ["BatchNormalization", [x, scale, bias, mean, variance], { epsilon: 0.25 }]
      : ["InstanceNormalization", [x, scale, bias], { epsilon: 0.25 }];
  },
  ({ x, dice }) => ["LRN", [x], { size: dice.pick([1n, 3n, 5n]), alpha: 0.5 }],
  ({ x, dice, like }) => [
    "MatMul",
    [x, like(dice.pick([[-1], [-1, 5], [2, -1, 8]]).map((extent) => (extent < 0 ? (x.shape.at(-1) ?? 1) : extent)))],
  ],
  ({ x, dice, like }) => {
    const [transA, transB] = [bit(dice), bit(dice)];
    const depth = x.shape[1 - Number(transA)] ?? 1;
    return [
      "Gemm",
      [x, like(transB ? [6, depth] : [depth, 6]), like(dice.pick([[], [6], [1, 6]]))],
      { transA, transB, alpha: 0.5, beta: 2 },
    ];
  },
  ({ x, dice, like }) => [
    "Einsum",
    [x, like(x.shape)],
    { equation: dice.pick(["...ij,...kj->...ik", "...ij,...ij->...j", "i...,j...->ji..."]) },
  ],
  (scene) => {
    const [{ x, dice }, { taps, attributes }] = [scene, window(scene)];
    const [channels = 1] = x.shape.slice(1);
    const group = dice.pick([1, 1, channels, 2 - (channels % 2)]);
    const [operator, filters] = dice.pick([
      ["Conv", [2 * group, channels / group]],
      ["ConvTranspose", [channels, 2]],
    ] as const);
    return [
      operator,
      [x, quarters(dice, [...filters, ...taps]), quarters(dice, [2 * group])],
      { ...attributes, group: BigInt(group) },
    ];
  },
  (scene) => ["AveragePool", [scene.x], { ...window(scene, true).attributes, count_include_pad: bit(scene.dice) }],
  (scene) => ["LpPool", [scene.x], window(scene).attributes],
  ({ x, dice }) => [dice.pick(["GlobalAveragePool", "GlobalMaxPool"]), [x]],
  ({ x, dice }) => {
    const sizes = x.shape.map((extent, axis) => (axis < x.shape.length - 2 ? extent : 1 + dice.below(9)));
    const attributes = {
      mode: dice.pick(["nearest", "linear", "cubic"]),
      coordinate_transformation_mode: dice.pick(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]),
    };
    return ["Resize", [x, undefined, undefined, list(sizes)], attributes];
  },
];
