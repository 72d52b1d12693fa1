import { f16, f32 } from "@core/ir";
import { sizeClassOf, type TargetInfo } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, option, type View } from "@frontend/tracer";
import { ceilDiv, roundUp } from "../extents.ts";
import { clusterField, factory, tileFields } from "../factory.ts";
import type { Half, HalfOptions } from "../halves.ts";
import { matmulChecks } from "./checks.ts";
import { gemm } from "./gemm.ts";
import { bareMatmulTiling, type MatmulTiling } from "./matmul-tiling.ts";
import { overruled, productTiling } from "./tiling.ts";

export type MatmulOptions<D extends Half> = HalfOptions<D> & Partial<MatmulTiling>;

const fields = {
  ...tileFields,
  bk: option.count,
  splits: option.count,
  cluster: clusterField,
  transposed: option.flag,
  persistent: option.flag,
};

const large = [4096, 4096, 4096] as const;

interface Choice {
  readonly tiling?: MatmulTiling;
  /** The length of the rows that the factors are first copied to, or 0 if they are read where they lie. */
  readonly pitch: number;
}

/** In elements: a vector, and a line of the cache. */
const [vector, line] = [8, 64];

/** Rows that end within a vector cannot be copied ahead. Where each is read many times, it pays to align them first. */
function choose(dtype: Half, [M, N, K]: readonly number[], target: TargetInfo): Choice {
  const isCopied = K % vector !== 0 && K >= 4 * line && Math.min(M, N) >= line && !target.processor;
  const depth = isCopied ? roundUp(K, line) : K;
  return { tiling: bareMatmulTiling(dtype, [M, N, depth], target), pitch: isCopied ? sizeClassOf(depth) : 0 };
}

/** With zeros past the end of each row. */
function align(matrix: View, copy: View, pitch: number): View {
  const tile = [8, 4 * line];
  for (const place of T.grid([ceilDiv(matrix.size(0), tile[0]), Math.ceil(pitch / tile[1])]))
    T.copy(matrix.tile(place, tile), copy.tile(place, tile));
  return copy;
}

function tiledMatmul<D extends Half>(dtype: D, stated: Partial<MatmulTiling>, pitch: number) {
  const { splits = 1 } = stated;
  const parameters = {
    a: T.input(dtype, ["M", "K"]),
    b: T.input(dtype, ["N", "K"]),
    c: T.output(dtype, ["M", "N"]),
    parts: T.scratch(f32, [splits > 1 ? splits : 0, "M", "N"]),
    alignedA: T.scratch(dtype, ["M", pitch]),
    alignedB: T.scratch(dtype, ["N", pitch]),
  };
  return kernel("matmul", parameters, ({ a, b, c, parts, alignedA, alignedB }, { M, N, K }) => {
    const [left, right] = pitch > 0 ? [align(a, alignedA, pitch), align(b, alignedB, pitch)] : [a, b];
    const tiling = productTiling({ dtype, batches: 1, sizes: large, rights: 1, copies: "windows" }, T.target);
    gemm(
      {
        batches: 1,
        sizes: [M, N, K],
        a: () => left,
        bs: [() => right.transposed],
        out: () => c,
        partials: parts,
        finish: ([sum]) => sum,
      },
      { ...tiling, splits, ...stated },
    );
  }).withOptions({ earlyLaunch: true, ...matmulChecks(dtype) });
}

/**
 * c = a · bᵀ, as a linear layer computes it. Each call takes the tiles that suit its sizes. Where those are too few to fill
 * the card, it takes split-K, and a second launch adds the partial sums, always in one order.
 */
export const matmul = factory(
  "matmul",
  fields,
  <D extends Half = typeof f16>({ dtype = f16 as D, ...stated }: MatmulOptions<D> = {}) =>
    adaptive(
      ({ M, N, K }, target) => choose(dtype, [M, N, K], target),
      ({ tiling, pitch }: Choice = { pitch: 0 }) => tiledMatmul(dtype, overruled(tiling, stated), pitch),
    ),
);
