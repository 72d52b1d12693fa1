/** Graphs that only move memory, spelt as exporters spell them, against a plain copy of as many bytes. */
import { f16, f32 } from "tilewright";
import type { Benchmark } from "../harness/benchmark.ts";
import { type GraphCase, poseGraph } from "../harness/graph-problem.ts";
import { kernelBenchmark } from "../harness/kernel-benchmark.ts";

function againstCopy(
  name: string,
  shapes: GraphCase["inputs"],
  define: GraphCase["define"],
  expected: GraphCase["expected"],
): Benchmark {
  const size = shapes.x.reduce((total, extent) => total * extent);
  return kernelBenchmark({
    group: "graph",
    name,
    peer: "copy",
    workload: { workload: "copy", size },
    tolerance: 3e-3,
    flops: 0,
    pose: (device) => poseGraph(device, { inputs: shapes, output: shapes.x, define, expected }),
  });
}

const [M, N] = [32768, 4096];

export const graphBenchmarks: readonly Benchmark[] = [
  againstCopy(
    "rotary embedding",
    { x: [8, 32, 4096, 128], cos: [4096, 128], sin: [4096, 128] },
    ({ x, cos, sin }) =>
      x.mul(cos).add(
        x
          .slice(3, 64)
          .neg()
          .concat(3, x.slice(3, 0, 64))
          .mul(sin),
      ),
    ({ x, cos, sin }, [b, h, l]) => {
      const [row, cosines, sines] = [x.row(b, h, l), cos.row(l), sin.row(l)];
      return (d) => row[d] * cosines[d] + (d < 64 ? -row[d + 64] : row[d - 64]) * sines[d];
    },
  ),
  againstCopy(
    "RMS norm",
    { x: [M, N], weight: [N] },
    ({ x, weight }) => {
      const wide = x.to(f32);
      return weight.mul(wide.mul(wide.mul(wide).mean(1).add(1e-6).sqrt().reciprocal()).to(f16));
    },
    ({ x, weight }, [m]) => {
      const scale = 1 / Math.sqrt(x.row(m).reduce((sum, value) => sum + value * value, 0) / N + 1e-6);
      return (n) => x.row(m)[n] * scale * weight.row()[n];
    },
  ),
  againstCopy(
    "softmax",
    { x: [M, N] },
    ({ x }) => x.softmax(1),
    ({ x }, [m]) => {
      const total = x.row(m).reduce((sum, value) => sum + Math.exp(value), 0);
      return (n) => Math.exp(x.row(m)[n]) / total;
    },
  ),
];
