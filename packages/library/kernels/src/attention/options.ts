/** What the attention kernels may be told, and the tiles that they take where they are not. */

import { refuse } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import { option, type Tile, type TilePlace } from "@frontend/tracer";
import { padded, warpsFor } from "../extents.ts";
import { type Fields, tileFields } from "../factory.ts";
import type { Half, HalfOptions } from "../halves.ts";

/** A block holds bm queries, and bn keys. */
export interface Tiles {
  readonly bm: number;
  readonly bn: number;
  readonly warps: number;
  readonly stages: number;
}

export type AttentionSizes<Free> = Readonly<Record<"B" | "H" | "G" | "L" | "S", Free> & Record<"D" | "E", number>>;

export interface ScaleOptions<D extends Half> extends HalfOptions<D>, Partial<Tiles> {
  /** The positive factor of the scores. By default it is 1 / √(the size of a query). */
  readonly scale?: number;
}

export interface MaskOptions {
  /** A query sees the keys up to its own position. The last query stands at the last key. */
  readonly causal?: boolean;
  /** It sees only so many of those, its own included. This implies `causal`. */
  readonly window?: number;
}

/** `rows` are the queries' positions among the keys, and `columns` the keys' own. */
export interface ScorePlace extends TilePlace {
  readonly head: Tile;
}

export interface AttentionOptions<D extends Half> extends ScaleOptions<D>, MaskOptions {
  /** Changes the scaled scores, as a bias or a soft cap does. −∞ hides a key. */
  readonly score?: (scores: Tile, place: ScorePlace) => Tile;
  readonly persistent?: boolean;
}

export interface DecodingOptions<D extends Half> extends ScaleOptions<D> {
  /** Into how many parts each sequence's keys are cut. */
  readonly splits?: number;
}

const scaleFields = { ...tileFields, scale: option.positive };
export const maskedFields: Fields<ScaleOptions<Half> & MaskOptions> = {
  ...scaleFields,
  causal: option.flag,
  window: option.count,
};
export const forwardFields: Fields<AttentionOptions<Half>> = {
  ...maskedFields,
  score: option.callback,
  persistent: option.flag,
};
export const decodingFields: Fields<DecodingOptions<Half>> = { ...scaleFields, splits: option.count };

export function checkMask({ causal, window }: MaskOptions): void {
  if (window !== undefined && causal === false)
    refuse("a window is always causal", "for a window on both sides, hide the other keys in score");
}

/** By the greatest head size that each serves: bm and bn. */
type Table = readonly (readonly [size: number, bm: number, bn: number])[];

/** Tensor cores that read shared memory leave the registers to the accumulators. The others need some for their operands. */
const forward: Readonly<Record<"fromShared" | "fromRegisters", Table>> = {
  fromShared: [
    [48, 192, 96],
    [64, 192, 128],
    [128, 128, 128],
    [192, 128, 96],
    [256, 128, 64],
  ],
  fromRegisters: [
    [64, 64, 64],
    [128, 64, 32],
    [256, 64, 16],
  ],
};
const backward: typeof forward = {
  fromShared: [
    [64, 128, 128],
    [128, 64, 128],
    [256, 32, 64],
  ],
  fromRegisters: [
    [64, 32, 64],
    [128, 16, 64],
    [256, 16, 32],
  ],
};

const largestHead = 256;

const requireHeadSize = (size: number): void =>
  T.require(size <= largestHead, `a head has at most ${largestHead} elements`);

export function requireHeads({ H, G, D, E }: Pick<AttentionSizes<Tile>, "H" | "G" | "D" | "E">): void {
  requireHeadSize(Math.max(D, E));
  T.require(H.rem(G).eq(0), "the heads of k and v must divide those of q");
}

function rowFor(tables: typeof forward, size: number, { hasAsyncTensorCores }: TargetInfo): Table[number] {
  const table = hasAsyncTensorCores ? tables.fromShared : tables.fromRegisters;
  return table.find(([limit]) => size <= limit) ?? table[table.length - 1];
}

/** Whether many queries have one step of keys. Blocks then mostly copy those again, and taller ones do that less often. */
export const rereadsKeys = (queries: number, keys: number): boolean => keys <= 128 && queries >= 512;

export interface ForwardTiles extends Tiles {
  /** Whether the queries stay in registers, so that each step reads a sixth less of shared memory, and their buffer is free at once. */
  readonly holdsQueries: boolean;
}

export function forwardTiles(size: number, stated: AttentionOptions<Half>, target: TargetInfo): ForwardTiles {
  // With tensor memory an instruction has 128 rows, and a left factor from registers is stored there at each step.
  const [, rows, columns] = rowFor(forward, target.hasTensorMemory ? Math.max(size, 128) : size, target);
  const takesRegisters = target.hasAsyncTensorCores && !target.hasTensorMemory;
  // A callback needs registers of its own. So does a mask, of which three warp groups have few to spare.
  const isMasked = rows > 128 && (stated.causal || stated.window !== undefined);
  const [mostRows, mostColumns] = stated.score ? [128, 64] : [rows, isMasked ? 96 : columns];
  const { bm = Math.min(rows, mostRows), bn = Math.min(columns, mostColumns), warps = warpsFor(bm) } = stated;
  const holdsQueries = takesRegisters && !stated.score && size <= 128 && bn <= 128 && warps <= 8 && bm <= 16 * warps;
  // Small heads make short steps, and a copy engine can run further ahead of them at no cost to the warps.
  const { stages = target.hasCopyEngine && size <= 64 ? (isMasked ? 4 : 3) : 2 } = stated;
  return { bm, bn, warps, stages, holdsQueries };
}

export function backwardTiles(size: number, stated: Partial<Tiles>): Tiles {
  requireHeadSize(size);
  const [, rows, columns] = rowFor(backward, size, T.target);
  // Narrow waves pass the queries' gradient through shared memory, and RDNA's 64 KiB then hold fewer of the widest keys.
  const isCramped = size > 128 && T.target.waveSize === 32 && T.target.sharedBytes <= 65536;
  const { bm = rows, bn = isCramped ? columns / 2 : columns, warps = size > 128 ? 8 : warpsFor(bn) } = stated;
  // The keys and values stay. The scores' gradient passes through, and so does the queries', in f32.
  const fixedBytes = 2 * (2 * bn * padded(size) + bm * bn) + 4 * bm * padded(size);
  const stageBytes = 2 * (2 * bm * padded(size));
  const { stages = fixedBytes + 2 * stageBytes <= T.target.sharedBytes ? 2 : 1 } = stated;
  return { bm, bn, warps, stages };
}
