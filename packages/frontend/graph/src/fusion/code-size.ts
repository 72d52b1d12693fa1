/**
 * How much code an op becomes. The time that a vendor's compiler takes grows faster than a kernel does, so kernels have a
 * greatest size, and a model's time to compile then grows as the model does.
 */
import { type AnyOpDefinition, arith, type Operation } from "@core/ir";
import { Concat, Gather, Reduce } from "../dialect/ops.ts";

/** In additions, by NVRTC's time for long chains of each. An exact sine carries a loop for huge angles. */
const sizes = new Map<AnyOpDefinition, number>(
  (
    [
      [40, [arith.Sin, arith.Cos]],
      [28, [arith.Pow, arith.Rem]],
      [16, [Reduce]],
      [8, [arith.Erf, arith.Tanh, arith.Log, arith.Log2, Gather]],
      [4, [arith.Exp, arith.Exp2, arith.Div, arith.Sqrt, arith.Rsqrt]],
    ] as const
  ).flatMap(([size, definitions]) => definitions.map((definition) => [definition, size] as const)),
);

/** Of a segment of a concat, or a result of a kernel that has several: each has its own addresses and masks. */
export const branchSize = 8;

/** That takes about a second. It also bounds how deep lowering recurses. */
export const largestKernel = 512;

/** Of what is fused before or after a product, where a thread holds some hundred elements and not a few. */
export const largestEpilogue = 128;

export const codeSizeOf = (op: Operation): number =>
  op.is(Concat) ? branchSize * op.sources.length : (sizes.get(op.definition) ?? 1);

export const codeSizeOfAll = (ops: Iterable<Operation>): number =>
  [...ops].reduce((total, op) => total + codeSizeOf(op), 0);
