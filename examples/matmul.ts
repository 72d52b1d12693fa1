import { type bf16, f16, f32, kernel, T, tunable } from "tilewright";

type Element = typeof f16 | typeof bf16 | typeof f32;

export interface MatmulOptions<D extends Element> {
  readonly dtype?: D;
  /** The tile: each block sums a bm × bn part of c, bk terms at a time. */
  readonly bm?: number;
  readonly bn?: number;
  readonly bk?: number;
  readonly warps?: number;
  readonly stages?: number;
  readonly persistent?: boolean;
  readonly cluster?: 1 | 2;
  /** Takes a as [K, M]. */
  readonly transposeA?: boolean;
  /** Takes b as [N, K]. */
  readonly transposeB?: boolean;
}

/** c = a · b */
export function matmul<D extends Element = typeof f16>(options: MatmulOptions<D> = {}) {
  const { dtype = f16 as D, transposeA, transposeB, warps = 8, stages, persistent = true, cluster } = options;
  const { bm = 128, bn = dtype === f32 ? 128 : 256, bk = dtype === f32 ? 16 : 64 } = options;
  return kernel(
    "matmul",
    {
      a: T.input(dtype, transposeA ? ["K", "M"] : ["M", "K"]),
      b: T.input(dtype, transposeB ? ["N", "K"] : ["K", "N"]),
      c: T.output(dtype, ["M", "N"]),
    },
    ({ a, b, c }, { M, N, K }) => {
      for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps, persistent, cluster })) {
        const sum = T.fragment(f32, [bm, bn], 0);
        for (const k of T.pipelined(K.ceilDiv(bk), { stages })) {
          const left = T.shared((transposeA ? a.transposed : a).tile([m, k], [bm, bk]));
          const right = T.shared((transposeB ? b.transposed : b).tile([k, n], [bk, bn]));
          sum.set(T.gemm(left, right, { add: sum }));
        }
        T.copy(sum, c.tile([m, n], [bm, bn]));
      }
    },
  ).withOptions({
    examples: [
      { M: 128, N: 256, K: 128 },
      { M: 136, N: 264, K: 72 },
      { M: 127, N: 255, K: 65 },
    ],
    flops: ({ M, N, K }) => 2 * M * N * K,
    reference({ a, b }, { M, N, K }) {
      const c = new Float64Array(M * N);
      for (let m = 0; m < M; m++) {
        for (let k = 0; k < K; k++) {
          const left = a.values[transposeA ? k * M + m : m * K + k];
          for (let n = 0; n < N; n++) c[m * N + n] += left * b.values[transposeB ? n * K + k : k * N + n];
        }
      }
      return { c };
    },
  });
}

/** What `tilewright tune` searches. */
export const tunedMatmul = tunable(matmul<typeof f16>, { bm: [128, 256], bn: [128, 256], cluster: [1, 2] });
