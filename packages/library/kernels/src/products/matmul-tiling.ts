/** Chooses how one product of any sizes is shared out over the whole card. */
import type { DType } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { costOf, type Products, productTiling, type Tiling, wavesOf } from "./tiling.ts";

export interface MatmulTiling extends Tiling {
  /** Into how many parts K is cut. */
  readonly splits: number;
  /** The blocks of a cluster split each tile, and share what they copy. */
  readonly cluster?: 1 | 2 | 4;
  /** Computes cᵀ, so that bm counts the rows of `b`. */
  readonly transposed?: boolean;
  /** On by default. Blocks that have one tile each start sooner without it. */
  readonly persistent?: boolean;
}

// These are in the units of `costOf`.
/** The launch that adds the parts, and writing and reading one element of a part. */
const [launchCost, partCost] = [30e6, 20];
/** Starting in pairs, and what an element of the result costs more if it leaves in boxes with short rows. */
const [pairingCost, narrowCost] = [12e6, 3];

/** The tiles of a pair of blocks. Of so many, one leaves few blocks idle in the last wave. */
const pairedShapes = [
  ...[192, 176, 160, 144].map((bn) => ({ bm: 384, bn, warps: 12 })),
  ...[320, 288, 256, 240, 224, 208, 192, 176, 160, 144, 128].map((bn) => ({ bm: 256, bn, warps: 8 })),
];

export function matmulTiling(dtype: DType, [M, N, K]: Products["sizes"], target: TargetInfo): MatmulTiling {
  const productsOf = ({ splits, transposed }: Pick<MatmulTiling, "splits" | "transposed">): Products => ({
    dtype,
    batches: splits,
    sizes: transposed ? [N, M, Math.ceil(K / splits)] : [M, N, Math.ceil(K / splits)],
    pitch: K,
    rights: 1,
    copies: "windows",
  });
  const canPair = target.largestCluster > 1 && K % 8 === 0 && N % 8 === 0;
  const candidates = [1, 2, 3, 4, 6, 8, 16].flatMap((splits): MatmulTiling[] => [
    { ...productTiling(productsOf({ splits }), target), splits },
    ...(canPair ? [false, true] : []).flatMap((transposed) =>
      pairedShapes.map((shape) => ({ ...shape, bk: 64, cluster: 2, splits, transposed }) as const),
    ),
  ]);
  const costs = candidates.map((tiling) => {
    const { bm, bn, splits, cluster = 1, transposed } = tiling;
    const isNarrow = transposed || (bn > 256 ? bn / 2 : bn) % 64 !== 0;
    const adding = splits > 1 ? launchCost + partCost * splits * M * N : 0;
    const pairing = cluster > 1 ? pairingCost + (isNarrow ? narrowCost * M * N : 0) : 0;
    return costOf(productsOf(tiling), [bm, bn, cluster], target) * (K / splits) + adding + pairing;
  });
  const best = candidates[costs.indexOf(Math.min(...costs))];
  return { ...best, persistent: wavesOf(productsOf(best), best.bm, best.bn, target, best.cluster) > 1 };
}
