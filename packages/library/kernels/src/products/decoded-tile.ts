import type { TargetInfo } from "@core/runtime";
import { fitted } from "../extents.ts";

/** The tile of a product that decodes its weights in registers: up to `tallest` rows, and narrow enough to fill the card. */
export function decodedTile(
  { M, N }: { readonly M: number; readonly N: number },
  { hasAsyncTensorCores, multiprocessors }: Pick<TargetInfo, "hasAsyncTensorCores" | "multiprocessors">,
  tallest: number,
): { bm: number; bn: number } {
  const bm = fitted(M, 16, tallest);
  const widest = !hasAsyncTensorCores ? 64 : bm <= 32 ? 256 : 128;
  return { bm, bn: fitted((N * Math.ceil(M / bm)) / multiprocessors, 64, widest) };
}
