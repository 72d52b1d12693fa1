/** Products of 8-bit factors, with the scales that undo their quantisation. Both factors should have K along their rows. */

import { f8e4m3, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f16, f32, i8, i32 } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type Option, option, type Tile, type View } from "@frontend/tracer";
import { warpsFor } from "../extents.ts";
import { clusterField, factory } from "../factory.ts";
import type { Half, HalfOptions } from "../halves.ts";
import { blockScaledChecks, scaledChecks } from "./checks.ts";
import { costOf, type Products, pairingCost } from "./tiling.ts";

export type Byte = typeof f8e4m3 | typeof f8e5m2 | typeof f8e4m3fnuz | typeof f8e5m2fnuz | typeof i8;

export interface EightBitOptions<D extends Half, F extends Byte> extends HalfOptions<D> {
  /** The type of `a` and `b`: f8e4m3 by default. `dtype` is that of `c`. */
  readonly factors?: F;
  /** A block's tile is bm rows by so many panels of 128 columns. */
  readonly bm?: number;
  readonly panels?: number;
  readonly warps?: number;
  readonly stages?: number;
  /** The blocks of a cluster split each tile, and share what they copy. */
  readonly cluster?: 1 | 2 | 4;
}

type ScaledOptions<D extends Half, F extends Byte> = EightBitOptions<D, F> & { readonly scales?: "tensors" | "rows" };

/** The options of any product of 8-bit factors that has a scale for each, or for each of their rows. */
export const scalingFields: Readonly<Record<"factors" | "scales", Option>> = {
  factors: option.oneOf([f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz, i8], "an 8-bit float or i8"),
  scales: option.oneOf(["tensors", "rows"]),
};

const fields = {
  factors: scalingFields.factors,
  bm: option.count,
  panels: option.count,
  warps: option.count,
  stages: option.count,
  cluster: clusterField,
};
const scaledFields = { ...fields, ...scalingFields };

/** The side of a block of scales, and so of a panel and of a step along K. */
const side = 128;

interface Product {
  readonly a: View;
  readonly b: View;
  readonly c: View;
  /** What the product of one step is multiplied by: a factor for each row, and one for each panel. */
  stepScales?(row: Tile, columns: readonly Tile[], k: Tile | number, bm: number): View[];
  /** What the accumulator is multiplied by. */
  scale?(row: Tile, column: Tile, bm: number): Tile;
}

/** A tensor core sums 8-bit floats in fewer bits than f32 has, so each step's product is added apart, a panel at a time. */
function multiply(
  { a, b, c, stepScales, scale }: Product,
  [M, N, K]: readonly Tile[],
  options: EightBitOptions<Half, Byte>,
): void {
  // Only operands that stay in shared memory leave the registers for two panels of accumulators.
  // In tensor memory one panel's steps alternate, and are added beside the next step's product.
  const { hasAsyncTensorCores, hasTensorMemory } = T.target;
  const {
    bm = hasAsyncTensorCores ? 128 : 64,
    panels = hasAsyncTensorCores && !hasTensorMemory ? 2 : 1,
    stages,
    cluster,
  } = options;
  const { warps = hasAsyncTensorCores ? warpsFor(bm / (cluster ?? 1)) : 8 } = options;
  const isExact = a.dtype === i8 && !stepScales;
  for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(panels * side)], { warps, persistent: true, cluster })) {
    const row = m.mul(bm);
    const columns = Array.from({ length: panels }, (_, at) => n.mul(panels).add(at).mul(side));
    const sums = columns.map(() => T.fragment(isExact ? i32 : f32, [bm, side]).named("sum"));
    // Scales are loaded a step ahead.
    const ahead = stepScales?.(row, columns, 0, bm).map((view) => T.fragment(view.load())) ?? [];
    for (const k of T.pipelined(K.ceilDiv(side), { stages })) {
      const left = T.shared(a.tile([m, k], [bm, side]));
      const right = T.shared(b.tile([n, k], [panels * side, side]));

      const scales = ahead.slice(1).map((ofPanel) => ahead[0].mul(ofPanel));
      for (const [at, view] of stepScales?.(row, columns, k.add(1), bm).entries() ?? []) ahead[at].set(view);
      for (const [at, sum] of sums.entries()) {
        const product = T.gemm(left, right.tile([at, 0], [side, side]).transposed, isExact ? { add: sum } : {});
        sum.set(isExact ? product : scales[at] ? product.to(f32).fma(scales[at], sum) : product.add(sum));
      }
    }
    const results = sums.map((sum, at) => (scale ? sum.to(f32).mul(scale(row, columns[at], bm)) : sum));
    for (const [at, result] of results.entries()) T.copy(result, c.tileAt([row, columns[at]], [bm, side]));
  }
}

/** The cost formula was fitted to 16-bit factors, so a smaller share of the time than this is within its error here. */
const leastGain = 0.01;

/** A pair of blocks fetches less from L2 at each step, and takes longer to start. */
function pairingPays(
  [M, N, K]: Products["sizes"],
  { panels = 2 }: EightBitOptions<Half, Byte>,
  target: TargetInfo,
): boolean {
  if (!target.hasMulticast || M <= side) return false;
  // Two 8-bit elements take as long to fetch and to multiply as one of 16 bits.
  const products: Products = { dtype: f16, batches: 1, sizes: [M, N, K / 2], rights: 1, copies: "windows" };
  const [alone, paired] = [1, 2].map(
    (blocks) => costOf(products, [blocks * side, panels * side, blocks], target) * (K / 2),
  );
  return paired + pairingCost < (1 - leastGain) * alone;
}

/** c = (aScale · a) · (bScale · b)ᵀ, with one scale for each factor, or with `scales: "rows"`, for each of their rows. */
export const scaledMatmul = factory(
  "scaledMatmul",
  scaledFields,
  <D extends Half = typeof f16, F extends Byte = typeof f8e4m3>(options: ScaledOptions<D, F> = {}) =>
    adaptive(
      ({ M, N, K }, target) => !options.bm && options.cluster !== 1 && pairingPays([M, N, K], options, target),
      (isPaired?: boolean) => scaledProduct<D, F>(isPaired ? { bm: 2 * side, cluster: 2, ...options } : options),
    ),
);

function scaledProduct<D extends Half, F extends Byte>(options: ScaledOptions<D, F>) {
  const { dtype = f16 as D, factors = f8e4m3 as F, scales = "tensors" } = options;
  const byRows = scales === "rows";
  const parameters = {
    a: T.input(factors, ["M", "K"]),
    b: T.input(factors, ["N", "K"]),
    aScale: T.input(f32, [byRows ? "M" : 1]),
    bScale: T.input(f32, [byRows ? "N" : 1]),
    c: T.output(dtype, ["M", "N"]),
  };
  return kernel("scaled_matmul", parameters, ({ a, b, c, aScale, bScale }, { M, N, K }) => {
    const scale = (row: Tile, column: Tile, bm: number): Tile =>
      byRows
        ? aScale
            .tileAt([row], [bm])
            .expand(1)
            .mul(bScale.tileAt([column], [side]))
        : aScale.at(0).mul(bScale.at(0));
    multiply({ a, b, c, scale }, [M, N, K], options);
  }).withOptions(scaledChecks(dtype, factors, byRows));
}

function makeBlockScaledMatmul<D extends Half = typeof f16, F extends Byte = typeof f8e4m3>(
  options: EightBitOptions<D, F> = {},
) {
  const { dtype = f16 as D, factors = f8e4m3 as F } = options;
  const parameters = {
    a: T.input(factors, ["M", "K"]),
    b: T.input(factors, ["N", "K"]),
    aScale: T.input(f32, ["M", "steps"]),
    bScale: T.input(f32, ["panels", "steps"]),
    c: T.output(dtype, ["M", "N"]),
  };
  return kernel("block_scaled_matmul", parameters, ({ a, b, c, aScale, bScale }, { M, N, K, steps, panels }) => {
    T.require(
      steps.eq(K.ceilDiv(side)).and(panels.eq(N.ceilDiv(side))),
      `each scale must serve ${side} of K, and each of bScale ${side} of N`,
    );
    const stepScales = (row: Tile, columns: readonly Tile[], k: Tile | number, bm: number): View[] => [
      aScale.tileAt([row, k], [bm, 1]),
      ...columns.map((column) => bScale.at(column.div(side), k)),
    ];
    multiply({ a, b, c, stepScales }, [M, N, K], options);
  }).withOptions(blockScaledChecks(dtype, factors));
}

/** The same with a scale for each 1 × 128 of `a`, and for each 128 × 128 of `b`. */
export const blockScaledMatmul = factory("blockScaledMatmul", fields, makeBlockScaledMatmul);
