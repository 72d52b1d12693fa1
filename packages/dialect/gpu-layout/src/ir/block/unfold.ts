/** The patches of a convolution, as a tensor that lies nowhere. */
import { attribute, defineOp, type OpOf } from "@core/ir";
import type { Im2col, TensorFacts, UnfoldingLimits } from "@core/runtime";
import { TensorType } from "./types.ts";

const { count, integers, listOf } = attribute;

/** Each is for rows and then columns, as on `graph.convolution`. */
export type Unfolding = Readonly<Record<"taps" | "strides" | "dilations" | "before" | "after", readonly number[]>>;

/**
 * Images [N, H, W, C] as [N·P·Q, R, S, C]: for each pixel of a convolution's result, what each tap sees. `pixels` is N·P·Q, and `sides`
 * are P and Q. Only a copy in a pipelined loop reads it, and only where `canUnfold` holds.
 */
export const Unfold = defineOp("block.unfold", {
  operands: { images: "one", pixels: "one", sides: "many" },
  attributes: {
    taps: listOf(count),
    strides: listOf(count),
    dilations: listOf(count),
    before: integers,
    after: integers,
  },
  results: ({ images }) => [images.type],
  verify: ({ images, sides, taps, strides, dilations, before, after }) =>
    !(
      images.type instanceof TensorType &&
      images.type.rank === 4 &&
      !images.producer &&
      [sides, taps, strides, dilations, before, after].every(({ length }) => length === 2)
    ) && "it takes a parameter of four axes, and all else in pairs",
});
export type UnfoldOp = OpOf<typeof Unfold>;

const spanOf = ({ taps, dilations }: Unfolding, axis: number): number => (taps[axis] - 1) * dilations[axis];

/** The engine walks over the places of a filter's first tap. */
export const walkOf = (unfolding: Unfolding): Im2col => ({
  lower: [1, 0].map((axis) => 0 - unfolding.before[axis]),
  upper: [1, 0].map((axis) => unfolding.after[axis] - spanOf(unfolding, axis)),
  steps: unfolding.strides.toReversed(),
});

export function canUnfold(
  unfolding: Unfolding,
  images: TensorFacts,
  { stride, corner, offset }: UnfoldingLimits,
): boolean {
  const { lower, upper, steps } = walkOf(unfolding);
  return (
    images.unitAxis === 3 &&
    images.alignment >= 16 &&
    !images.long &&
    steps.every((step) => step <= stride) &&
    [...lower, ...upper].every((at) => Math.abs(at) <= corner) &&
    [0, 1].every((axis) => spanOf(unfolding, axis) <= offset)
  );
}
