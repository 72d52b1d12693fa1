import { f16, f32 } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, option } from "@frontend/tracer";
import { isPowerOfTwo } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half, HalfOptions } from "../halves.ts";
import { chunkScanChecks, mambaChecks } from "./checks.ts";
import { passStates, type ScanTiles, type Sizes, scanChunks, scoreChunks, sumLevels } from "./phases.ts";

export type MambaOptions<D extends Half> = HalfOptions<D> & ScanTiles;

const fields = { heads: option.count, bm: option.count, warps: option.count, stages: option.count };

const [sequences, projections] = [
  ["batch", "L", "H", T.static("P")] as const,
  ["batch", "L", "G", T.static("N")] as const,
];
const scores = ["batch", "chunks", "G", T.static("Q"), "Q"] as const;
const levels = ["batch", "H", "chunks", "Q"] as const;
const states = ["batch", "chunks", "H", "P", "N"] as const;

function checkSizes({ chunks, G, H, L, Q }: Sizes): void {
  T.require(Q >= 16 && isPowerOfTwo(Q), "Q, the steps of a chunk, must be a power of two from 16 up");
  T.require(
    H.rem(G)
      .eq(0)
      .and(chunks.eq(L.ceilDiv(Q))),
    "the groups must divide the heads, and the chunks just cover L",
  );
}

/** How many heads a block of the scan takes, so that the busiest multiprocessor ends soonest. Starting costs about one. */
function headsFor(
  { batch, chunks, G, H, Q }: Readonly<Record<keyof Sizes, number>>,
  { multiprocessors }: TargetInfo,
): number {
  const blocks = batch * chunks * G * Math.ceil(Q / 128);
  const cost = (heads: number): number => {
    const waves = (blocks * Math.ceil(H / G / heads)) / multiprocessors;
    // Blocks differ in length, so even a full wave ends raggedly.
    return Math.max(Math.ceil(waves), waves + 0.4) * (heads + 1);
  };
  return [1, 2, 4, 6, 8, 10, 12, 16, 20].reduce((best, heads) => (cost(heads) < cost(best) ? heads : best));
}

function tiledScan<D extends Half>({ dtype = f16 as D, ...tiles }: MambaOptions<D>) {
  const parameters = {
    ...{
      cb: T.input(dtype, scores),
      x: T.input(dtype, sequences),
      dt: T.input(dtype, levels),
      dA: T.input(dtype, levels),
    },
    ...{ C: T.input(dtype, projections), prev: T.input(dtype, states), D: T.input(dtype, ["H"]) },
    out: T.output(dtype, sequences),
  };
  return kernel("chunk_scan", parameters, (views, sizes) => {
    checkSizes(sizes);
    scanChunks(views, sizes, tiles);
  }).withOptions({ fastMath: true, ...chunkScanChecks(dtype) });
}

function tiledPass<D extends Half>({ dtype = f16 as D, ...tiles }: MambaOptions<D>) {
  const perHead = T.input(f32, ["H"]);
  const parameters = {
    ...{ x: T.input(dtype, sequences), B: T.input(dtype, projections), C: T.input(dtype, projections) },
    ...{ steps: T.input(dtype, ["batch", "L", "H"]), bias: perHead, A: perHead, D: perHead },
    ...{ state: T.inout(f32, ["batch", "H", "P", "N"]), out: T.output(dtype, sequences) },
    ...{
      dt: T.scratch(f32, levels),
      dA: T.scratch(f32, levels),
      cb: T.scratch(dtype, scores),
      prev: T.scratch(dtype, states),
    },
  };
  return kernel("mamba2", parameters, (views, sizes) => {
    checkSizes(sizes);
    sumLevels(views, sizes);
    scoreChunks(views, sizes);
    passStates(views, sizes);
    scanChunks(views, sizes, tiles);
  }).withOptions({ fastMath: true, earlyLaunch: true, ...mambaChecks(dtype) });
}

/** The last phase of Mamba-2's forward pass, on its own. */
export const chunkScan = factory("chunkScan", fields, <D extends Half = typeof f16>(options: MambaOptions<D> = {}) =>
  adaptive(headsFor, (heads?: number) => tiledScan({ heads, ...options })),
);

/**
 * Mamba-2's whole forward pass, with dt = softplus(steps + bias). `state` holds the state before the first
 * step, and gets that after the last. Pass Q, such as 256, and chunks = ⌈L / Q⌉.
 */
export const mamba2 = factory("mamba2", fields, <D extends Half = typeof f16>(options: MambaOptions<D> = {}) =>
  adaptive(headsFor, (heads?: number) => tiledPass({ heads, ...options })),
);
