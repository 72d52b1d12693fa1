import { type Device, f16, Tensor } from "tilewright";
import { chunkScan } from "../../examples/mamba-chunk-scan.ts";
import type { Benchmark } from "../benchmark.ts";
import { kernelBenchmark, type Problem } from "../kernel-benchmark.ts";
import { dot, PeriodicTensor } from "../periodic.ts";

/** `Q` is the steps of a chunk, `P` the size of a head, and `N` that of the state. All heads are one group. */
const [batch, length, heads, Q, P, N] = [8, 4096, 80, 256, 64, 128];
const chunks = length / Q;

/** Small positive steps, and their running sum within each chunk, negated. */
function stepsAndDecays(device: Device): Record<"dt" | "dA", Tensor<typeof f16>> {
  const shape = [batch, heads, chunks, Q];
  const noise = new PeriodicTensor(f16, shape, device, 6).tensor;
  const steps = noise.toArray().map((value) => Math.log1p(Math.exp(value - 3)));
  noise.dispose();
  const decays = new Float64Array(steps.length);
  for (let at = 0; at < steps.length; at++) decays[at] = (at % Q === 0 ? 0 : decays[at - 1]) - steps[at];
  return { dt: Tensor.from(f16, shape, steps, device), dA: Tensor.from(f16, shape, decays, device) };
}

function pose(device: Device): Problem {
  const cb = new PeriodicTensor(f16, [batch, chunks, 1, Q, Q], device, 1);
  const x = new PeriodicTensor(f16, [batch, length, heads, P], device, 2);
  const C = new PeriodicTensor(f16, [batch, length, 1, N], device, 3);
  const prev = new PeriodicTensor(f16, [batch, chunks, heads, P, N], device, 4);
  const D = new PeriodicTensor(f16, [heads], device, 5);
  const { dt, dA } = stepsAndDecays(device);
  const out = Tensor.empty(f16, x.tensor.shape, device);
  const args = { cb: cb.tensor, x: x.tensor, dt, dA, C: C.tensor, prev: prev.tensor, D: D.tensor, out };
  const [allSteps, allDecays] = [dt.toArray(), dA.toArray()];
  return {
    tensors: Object.values(args),
    output: out,
    expectedRow([b, position, h]) {
      const [chunk, l] = [Math.floor(position / Q), position % Q];
      const start = ((b * heads + h) * chunks + chunk) * Q;
      const [steps, decays] = [allSteps.subarray(start), allDecays.subarray(start)];
      const scores = cb.row(b, chunk, 0, l).subarray(0, l + 1);
      const weights = scores.map((score, s) => score * Math.exp(decays[l] - decays[s]) * steps[s]);
      return (p) =>
        weights.reduce((sum, weight, s) => sum + weight * x.row(b, chunk * Q + s, h)[p], 0) +
        Math.exp(decays[l]) * dot(C.row(b, position, 0), prev.row(b, chunk, h, p)) +
        D.row()[h] * x.row(b, position, h)[p];
    },
    build(options) {
      const kernel = chunkScan(options);
      return { report: kernel.executable(args).report, run: () => kernel(args) };
    },
  };
}

export const chunkScanBenchmark: Benchmark = kernelBenchmark({
  name: `chunk scan ${batch}x${length}x${heads}`,
  flops: batch * length * heads * P * (Q + 2 * N),
  peer: "Triton",
  workload: { workload: "chunk scan", batch, length, heads, Q, P, N },
  tolerance: 3e-3,
  pose,
});
