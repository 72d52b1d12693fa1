/** Chooses how one product of any sizes is shared out over the whole card. */
import type { DType } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { costOf, type Products, productTiling, type Tiling } from "./tiling.ts";

export interface MatmulTiling extends Tiling {
  /** Into how many parts K is cut. */
  readonly splits: number;
  /** The blocks of a cluster split each tile, and share what they copy. */
  readonly cluster?: 1 | 2 | 4;
  /** Computes cᵀ, so that bm counts the rows of `b`. */
  readonly transposed?: boolean;
}

/** In the units of `costOf`: the launch that adds the parts, writing and reading one element of a part, and starting in pairs. */
const [launchCost, partCost, pairingCost] = [30e6, 20, 12e6];

/** A pair's tile has 256 rows, and whichever of these widths leaves the fewest blocks idle in the last wave. */
const pairedWidths = [256, 224, 192, 160, 144, 128];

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
      pairedWidths.map((bn) => ({ bm: 256, bn, bk: 64, warps: 8, cluster: 2, splits, transposed }) as const),
    ),
  ]);
  const costs = candidates.map((tiling) => {
    const { bm, bn, splits, cluster = 1 } = tiling;
    const adding = splits > 1 ? launchCost + partCost * splits * M * N : 0;
    return (
      costOf(productsOf(tiling), [bm, bn, cluster], target) * (K / splits) + adding + (cluster > 1 ? pairingCost : 0)
    );
  });
  return candidates[costs.indexOf(Math.min(...costs))];
}
