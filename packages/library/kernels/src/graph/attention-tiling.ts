/** Chooses a graph's attention tiles from its sizes and the limits of the target. */
import type { DType } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { AttentionProblem } from "@frontend/tracer";
import { type ForwardTiles, rereadsKeys } from "../attention/options.ts";
import { fitted, padded, warpsFor } from "../extents.ts";

/** Queries and keys at a time, and stages: the fastest first. */
export const attentionShapes = [
  [128, 128, 2],
  [64, 128, 2],
  [128, 64, 2],
  [64, 64, 2],
  [64, 32, 2],
  [32, 32, 2],
  [32, 16, 2],
  [32, 16, 1],
  [16, 16, 1],
];

export function attentionTiling(
  { batches, sizes: [queries, keys, D, E], estimate, score, causal }: AttentionProblem,
  { bits }: DType,
  stated: Partial<ForwardTiles>,
): ForwardTiles {
  const [L, S, bd, be] = [estimate(queries), estimate(keys), padded(D), padded(E)];
  // With small heads, two small blocks share a multiprocessor, and one's softmax runs beside the other's products.
  const isTall =
    bits === 16 &&
    (bd + be > 128 || rereadsKeys(L, S)) &&
    estimate(batches) * Math.ceil(L / 128) >= T.target.multiprocessors;
  const suits = ([bm, bn, stages]: readonly number[]): boolean => {
    const bytes = ((bm * (bd + bn) + stages * bn * (bd + be)) * bits) / 8;
    // Each thread's accumulators and scores. Unless tensor cores read them from shared memory, its factors need as much again.
    const registers = (Math.min(bm, 64) * (be + (score ? 2.25 : 1.5) * bn)) / 128;
    return (
      (isTall || bm <= 64 || stated.bm !== undefined) &&
      bytes <= 0.9 * T.target.sharedBytes &&
      registers <= (bits === 16 ? 176 : 96)
    );
  };
  const shapes = stated.bm && stated.bn ? [[stated.bm, stated.bn, 2]] : attentionShapes;
  T.require(shapes.length > 1 || suits(shapes[0]), `a block cannot hold ${stated.bm} queries and ${stated.bn} keys`);
  const [rows, columns, stages] = shapes.find(suits) ?? shapes[shapes.length - 1];
  const bm = fitted(L, 16, rows);
  // Keys are dealt evenly to the steps, unless the steps should end where the blocks of queries do.
  const bn = causal ? fitted(S, 16, columns) : padded(S / Math.ceil(S / columns));
  const takesRegisters = T.target.hasAsyncTensorCores && !T.target.hasTensorMemory;
  const holdsQueries = takesRegisters && bits === 16 && bm >= 64 && bd + be <= 128;
  return { bm, bn, warps: stated.warps ?? Math.max(4, warpsFor(bm)), stages: stated.stages ?? stages, holdsQueries };
}
