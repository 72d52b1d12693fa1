import { type DType, f32, f64, i32, isFloat } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { Index, Tile, View } from "@frontend/tracer";
import { ceilDiv } from "../extents.ts";
import { positions } from "../positions.ts";
import type { Tiling } from "./tiling.ts";

export const accumulatorType = (dtype: DType): DType => (dtype === f64 ? f64 : isFloat(dtype) ? f32 : i32);

/** The factors of one tile of the result, each as a function of the step along K. */
export interface Factors {
  /** That of the right factors. */
  readonly dtype: DType;
  readonly K: Index;
  readonly left: (k: Tile) => View;
  /** Whether `left` gives its transpose. */
  readonly isLeftTransposed?: boolean;
  readonly rights: readonly ((k: Tile) => View)[];
  /** Makes the left factor from what was copied. */
  readonly prepare?: (copied: Tile, k: Tile) => Tile;
}

/** The main loop: one accumulator for each right factor, over so many steps along K, or a range of them. */
export function sumProducts(
  { dtype, K, left, isLeftTransposed, rights, prepare }: Factors,
  { bm, bn, bk, stages }: Tiling,
  steps: Index | readonly [start: Index, end: Index] = ceilDiv(K, bk),
): Tile[] {
  const sums = rights.map(() => T.fragment(accumulatorType(dtype), [bm, bn]).named("sum"));
  for (const k of T.pipelined(steps, { stages })) {
    const [copied, ...bs] = [left, ...rights].map((factor) => T.shared(factor(k)));
    const a = isLeftTransposed ? copied.transposed : copied;
    const factor = prepare ? positions(k.mul(bk), bk, 1).lt(K).select(prepare(a.load(), k), 0) : a;
    for (const [at, sum] of sums.entries()) sum.set(T.gemm(factor, bs[at], { add: sum }));
  }
  return sums.map((sum) => sum.load());
}
