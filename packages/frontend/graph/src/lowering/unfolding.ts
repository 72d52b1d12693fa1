/** A convolution as a sum of matrix products, one for each tap, whose left factors a copy engine reads straight from the images. */
import type { TargetInfo } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { here, type Index, indexOf, type MatmulProblem, type Tile, View, whole } from "@frontend/tracer";
import { type ConvolutionOp, groupsOf } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { pinnedAll } from "../sizes/decisions.ts";
import { factsFor } from "./facts.ts";
import type { KernelArgument } from "./kernel-argument.ts";

/** The engine takes a line of the cache at a time, or half of one. Warps gather other short pixels sooner. */
const suitsEngine = (pixelBytes: number): boolean => pixelBytes === 64 || pixelBytes >= 128;

const unfoldingOf = ({ filters, strides, dilations, before, after }: ConvolutionOp): block.Unfolding => ({
  taps: pinnedAll(arrayType(filters).shape).slice(1, 3),
  ...{ strides, dilations, before, after },
});

export function isUnfolded(op: ConvolutionOp, images: KernelArgument, { unfoldingLimits }: TargetInfo): boolean {
  if (!unfoldingLimits || groupsOf(op) > 1 || images.dtype.bits > 32) return false;
  const pixelBytes = (pinnedAll(arrayType(op.filters).shape)[3] * images.dtype.bits) / 8;
  return suitsEngine(pixelBytes) && block.canUnfold(unfoldingOf(op), factsFor(images), unfoldingLimits);
}

/** `sizes` are the pixels of the result, and its two sides. */
export function factorsByTap(
  op: ConvolutionOp,
  [images, filters]: readonly View[],
  sizes: readonly Index[],
): Pick<MatmulProblem, "a" | "bs" | "segments"> {
  const unfolding = unfoldingOf(op);
  const [height, width] = unfolding.taps;
  const ofTap = (view: View, tap: Tile): View => {
    const leading = view
      .toPlacement()
      .axes.slice(3)
      .map(() => ":" as const);
    return view.at(...leading, tap.div(width), tap.rem(width));
  };
  const patches = (): View => {
    const [pixels, ...sides] = sizes.map(indexOf);
    const { base } = images.toPlacement();
    return new View(
      whole(
        here()
          .value(block.Unfold, { images: base, pixels, sides, ...unfolding })
          .named(base.name),
      ),
    );
  };
  return {
    segments: height * width,
    a: (_, tap) => ofTap(patches(), tap),
    bs: [(_, tap) => ofTap(filters, tap).transposed],
  };
}
