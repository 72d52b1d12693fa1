/**
 * What the graph front end is handed: the kernels that need tensor cores. Each function runs inside a kernel that is being
 * traced, and writes its grids there. A view may be ragged, and have any strides. A size is a number, or a scalar of the host
 * where the model leaves it free.
 */
import type { DType } from "@core/ir";
import type { Configuration, TargetInfo } from "@core/runtime";
import type { Index, Tile, View } from "../values/traced.ts";
import type { KernelMaker } from "./kernel.ts";

/** Which elements a tile holds. Those of its rows and columns that lie past the matrix may have any number that is not negative. */
export interface TilePlace {
  /** A scalar. */
  readonly batch: Tile;
  /** Tiles of `index`, of shape [m, 1] and [1, n], or the reverse in a tile that is transposed. */
  readonly rows: Tile;
  readonly columns: Tile;
}

/** One matrix for each batch. */
export type Matrices = (batch: Tile) => View;

/** One for each batch and segment. */
export type Segments = (batch: Tile, segment: Tile) => View;

/** A value of one of a problem's sizes to choose tiles for. The kernel then serves only those near it, so it is asked sparingly. */
export type Estimate = (size: Index) => number;

/**
 * Says that the factors are f32, and are multiplied as narrower parts: x = x₀ + x₁ / scale + x₂ / scale². A right factor is stored so,
 * with one more axis, the first.
 */
export interface Splitting {
  readonly scale: number;
  partsOf(left: Tile): Tile[];
}

/** What is known of a matrix product before its kernel is traced. Free sizes are estimates. */
export interface MatmulShape {
  /** That of the right factors. */
  readonly dtype: DType;
  readonly batches: number;
  /** M, N and K. */
  readonly sizes: readonly [number, number, number];
  /** As for the problem. */
  readonly segments?: number;
  /** How many right factors share the left one. */
  readonly rights: number;
  /** The type of `a`, if `prepare` makes the left factor from it. */
  readonly preparedFrom?: DType;
  /** How many parts each factor has, if it is split. */
  readonly parts?: number;
  /** Whether a right factor's neighbours in memory lie along N, and not along K. */
  readonly isRightAlongN?: boolean;
  /** Whether `finish` loads as much as it stores, as for a residual. */
  readonly loadsTile?: boolean;
}

/** The scratch tensor of split-K: an M×N matrix for each split, batch and right factor. */
export interface PartialSums {
  readonly dtype: DType;
  readonly splits: number;
}

export interface MatmulProblem {
  readonly batches: Index;
  /** M, N and K. */
  readonly sizes: readonly [Index, Index, Index];
  /** The result is a sum of so many products, each of K terms. It takes no `prepare` then, and no processor. */
  readonly segments?: number;
  /** M×K */
  readonly a: Segments;
  /** K×N each: one product or two, which share `a`. For a processor, one may be P×K×W instead: panels of W columns. */
  readonly bs: readonly Segments[];
  /** M×N */
  readonly out: Matrices;
  /** The tensor that `partialsFor` asked for. Without it, K is not split. */
  readonly partials?: View;
  /** Makes a tile of the left factor, in the type of the right one, from that of `a`, which has at most 32 bits. It may load. */
  readonly prepare?: (tile: Tile, place: TilePlace) => Tile;
  readonly splitting?: Splitting;
  /** What to store for the accumulators, one for each product. It may load. With split-K it runs in the second launch. */
  finish(sums: readonly Tile[], place: TilePlace): Tile;
}

/** The fields of `graph.convolution`. A row of the accumulator is a pixel of `out`, counted over all images, and the batch is 0. */
export interface ConvolutionProblem {
  readonly images: View;
  /** Of `filterShape`, or for a processor, panels of a matrix with a column for each filter. */
  readonly filters: View;
  readonly filterShape: readonly number[];
  readonly groups: number;
  /** P and Q. */
  readonly sides: readonly Index[];
  /** N·P·Q */
  readonly pixels: Index;
  readonly estimate: Estimate;
  /** [N, P, Q, F], or where its pixels are evenly spaced, a matrix with a row for each. */
  readonly out: View;
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
  readonly before: readonly number[];
  /** As for a matmul, with a row for each pixel of `images`. The filters then have one tap, and there is no padding. */
  readonly prepare?: (tile: Tile, place: TilePlace) => Tile;
  readonly splitting?: Splitting;
  finish(sums: readonly Tile[], place: TilePlace): Tile;
}

/** out = softmax(score(queries · keys)) · values, with `guarded` as on `graph.attend`. */
export interface AttentionProblem {
  readonly batches: Index;
  /** L, S, D and E. Neither D nor E is above 256. */
  readonly sizes: readonly [Index, Index, number, number];
  readonly estimate: Estimate;
  /** L×D, D×S, S×E and L×E. */
  readonly queries: Matrices;
  readonly keys: Matrices;
  readonly values: Matrices;
  readonly out: Matrices;
  /** The tensor of f32 that `partsFor` asked for, after an axis for the batches. Without it, the keys are not split. */
  readonly parts?: View;
  readonly guarded: boolean;
  /** The scores are `scale · score(products)`, with a positive scale. Left out, it changes nothing. It may load, and gives f32. */
  readonly score?: (products: Tile, place: TilePlace) => Tile;
  readonly scale: number;
  /** Makes the scores −∞ wherever the column exceeds the row plus S − L. S is then at least L. */
  readonly causal: boolean;
  /** As on `graph.attend`, with a column for so many queries. The keys beyond it need no visit. */
  readonly reach?: { readonly queries: number; readonly of: Matrices };
  /** What to store for a tile of the result. It may load. */
  finish(tile: Tile, place: TilePlace): Tile;
}

export interface KernelLibrary {
  /** Makes a kernel in the language of the functions below. */
  readonly kernel: KernelMaker;
  matmul(problem: MatmulProblem, shape: MatmulShape): void;
  /** The scratch that `matmul` wants for such a product, if split-K pays. */
  partialsFor(shape: MatmulShape, target: TargetInfo): PartialSums | undefined;
  convolution(problem: ConvolutionProblem): void;
  /** The same, for groups of one channel or a few. It takes no `prepare`, no `splitting` and no panels. */
  depthwise(problem: ConvolutionProblem): void;
  attention(problem: AttentionProblem): void;
  /** The shape of the scratch that `attention` wants for each batch, if it pays to split the keys. L is fixed, and 1 unless the values have 16 bits. Free sizes are estimates. */
  partsFor(
    batches: number,
    sizes: readonly [L: number, S: number, D: number, E: number],
    target: TargetInfo,
  ): readonly number[] | undefined;
  /** What a tuner may try. The first states nothing. */
  readonly tilings: Readonly<Record<"product" | "attention", readonly Configuration[]>>;
  /** The same kernels with one of those. They refuse it where it does not fit. */
  tiled(tiling: Configuration): KernelLibrary;
}
