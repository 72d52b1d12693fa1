import { bf16, f16, Tensor } from "tilewright";
import { matmul } from "../../examples/matmul.ts";
import type { Benchmark } from "../benchmark.ts";
import { kernelBenchmark } from "../kernel-benchmark.ts";
import { dot, PeriodicTensor } from "../periodic.ts";

const shapes = [
  [2048, 2048, 2048],
  [4096, 4096, 4096],
  [8192, 8192, 8192],
  [4096, 14336, 4096],
];

/** A · Bᵀ, as a linear layer computes it. */
export const matmulBenchmarks: readonly Benchmark[] = [f16, bf16].flatMap((dtype) =>
  shapes.map(([M, N, K]) =>
    kernelBenchmark({
      name: `matmul ${dtype.name} ${M}x${N}x${K}`,
      flops: 2 * M * N * K,
      peer: "cuBLAS",
      workload: { workload: "matmul", dtype: dtype.name, M, N, K },
      tolerance: dtype === f16 ? 1e-3 : 5e-3,
      pose(device) {
        const a = new PeriodicTensor(dtype, [M, K], device, 1);
        const b = new PeriodicTensor(dtype, [N, K], device, 2);
        const args = { a: a.tensor, b: b.tensor, c: Tensor.empty(dtype, [M, N], device) };
        return {
          tensors: Object.values(args),
          output: args.c,
          expectedRow: (coordinates) => (n) => dot(a.row(...coordinates), b.row(n)),
          build(options) {
            const kernel = matmul({ ...options, dtype, transposeB: true });
            return { report: kernel.executable(args).report, run: () => kernel(args) };
          },
        };
      },
    }),
  ),
);
