/** Where a product's scales lie in a slot of tensor memory: B's and then A's, a block for each instruction's piece and each word along K. */
import type { OpOf, Value } from "@core/ir";
import { layoutOf } from "../ir/block/types.ts";
import type { StartDot } from "../ir/schedule/ops.ts";
import { range, roundUp } from "../layout/extent.ts";
import { registerCoordinates } from "../layout/slicing.ts";
import type { MmaInstruction } from "../target/target.ts";
import type { TensorMemory } from "../target/tensor-memory.ts";

export const scalesPerWord = 4;

export interface ScaleBlock {
  readonly side: "a" | "b";
  readonly tile: Value;
  /** Its first row of A or column of B, and how many of those it has. */
  readonly first: number;
  readonly lines: number;
  /** Its first scale along K. */
  readonly group: number;
  readonly column: number;
  readonly columns: number;
}

export function scaleBlocks(product: OpOf<typeof StartDot>, mma: MmaInstruction, memory: TensorMemory): ScaleBlock[] {
  const blocks: ScaleBlock[] = [];
  let column = 0;
  for (const side of ["b", "a"] as const) {
    const [tile, axis, lines] = side === "a" ? [product.aScales, 0, mma.m] : [product.bScales, 1, product.width];
    if (!tile) continue;
    const [layout, columns] = [layoutOf(tile), roundUp(lines / memory.lanesOfWarp, memory.scaleColumns)];
    const held = new Set(registerCoordinates(layout).map((coordinates) => coordinates[axis]));
    for (const first of [...held].filter((line) => line % lines === 0))
      for (const group of range(layout.shape[1 - axis], scalesPerWord)) {
        blocks.push({ side, tile, first, lines, group, column, columns });
        column += columns;
      }
  }
  return blocks;
}
