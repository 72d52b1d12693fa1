/** Chooses a product's tiles from the sizes of a problem and the limits of the target. */

import type { DType } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import { fitted, roundUp, warpsFor } from "../extents.ts";

export interface Tiling {
  readonly bm: number;
  readonly bn: number;
  readonly bk: number;
  readonly warps: number;
  /** Left out, the most that fit. */
  readonly stages?: number;
}

export interface Products {
  readonly dtype: DType;
  readonly batches: number;
  readonly sizes: readonly [M: number, N: number, K: number];
  /** How far apart the rows of the factors lie, if that is not K. */
  readonly pitch?: number;
  /** How many terms of K lie together, if not all. A step takes those of one segment. */
  readonly segment?: number;
  /** How many right factors share the left one. */
  readonly rights: number;
  /** How the factors reach shared memory: whole, or gathered by the warps that compute, in vectors or one by one. */
  readonly copies: "windows" | "runs" | "elements";
  /** The type of what is copied, if the left factor is made from that in registers. */
  readonly preparedFrom?: DType;
  /** How many parts each factor has, if it is split. */
  readonly parts?: number;
  /** As for a graph's product. */
  readonly isRightAlongN?: boolean;
  readonly loadsTile?: boolean;
}

/** The larger first, which wins a tie. */
export const productShapes = [
  [192, 192],
  [128, 256],
  [128, 192],
  [128, 128],
  [128, 96],
  [128, 64],
  [64, 128],
  [64, 64],
  [64, 32],
  [64, 16],
];

/** What fetching an element costs, and a step of the loop, in multiply-adds. Fitted to times on an H100. */
const [fetchCost, stepCost] = [128, 1024];

/** Where the tensor cores set the pace, the card's power does too: what a multiply-add costs then, and an element. */
const [busyCost, busyFetchCost] = [2.2, 28];

/** What a launch takes longer to start if its blocks are in pairs. */
export const pairingCost = 12e6;

/** How many accumulators a block should hold at most. The largest tiles have a long epilogue, which only a long K pays for. */
function mostAccumulators({ dtype, sizes: [, N, K], copies, parts }: Products, target: TargetInfo): number {
  if (dtype.bits === 64 || copies === "elements") return 128 * 64;
  // Only operands that stay in shared memory leave the registers to the accumulators.
  if (parts || dtype.bits !== 16 || copies === "runs" || !target.hasAsyncTensorCores) return 128 * 128;
  // Rows that end within a vector are moved element by element, which takes registers too.
  return K < 512 || N % 8 !== 0 || K % 8 !== 0 ? 128 * 192 : 192 * 192;
}

/** A copy engine is slower where rows start within a line of the cache, and far slower within a sector. Within a word, threads load each element. */
function rowCost({ dtype, sizes: [, N, K], pitch = K, isRightAlongN }: Products, bn: number): number {
  const costAt = (bytes: number): number =>
    bytes % 128 === 0 ? 0 : bytes % 32 === 0 ? 232 : bytes % 4 === 0 ? 345 : 690;
  // A wide tile that is no whole lines is copied in short rows.
  const isInShortRows = isRightAlongN && bn < N && bn * dtype.bits > 1024 && (bn * dtype.bits) % 1024 !== 0;
  return isInShortRows ? costAt(16) : costAt((pitch * dtype.bits) / 8);
}

export const wavesOf = (
  { batches, sizes: [M, N] }: Products,
  bm: number,
  bn: number,
  { multiprocessors }: TargetInfo,
  cluster = 1,
): number => Math.ceil((batches * Math.ceil(M / bm) * Math.ceil(N / bn)) / Math.floor(multiprocessors / cluster));

/** What the busiest multiprocessor has to do for each element of K. A cluster's blocks share the accumulators and the copies. */
export function costOf(products: Products, [bm, bn, cluster = 1]: readonly number[], target: TargetInfo): number {
  const { parts = 1 } = products;
  const slowing = target.hasTensorMemory && (bm / cluster) % 128 !== 0 ? 2 : 1;
  const terms = (slowing * parts * (parts + 1)) / 2;
  const [accumulators, rows] = [(terms * bm * bn * products.rights) / cluster, (bm + bn * products.rights) / cluster];
  // A row that a neighbour fetches still lands here.
  const moved = (parts * (rows + bm / cluster + bn * products.rights)) / 2;
  const copying = target.hasCopyEngine && products.copies === "windows" ? rowCost(products, bn) * rows : 0;
  return (
    wavesOf(products, bm, bn, target, cluster) *
    Math.max(accumulators + fetchCost * moved + stepCost, busyCost * accumulators + busyFetchCost * moved, copying)
  );
}

export const fits = (products: Products, [bm, bn]: readonly number[], target: TargetInfo): boolean =>
  Math.max(bm, 128) * bn * products.rights <= mostAccumulators(products, target);

/** Three groups of warps have no registers for what an epilogue loads, which only a long K makes up for. */
export const wouldSpill = ({ loadsTile, sizes }: Products, [bm, bn]: readonly number[]): boolean =>
  loadsTile === true && bm > 128 && bn > 64 && sizes[2] < 1024;

/** No larger than the result. A product of taps has a long K, and so gains from each 32 columns that it leaves out. */
function cutToSize({ sizes: [M, N], segment }: Products, [bm, bn]: readonly number[]): number[] {
  return [fitted(M, 16, bm), Math.min(fitted(N, 16, bn), segment || N <= 96 ? roundUp(N, 32) : bn)];
}

function cheapestShape(products: Products, target: TargetInfo): readonly number[] {
  const { copies, dtype, preparedFrom, pitch = products.sizes[2] } = products;
  // A tall tile that is cut narrow may fit, but only if no factor passes through registers.
  const isLean =
    copies === "windows" && dtype.bits === 16 && pitch % 8 === 0 && !preparedFrom && target.hasAsyncTensorCores;
  return productShapes
    .filter((shape) => fits(products, isLean ? [shape[0], cutToSize(products, shape)[1]] : shape, target))
    .map((shape) => cutToSize(products, shape))
    .filter((shape) => !wouldSpill(products, shape))
    .reduce((best, shape) => (costOf(products, shape, target) < costOf(products, best, target) ? shape : best));
}

/** What is stated stays, and the rest follows from it. */
export function statedTiling(products: Products, stated: Partial<Tiling> & { cluster?: number } = {}): Tiling {
  const shape = stated.bm && stated.bn ? [stated.bm, stated.bn] : undefined;
  const part = shape?.with(0, shape[0] / (stated.cluster ?? 1));
  if (part) T.require(fits(products, part, T.target), `a block cannot hold the accumulators of ${part.join("×")}`);
  return { ...productTiling(products, T.target, shape), ...stated };
}

export function productTiling(
  products: Products,
  target: TargetInfo,
  [bm, bn] = cheapestShape(products, target),
): Tiling {
  const {
    dtype: { bits },
    sizes: [, , all],
    segment,
    rights,
    copies,
    preparedFrom,
    parts = 1,
  } = products;

  const K = segment ?? all;
  const rows = (bm * (preparedFrom?.bits ?? bits)) / bits + bn * rights * parts;
  // Warps that gather pause to do so, and a second block on the multiprocessor fills those pauses.
  const isPaired = copies !== "windows" && parts === 1 && wavesOf(products, bm, bn, target) > 1;
  const room = target.sharedBytes / (isPaired ? 2 : 1);
  // A small tile takes longer steps, each of which then has enough work to hide its waits.
  const rowBytes = 2 ** Math.floor(Math.log2(Math.min(room / 3, 48 * 1024) / rows));
  let bk = fitted(
    K,
    Math.max(16, 256 / bits),
    (8 * Math.min(rowBytes, copies === "elements" ? 64 : preparedFrom ? 128 : 512)) / bits,
  );
  // An engine takes nearly as long over half a line as over a whole one, which for each segment counts for more than some zeros.
  const leastBits = segment && (segment * bits) % 512 !== 0 ? 1024 : 512;
  while (bk * bits > leastBits && roundUp(K, bk) > 1.125 * K) bk /= 2;
  // Gathering a zero costs what an element does, and of two steps, as in an image's first layer, the second may be mostly those.
  if (copies === "runs" && bits === 16 && K > 32 && K <= 48) bk = 16;
  // With no operand in its registers, one warp group holds the whole tile.
  const warps = isPaired && bits <= 16 && target.hasAsyncTensorCores ? 4 : Math.max(4, warpsFor(bm));
  if (copies === "windows") return { bm, bn, bk, warps };
  // An eighth of the room is left for the result on its way out.
  const fitting = Math.floor((7 * room) / (rows * bk * bits));
  return { bm, bn, bk, warps, stages: Math.max(2, Math.min(fitting, 4)) };
}

type Clustered = { readonly cluster?: number };

/** A stated side voids the choice, whose other fields suit another tile. So does a cluster too small to hold the chosen tile. */
export const overruled = <Stated extends Partial<Tiling> & Clustered>(
  chosen: (Tiling & Clustered) | undefined,
  stated: Stated,
): Stated =>
  stated.bm || stated.bn || (stated.cluster ?? Infinity) < (chosen?.cluster ?? 1) ? stated : { ...chosen, ...stated };
