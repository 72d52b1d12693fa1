/** The norms, against a plain copy of as many bytes. */
import { type Device, f16, Tensor } from "tilewright";
import { layerNorm, rmsNorm } from "tilewright/kernels";
import { normalise } from "../../examples/support/layer-norm.ts";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { dot, random } from "../harness/periodic.ts";
import { type Factory, type Problem, problem } from "../harness/problem.ts";

type Operands = Record<"x" | "weight" | "bias" | "y", Tensor<typeof f16>>;

export function poseLayerNorm(factory: Factory<Operands>, [M, N]: readonly number[], device: Device): Problem {
  const [x, weight, bias] = random(f16, device, [M, N], [N], [N]);
  const y = Tensor.empty(f16, [M, N], device);
  return problem(
    factory,
    { x: x.tensor, weight: weight.tensor, bias: bias.tensor, y },
    {
      output: y,
      expectedRow([m]) {
        const { normal } = normalise(x.row(m));
        return (n) => normal[n] * weight.row()[n] + bias.row()[n];
      },
    },
  );
}

function poseRmsNorm([M, N]: readonly number[], device: Device): Problem {
  const [x, weight] = random(f16, device, [M, N], [N]);
  const y = Tensor.empty(f16, [M, N], device);
  return problem(
    rmsNorm<typeof f16>,
    { x: x.tensor, weight: weight.tensor, y },
    {
      output: y,
      expectedRow([m]) {
        const spread = Math.sqrt(dot(x.row(m), x.row(m)) / N + 1e-5);
        return (n) => (x.row(m)[n] / spread) * weight.row()[n];
      },
    },
  );
}

export function normCases(M: number, N: number): KernelCase[] {
  const common = {
    group: "norm",
    flops: 0,
    peer: "copy",
    workload: { workload: "copy", size: M * N },
    tolerance: 1e-3,
  };
  return [
    { ...common, name: `rms ${M}x${N}`, pose: (device) => poseRmsNorm([M, N], device) },
    { ...common, name: `layer ${M}x${N}`, pose: (device) => poseLayerNorm(layerNorm<typeof f16>, [M, N], device) },
  ];
}
