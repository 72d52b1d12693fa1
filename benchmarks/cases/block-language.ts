/** The block language's examples, each against the same algorithm in Triton. */
import { type Device, f16, f32, Tensor } from "tilewright";
import { attention } from "../../examples/block/attention.ts";
import { dropout } from "../../examples/block/dropout.ts";
import { groupedMatmul } from "../../examples/block/grouped-matmul.ts";
import { layerNorm, layerNormBackward } from "../../examples/block/layer-norm.ts";
import { matmul } from "../../examples/block/matmul.ts";
import { softmax } from "../../examples/block/softmax.ts";
import { vectorAdd } from "../../examples/block/vector-add.ts";
import { philox } from "../../examples/support/dropout.ts";
import { inputGradient } from "../../examples/support/layer-norm.ts";
import type { Benchmark } from "../harness/benchmark.ts";
import { kernelBenchmark } from "../harness/kernel-benchmark.ts";
import { random } from "../harness/periodic.ts";
import { byElement, type Problem, problem } from "../harness/problem.ts";
import { poseAttention } from "./attention.ts";
import { poseGrouped, poseMatmul } from "./matmul.ts";
import { poseLayerNorm } from "./norms.ts";

type Sizes = Readonly<Record<string, number | boolean>>;

const against = (workload: string, sizes: Sizes, flops: number, pose: (device: Device) => Problem): Benchmark =>
  kernelBenchmark({
    group: "block",
    name: `${sizes.persistent ? "persistent " : ""}${workload.replaceAll("_", " ")}`,
    peer: "Triton",
    workload: { workload: `block ${workload}`, ...sizes },
    tolerance: 3e-3,
    flops,
    pose,
  });

/** The vectors are made and checked as matrices of this width. */
const [M, N] = [32768, 4096];
const [matrix, length] = [[M, N], M * N];
const [groups, rows] = [8, 512];

export const blockBenchmarks: readonly Benchmark[] = [
  against("vector_add", { N: length }, 0, (device) => {
    const [x, y, out] = random(f32, device, matrix, matrix, matrix);
    const args = { x: x.tensor.reshape([length]), y: y.tensor.reshape([length]), out: out.tensor.reshape([length]) };
    return problem(
      vectorAdd,
      args,
      byElement(out.tensor, (m, n) => x.row(m)[n] + y.row(m)[n]),
    );
  }),
  against("dropout", { N: length }, 0, (device) => {
    const [x, out] = random(f32, device, matrix, matrix);
    const args = { x: x.tensor.reshape([length]), p: 0.25, seed: 7n, out: out.tensor.reshape([length]) };
    const kept = (m: number, n: number): number => (philox(args.seed, m * N + n) >= 2 ** 30 ? x.row(m)[n] / 0.75 : 0);
    return problem(dropout, args, byElement(out.tensor, kept));
  }),
  against("softmax", { M, N }, 0, (device) => {
    const [x, out] = random(f16, device, matrix, matrix);
    return problem(
      softmax,
      { x: x.tensor, out: out.tensor },
      {
        output: out.tensor,
        expectedRow([m]) {
          const total = x.row(m).reduce((sum, value) => sum + Math.exp(value), 0);
          return (n) => Math.exp(x.row(m)[n]) / total;
        },
      },
    );
  }),
  against("layer_norm", { M, N }, 0, (device) => poseLayerNorm(layerNorm, matrix, device)),
  against("layer_norm_backward", { M, N }, 0, (device) => {
    const [x, dy, weight, dx] = random(f16, device, matrix, matrix, [N], matrix);
    const sums = Tensor.empty(f32, [2, N], device);
    const args = { x: x.tensor, dy: dy.tensor, weight: weight.tensor, dx: dx.tensor, sums };
    return problem(layerNormBackward, args, {
      output: dx.tensor,
      expectedRow([m]) {
        const gradient = inputGradient(x.row(m), dy.row(m), weight.row());
        return (n) => gradient[n];
      },
    });
  }),
  ...[false, true].map((persistent) =>
    against("matmul", { size: N, persistent }, 2 * N ** 3, (device) =>
      poseMatmul((options) => matmul({ ...options, persistent }), f16, [N, N, N], device),
    ),
  ),
  against("grouped_matmul", { groups, rows, size: N }, 2 * groups * rows * N * N, (device) =>
    poseGrouped(groupedMatmul, groups, [rows, N, N], device),
  ),
  against("attention", { heads: 64, length: N, size: 128 }, 4 * 64 * N * N * 128, (device) =>
    poseAttention(attention, [4, 16, N, 128], false, device),
  ),
];
