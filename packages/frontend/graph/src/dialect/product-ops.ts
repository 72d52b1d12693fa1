/** The ops that tensor cores do, and the forms in which their weights are stored. */
import { attribute, bf16, bool, defineOp, f32, i32, isFloat, type Operation, type OpOf, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { exampleOf } from "../sizes/decisions.ts";
import { isSameShape, type Shape } from "../sizes/shape.ts";
import { floorDiv, isNumber, minus, plus, type Size, times } from "../sizes/size.ts";
import { partCount } from "./parts.ts";
import { ArrayType, arrayType } from "./types.ts";

const { boolean, count, integers, listOf, oneOf, optional } = attribute;

const sumsOf = (factor: Value, shape: Shape): ArrayType =>
  new ArrayType(block.accumulatorFor(arrayType(factor).element), shape);

function checkFactors(a: Value, b: Value): string | false {
  const { element } = arrayType(a);
  const isSupported = element === arrayType(b).element && element !== bool && (isFloat(element) || element.bits <= 32);
  return !isSupported && "its factors have one type, a float or an integer of up to 32 bits";
}

function checkMatrices(a: Value, b: Value): string | false {
  const [left, right] = [arrayType(a).shape, arrayType(b).shape];
  return (
    !(left.length >= 2 && isSameShape(left.toSpliced(-2, 1), right.slice(0, -1))) &&
    `${left.join("×")} cannot multiply ${right.join("×")}`
  );
}

const productShape = (a: Value, b: Value): Shape => [
  ...arrayType(a).shape.slice(0, -1),
  ...arrayType(b).shape.slice(-1),
];

/** […, M, K] · […, K, N], with equal leading axes. The result has the type in which `block.dot` sums. */
export const Matmul = defineOp("graph.matmul", {
  operands: { a: "one", b: "one" },
  attributes: {
    /** Its factors could be rounded to half precision, and are left wide only since they never lie in memory. */
    precision: optional(oneOf("half")),
  },
  results: ({ a, b }) => [sumsOf(a, productShape(a, b))],
  verify: ({ a, b }) => checkFactors(a, b) || checkMatrices(a, b),
});
export type MatmulOp = OpOf<typeof Matmul>;

const areGroups = (channels: Size, depth: Size, features: Size): boolean =>
  isNumber(channels) &&
  isNumber(depth) &&
  isNumber(features) &&
  channels % depth === 0 &&
  features % (channels / depth) === 0;

/**
 * Images [N, H, W, G·C] and filters [F, R, S, C] give [N, P, Q, F], in the type in which `block.dot` sums. Each of the G groups
 * has its own channels and filters. Each attribute is for rows and then columns. `before` and `after` count the zeros around an image.
 */
export const Convolution = defineOp("graph.convolution", {
  operands: { images: "one", filters: "one" },
  attributes: { strides: listOf(count), dilations: listOf(count), before: integers, after: integers },
  results({ images, filters, strides, dilations, before, after }) {
    const [[batch, ...sides], [features, ...taps]] = [arrayType(images).shape, arrayType(filters).shape];
    const extent = (axis: number): Size => {
      const room = minus(
        plus(sides[axis], before[axis] + after[axis] - 1),
        times(minus(taps[axis], 1), dilations[axis]),
      );
      return plus(floorDiv(room, strides[axis]), 1);
    };
    return [sumsOf(images, [batch, extent(0), extent(1), features])];
  },
  verify({ images, filters, result }) {
    const shapes = [images, filters, result].map((value) => arrayType(value).shape);
    const fits =
      shapes.every((shape) => shape.length === 4 && shape.every((extent) => exampleOf(extent) > 0)) &&
      (shapes[0][3] === shapes[1][3] || areGroups(shapes[0][3], shapes[1][3], shapes[1][0]));
    return (
      checkFactors(images, filters) ||
      (!fits && "its images and filters have four axes and whole groups, and the filters fit")
    );
  },
});
export type ConvolutionOp = OpOf<typeof Convolution>;

/** Only a convolution has more than one. */
export function groupsOf(product: Operation): number {
  const [channels, depth] = product.operands.map((factor) => arrayType(factor).shape[3]);
  return product.is(Convolution) && channels !== depth ? Number(channels) / Number(depth) : 1;
}

/** Whether each filter reads one channel, or nearly. A tensor core would then mostly multiply padding. */
export const isDepthwise = (product: Operation): boolean =>
  groupsOf(product) > 1 && Number(arrayType(product.operands[1]).shape[3]) <= 4;

/** How many rows of an attention's scores share one column of its `reach`. */
export const queriesOfReach = 64;

/**
 * softmax(scores) · values, with the softmax along the last axis. Only a pass makes it, where the scores come from a product.
 * A row of scores that are all −∞, or that holds a NaN or +∞, gives zeros if `guarded`, and else NaN.
 *
 * `reach` is […, 2, blocks] in i32, and promises that a key has weight only if it is among so many last ones, and among so many first
 * ones. Its last column serves all further rows.
 */
export const Attend = defineOp("graph.attend", {
  operands: { scores: "one", values: "one", reach: "optional" },
  attributes: {
    guarded: boolean,
    /** Each score whose column exceeds its row, by more than there are more columns than rows, is taken as −∞. */
    causal: boolean,
  },
  results: ({ scores, values }) => [sumsOf(values, productShape(scores, values))],
  verify({ scores, values, reach }) {
    const fits = ({ element, shape }: ArrayType): boolean =>
      element === i32 && isSameShape(shape.slice(0, -1), [...arrayType(scores).shape.slice(0, -2), 2]);
    return (
      checkMatrices(scores, values) ||
      (reach !== undefined && !fits(arrayType(reach)) && "its reach has two rows of i32 for each matrix of scores")
    );
  },
});
export type AttendOp = OpOf<typeof Attend>;

/**
 * Weights as a processor's product reads them. Its source is [P, K, W]: P panels of W columns, each of which lies together. It is their
 * first N columns as a matrix [K, N], or as N filters. Only a pass makes it, and only as a product's right factor.
 */
export const Panels = defineOp("graph.panels", {
  operands: { source: "one" },
  results: "stated",
  verify: ({ source, result }) =>
    !(arrayType(source).shape.length === 3 && arrayType(source).element === arrayType(result).element) &&
    "it takes panels of its own element type",
});

/**
 * Weights of f32 as tensor cores read them. Its source has one more axis, the first, for the parts that `parts.ts` defines, and rows that
 * may be longer. Only a pass makes it, and only as a product's right factor.
 */
export const Parts = defineOp("graph.parts", {
  operands: { source: "one" },
  results: "stated",
  verify: ({ source, result }) =>
    !(
      arrayType(source).shape[0] === partCount &&
      arrayType(source).element === bf16 &&
      arrayType(result).element === f32
    ) && "it takes the three bf16 parts of f32",
});

export const isSplit = (product: Operation): boolean => product.operands[1].definedBy(Parts) !== undefined;

export const isProduct = (op: Operation | undefined): boolean =>
  op !== undefined && (op.is(Matmul) || op.is(Convolution) || op.is(Attend));

/** The operands that a product reads from memory. */
export const factorsOf = (op: Operation): readonly Value[] => (op.is(Attend) ? [op.values] : op.operands);
