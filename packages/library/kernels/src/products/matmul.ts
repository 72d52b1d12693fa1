import { f16, f32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, option } from "@frontend/tracer";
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

function tiledMatmul<D extends Half>(dtype: D, stated: Partial<MatmulTiling>) {
  const { splits = 1 } = stated;
  const parameters = {
    a: T.input(dtype, ["M", "K"]),
    b: T.input(dtype, ["N", "K"]),
    c: T.output(dtype, ["M", "N"]),
    parts: T.scratch(f32, [splits > 1 ? splits : 0, "M", "N"]),
  };
  return kernel("matmul", parameters, ({ a, b, c, parts }, { M, N, K }) => {
    const tiling = productTiling({ dtype, batches: 1, sizes: large, rights: 1, copies: "windows" }, T.target);
    gemm(
      {
        batches: 1,
        sizes: [M, N, K],
        a: () => a,
        bs: [() => b.transposed],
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
      ({ M, N, K }, target) => bareMatmulTiling(dtype, [M, N, K], target),
      (chosen?: MatmulTiling) => tiledMatmul(dtype, overruled(chosen, stated)),
    ),
);
