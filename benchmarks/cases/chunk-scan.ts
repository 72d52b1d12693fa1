import { f16, Tensor } from "tilewright";
import { chunkScan } from "../../examples/mamba-chunk-scan.ts";
import { stepsAndLevels } from "../../examples/support/mamba-chunk-scan.ts";
import type { Benchmark } from "../benchmark.ts";
import { kernelBenchmark } from "../kernel-benchmark.ts";
import { dot, PeriodicTensor } from "../periodic.ts";

const sizes = { B: 8, L: 4096, chunks: 16, H: 80, G: 1, Q: 256, P: 64, N: 128 };
const { B, L, chunks, H, G, Q, P, N } = sizes;

export const chunkScanBenchmark: Benchmark = kernelBenchmark({
  name: `chunk scan ${B}x${L}x${H}`,
  flops: B * L * H * P * (Q + 2 * N),
  peer: "Triton",
  workload: { workload: "chunk scan", batch: B, length: L, heads: H, Q, P, N },
  tolerance: 2e-3,
  pose(device) {
    const shapes = [[B, chunks, G, Q, Q], [B, L, H, P], [B, L, G, N], [B, chunks, H, P, N], [H]];
    const [cb, x, C, prev, D] = shapes.map((shape, at) => new PeriodicTensor(f16, shape, device, at + 1));
    const { dt, dA } = stepsAndLevels(sizes, device);
    const out = Tensor.empty(f16, [B, L, H, P], device);
    const args = { cb: cb.tensor, x: x.tensor, dt, dA, C: C.tensor, prev: prev.tensor, D: D.tensor, out };
    const [steps, levels] = [dt.toArray(), dA.toArray()];
    return {
      tensors: Object.values(args),
      output: out,
      expectedRow([b, time, h]) {
        const [c, l] = [Math.floor(time / Q), time % Q];
        const first = ((b * H + h) * chunks + c) * Q;
        const weights = cb
          .row(b, c, 0, l)
          .map((score, s) => (s > l ? 0 : score * Math.exp(levels[first + l] - levels[first + s]) * steps[first + s]));
        return (p) =>
          weights.reduce((sum, weight, s) => sum + weight * x.row(b, c * Q + s, h)[p], 0) +
          Math.exp(levels[first + l]) * dot(C.row(b, time, 0), prev.row(b, c, h, p)) +
          D.row()[h] * x.row(b, time, h)[p];
      },
      build(options) {
        const kernel = chunkScan(options);
        return { report: kernel.executable(args).report, run: () => kernel(args) };
      },
    };
  },
});
