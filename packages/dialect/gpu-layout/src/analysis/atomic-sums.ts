import { type AtomicOp, isPlainSum } from "../ir/block/scatter.ts";
import { TensorType, tileType } from "../ir/block/types.ts";
import type { Target } from "../target/target.ts";

/** How many neighbours one instruction of the atomic could update. */
export const longestSumOf = (op: AtomicOp, { longestAtomicSum }: Target): number =>
  (isPlainSum(op) && op.base.type instanceof TensorType && longestAtomicSum?.(tileType(op.value).element)) || 1;
