/** Chooses how a matrix product is shared out over the whole card: its tiles, split-K and clusters. */
import type { DType } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { costOf, fits, type Products, pairingCost, productTiling, type Tiling, wavesOf, wouldSpill } from "./tiling.ts";

export interface MatmulTiling extends Tiling {
  /** Split-K: into how many parts K is cut. */
  readonly splits: number;
  /** The blocks of a cluster split each tile, and share what they copy. */
  readonly cluster?: 1 | 2 | 4;
  /** Computes cᵀ, so that bm counts the rows of `b`. */
  readonly transposed?: boolean;
  /** On by default. Blocks that have one tile each start sooner without it. */
  readonly persistent?: boolean;
}

export interface Matmuls extends Products {
  /** Whether there is memory for split-K's partial sums. */
  readonly maySplit: boolean;
  /** Whether a callback finishes the accumulators. It takes registers, and time that the formula does not know. */
  readonly hasEpilogue: boolean;
}

// These are in the units of `costOf`.
/** The launch that adds the partial sums, and writing and reading one element of those. */
const [launchCost, partialCost] = [30e6, 20];
/** What an element of the result costs more if it leaves in boxes with short rows. */
const narrowCost = 3;

/** With an epilogue, split-K and clusters must promise to save this share of the time. */
const clearGain = 0.1;

const splitCounts = [1, 2, 3, 4, 6, 8, 16];

/** The tiles of a pair of blocks. Of so many, one leaves few blocks idle in the last wave. */
const pairedShapes = [
  ...[192, 176, 160, 144].map((bn) => ({ bm: 384, bn, warps: 12 })),
  ...[320, 288, 256, 240, 224, 208, 192, 176, 160, 144, 128].map((bn) => ({ bm: 256, bn, warps: 8 })),
];

/** In tensor memory, a pair's product of this tile is one instruction for both blocks. */
const isOneInstruction = ({ bm, bn }: Pick<Tiling, "bm" | "bn">): boolean => bm === 256 && bn <= 256 && bn % 32 === 0;

/** The products that the first launch computes. Each split counts as a batch. */
function sharedOut(matmuls: Matmuls, { splits, transposed }: Pick<MatmulTiling, "splits" | "transposed">): Products {
  const [M, N, K] = matmuls.sizes;
  const { pitch = K } = matmuls;
  const share = Math.ceil(K / splits);
  const whole = { ...matmuls, batches: matmuls.batches * splits, pitch };
  return transposed ? { ...whole, sizes: [N, M, share], isRightAlongN: false } : { ...whole, sizes: [M, N, share] };
}

function pairedTilings(matmuls: Matmuls, splits: number, target: TargetInfo): MatmulTiling[] {
  const { dtype, sizes, segment = 0, rights, preparedFrom, hasEpilogue } = matmuls;
  // A pair shares its copies by multicast, which takes rows of whole vectors.
  const isAligned = sizes[1] % 8 === 0 && sizes[2] % 8 === 0 && segment % 64 === 0;
  if (!target.hasMulticast || dtype.bits !== 16 || preparedFrom || !isAligned) return [];
  const shapes = (target.hasTensorMemory ? pairedShapes.filter(isOneInstruction) : pairedShapes).filter(
    ({ bm, bn }) => !hasEpilogue || (fits(matmuls, [bm / 2, bn], target) && !wouldSpill(matmuls, [bm / 2, bn])),
  );
  return (rights === 1 ? [false, true] : [false]).flatMap((transposed) =>
    shapes.map((shape) => ({ ...shape, bk: 64, cluster: 2, splits, transposed })),
  );
}

function totalCost(matmuls: Matmuls, tiling: MatmulTiling, target: TargetInfo): number {
  const { bm, bn, splits, cluster = 1, transposed } = tiling;
  const [M, N, K] = matmuls.sizes;
  const results = matmuls.batches * M * N;
  const isNarrow = transposed || (bn > 256 ? bn / 2 : bn) % 64 !== 0;
  const adding = splits > 1 ? launchCost + partialCost * splits * matmuls.rights * results : 0;
  const pairing = cluster > 1 ? pairingCost + (isNarrow ? narrowCost * results : 0) : 0;
  return costOf(sharedOut(matmuls, tiling), [bm, bn, cluster], target) * (K / splits) + adding + pairing;
}

export function matmulTiling(matmuls: Matmuls, target: TargetInfo): MatmulTiling {
  const candidates = (matmuls.maySplit ? splitCounts : [1]).flatMap((splits) => [
    { ...productTiling(sharedOut(matmuls, { splits }), target), splits },
    ...pairedTilings(matmuls, splits, target),
  ]);
  const costs = candidates.map((tiling) => totalCost(matmuls, tiling, target));
  // The first has neither split-K nor clusters.
  if (matmuls.hasEpilogue) costs[0] *= 1 - clearGain;
  return candidates[costs.indexOf(Math.min(...costs))];
}

/** For a product with no callbacks. Its grid is persistent only if some block gets a second tile. */
export function bareMatmulTiling(dtype: DType, sizes: Matmuls["sizes"], target: TargetInfo): MatmulTiling {
  const matmuls: Matmuls = {
    dtype,
    batches: 1,
    sizes,
    rights: 1,
    copies: "windows",
    maySplit: true,
    hasEpilogue: false,
  };
  const tiling = matmulTiling(matmuls, target);
  const { bm, bn, cluster } = tiling;
  return { ...tiling, persistent: wavesOf(sharedOut(matmuls, tiling), bm, bn, target, cluster) > 1 };
}
