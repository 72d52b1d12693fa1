import { f16, f32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, option } from "@frontend/tracer";
import { clusterField, factory, tileFields } from "../factory.ts";
import type { Half, HalfOptions } from "../halves.ts";
import { matmulChecks } from "./checks.ts";
import { type MatmulTiling, matmulTiling } from "./matmul-tiling.ts";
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
  const { splits = 1, cluster, transposed, persistent = true } = stated;
  const parameters = {
    a: T.input(dtype, ["M", "K"]),
    b: T.input(dtype, ["N", "K"]),
    c: T.output(dtype, ["M", "N"]),
    parts: T.scratch(f32, [splits > 1 ? splits : 0, "M", "N"]),
  };
  return kernel("matmul", parameters, ({ a, b, c, parts }, { M, N, K }) => {
    const tiling = productTiling({ dtype, batches: 1, sizes: large, rights: 1, copies: "windows" }, T.target);
    const { bm, bn, bk, warps, stages } = { ...tiling, ...stated };
    const steps = K.ceilDiv(bk);
    const share = steps.ceilDiv(splits);

    const [[first, rows], [second, columns]] = transposed
      ? ([
          [b, N],
          [a, M],
        ] as const)
      : ([
          [a, M],
          [b, N],
        ] as const);

    for (const [m, n, split] of T.grid([rows.ceilDiv(bm), columns.ceilDiv(bn), splits], {
      warps,
      persistent,
      cluster,
    })) {
      const sum = T.fragment(f32, [bm, bn]).named("sum");
      const start = split.mul(share);
      for (const k of T.pipelined(splits > 1 ? [start, start.add(share).minimum(steps)] : steps, { stages })) {
        const [left, right] = [T.shared(first.tile([m, k], [bm, bk])), T.shared(second.tile([n, k], [bn, bk]))];
        sum.set(T.gemm(left, right.transposed, { add: sum }));
      }
      const out = splits > 1 ? parts.at(split) : c;
      T.copy(sum, (transposed ? out.transposed : out).tile([m, n], [bm, bn]));
    }
    if (splits === 1) return;

    const strip = [4, 128];
    for (const point of T.grid([M.ceilDiv(strip[0]), N.ceilDiv(strip[1])])) {
      const terms = Array.from({ length: splits }, (_, split) => parts.at(split).tile(point, strip).load());
      c.tile(point, strip).set(terms.reduce((sum, term) => sum.add(term)));
    }
  }).withOptions({ earlyLaunch: true, ...matmulChecks(dtype) });
}

/**
 * c = a · bᵀ, as a linear layer computes it. Each call takes the tiles that suit its sizes. Where those are too few to fill
 * the card, K is split too, and a second launch adds the parts, always in one order.
 */
export const matmul = factory(
  "matmul",
  fields,
  <D extends Half = typeof f16>({ dtype = f16 as D, ...stated }: MatmulOptions<D> = {}) =>
    adaptive(
      ({ M, N, K }, target) => matmulTiling(dtype, [M, N, K], target),
      (chosen?: MatmulTiling) => tiledMatmul(dtype, overruled(chosen, stated)),
    ),
);
