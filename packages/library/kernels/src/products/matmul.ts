import { f16, f32 } from "@core/ir";
import { adaptive } from "@dialect/gpu-layout/lang";
import { kernel, T } from "@frontend/tile-dsl";
import type { Half, HalfOptions } from "../halves.ts";
import { matmulChecks } from "./checks.ts";
import { overruled, productTiling, type SplitTiling, splitTiling } from "./tiling.ts";

/** The blocks of a `cluster` split each tile, and share what they copy. */
type Tiles = Partial<SplitTiling> & { readonly cluster?: 1 | 2 | 4 };
export type MatmulOptions<D extends Half> = HalfOptions<D> & Tiles;

const large = [4096, 4096, 4096] as const;

function tiledMatmul<D extends Half>(dtype: D, stated: Tiles) {
  const { splits = 1, cluster } = stated;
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

    for (const [m, n, split] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn), splits], { warps, persistent: true, cluster })) {
      const sum = T.fragment(f32, [bm, bn]).named("sum");
      const first = split.mul(share);
      for (const k of T.pipelined(splits > 1 ? [first, first.add(share).minimum(steps)] : steps, { stages })) {
        const [left, right] = [T.shared(a.tile([m, k], [bm, bk])), T.shared(b.tile([n, k], [bn, bk]))];
        sum.set(T.gemm(left, right.transposed, { add: sum }));
      }
      T.copy(sum, (splits > 1 ? parts.at(split) : c).tile([m, n], [bm, bn]));
    }
    if (splits === 1) return;

    const [rows, columns] = [4, 128];
    for (const point of T.grid([M.ceilDiv(rows), N.ceilDiv(columns)])) {
      const terms = Array.from({ length: splits }, (_, split) => parts.at(split).tile(point, [rows, columns]).load());
      c.tile(point, [rows, columns]).set(terms.reduce((sum, term) => sum.add(term)));
    }
  }).withOptions({ earlyLaunch: true, ...matmulChecks(dtype) });
}

/**
 * c = a · bᵀ, as a linear layer computes it. Each call takes the tiles that suit its sizes. Where those are too few to fill
 * the card, K is split too, and a second launch adds the parts, always in one order.
 */
export const matmul = <D extends Half = typeof f16>({ dtype = f16 as D, ...stated }: MatmulOptions<D> = {}) =>
  adaptive(
    ({ M, N, K }, target) => splitTiling(dtype, [M, N, K], target),
    (chosen?: SplitTiling) => tiledMatmul(dtype, overruled(chosen, stated)),
  );
