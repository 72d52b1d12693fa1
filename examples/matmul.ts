import { f16, f32, kernel, T, tunable } from "tilewright";
import { type Element, type MatmulOptions, matmulChecks } from "./support/matmul.ts";

/** c = a · b. Each block sums a bm × bn tile of c, bk terms at a time. */
export function matmul<D extends Element = typeof f16>(options: MatmulOptions<D> = {}) {
  const { dtype = f16 as D, transposeA, transposeB, warps = 8, stages, persistent = true, cluster } = options;
  const { bm = 128, bn = dtype === f32 ? 128 : 256, bk = dtype === f32 ? 16 : 64 } = options;
  const a = T.input(dtype, transposeA ? ["K", "M"] : ["M", "K"]);
  const b = T.input(dtype, transposeB ? ["N", "K"] : ["K", "N"]);
  return kernel("matmul", { a, b, c: T.output(dtype, ["M", "N"]) }, ({ a, b, c }, { M, N, K }) => {
    for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps, persistent, cluster })) {
      const sum = T.fragment(f32, [bm, bn], 0).named("sum");
      for (const k of T.pipelined(K.ceilDiv(bk), { stages })) {
        const left = T.shared((transposeA ? a.transposed : a).tile([m, k], [bm, bk]));
        const right = T.shared((transposeB ? b.transposed : b).tile([k, n], [bk, bn]));
        sum.set(T.gemm(left, right, { add: sum }));
      }
      T.copy(sum, c.tile([m, n], [bm, bn]));
    }
  }).withOptions(matmulChecks(options));
}

/** What `tilewright tune` searches. */
export const tunedMatmul = tunable(matmul<typeof f16>, { bm: [128, 256], bn: [128, 256], cluster: [1, 2] });
