/** The options of `examples/matmul.ts`, and what `tilewright verify` checks it against. */
import type { bf16, f16, f32, HostArray } from "tilewright";

export type Element = typeof f16 | typeof bf16 | typeof f32;

export interface MatmulOptions<D extends Element> {
  readonly dtype?: D;
  readonly bm?: number;
  readonly bn?: number;
  readonly bk?: number;
  readonly warps?: number;
  readonly stages?: number;
  readonly persistent?: boolean;
  readonly cluster?: 1 | 2 | 4;
  /** Takes a as [K, M]. */
  readonly transposeA?: boolean;
  /** Takes b as [N, K]. */
  readonly transposeB?: boolean;
}

type Sizes = Readonly<Record<"M" | "N" | "K", number>>;

export const matmulChecks = ({ transposeA, transposeB }: MatmulOptions<Element>) => ({
  examples: [
    { M: 128, N: 256, K: 128 },
    { M: 136, N: 264, K: 72 },
    { M: 127, N: 255, K: 65 },
  ],
  flops: ({ M, N, K }: Sizes) => 2 * M * N * K,
  reference({ a, b }: Readonly<Record<"a" | "b", HostArray<Element>>>, { M, N, K }: Sizes) {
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
