import { type DType, f32, f64, i32, isFloat } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { Tile, View } from "@frontend/tracer";
import { positions } from "../positions.ts";
import type { Tiling } from "./tiling.ts";

/** For each right factor, the sum over the steps of its product with the left one, which `prepare` may make from what was copied. */
export function sumProducts(
  { bm, bn, bk, stages }: Tiling,
  depth: number | Tile,
  dtype: DType,
  left: (k: Tile) => View,
  rights: readonly ((k: Tile) => View)[],
  prepare?: (copied: Tile, k: Tile) => Tile,
): Tile[] {
  const sums = rights.map(() => T.fragment(dtype === f64 ? f64 : isFloat(dtype) ? f32 : i32, [bm, bn]).named("sum"));
  for (const k of T.pipelined(typeof depth === "number" ? Math.ceil(depth / bk) : depth.ceilDiv(bk), { stages })) {
    const [a, ...bs] = [left, ...rights].map((factor) => T.shared(factor(k)));
    const factor = prepare ? positions(k.mul(bk), bk, 1).lt(depth).select(prepare(a.load(), k), 0) : a;
    for (const [at, sum] of sums.entries()) sum.set(T.gemm(factor, bs[at], { add: sum }));
  }
  return sums.map((sum) => sum.load());
}
