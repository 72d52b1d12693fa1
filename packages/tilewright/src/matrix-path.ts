/** A few of the library's kernels, which between them use a target's tensor cores, its copies and its clusters. */
import { bf16, f8e4m3, f32, i8 } from "@core/ir";
import { type Device, type TargetInfo, Tensor } from "@core/runtime";
import { range } from "@dialect/gpu-layout";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { compareWithReference, type Kernel } from "@frontend/tracer";
import { attention, matmul, microscaledMatmul, scaledMatmul } from "@library/kernels/for-users";
import { exampleCall, faultIn } from "./example.ts";

type Trial = readonly [name: string, kernel: unknown, sizes: Readonly<Record<string, number>>];

/** No tile divides these, and K goes several times round any pipeline. */
const product = { M: 200, N: 136, K: 1168 };

const [rows, depth] = [128, 32];

/** The library has no product of tf32. That type holds these factors exactly. */
const squareOfTf32 = kernel("tf32", { a: T.input(f32, [rows, depth]), c: T.output(f32, [rows, rows]) }, ({ a, c }) => {
  for (const _ of T.grid([1])) c.set(T.gemm(a, a.transposed, { precision: "tf32" }));
}).withOptions({
  inputs: (_, device) => ({ a: Tensor.from(f32, [rows, depth], (at) => ((at * at) % 61) - 30, device) }),
  reference: ({ a: { values } }) => ({
    c: Array.from({ length: rows * rows }, (_, at) => {
      const [left, right] = [Math.floor(at / rows) * depth, (at % rows) * depth];
      return range(depth).reduce((sum, k) => sum + values[left + k] * values[right + k], 0);
    }),
  }),
});

const scaledTrials = (): Trial[] =>
  (["mxfp8", "mxfp4", "nvfp4"] as const).map((format) => [
    `the product of ${format}`,
    microscaledMatmul({ format }),
    { M: 130, N: 136, K: 1184 },
  ]);

/** Each block gets several tiles, and so comes back to its first accumulator. */
function alternatingTrial(name: string, cluster: 1 | 2, { multiprocessors }: TargetInfo): Trial {
  const tiling = { bm: 128 * cluster, bn: 32, bk: 16, warps: 8, splits: 1, persistent: true, cluster };
  return [name, matmul(tiling), { M: 128 * 3 * multiprocessors, N: 24, K: 24 }];
}

/** The keys take enough steps for each product to overlap another's. */
const longWalk = { B: 1, H: 1, G: 1, L: 200, S: 600, D: 128, E: 128 };

const tensorMemoryTrials = (target: TargetInfo): Trial[] => [
  ["a pair's product of f16", matmul({ bm: 256, bn: 128, warps: 8, cluster: 2 }), product],
  ["a pair's product of i8", scaledMatmul({ factors: i8, bm: 256, cluster: 2 }), product],
  ["a pair's product of fp8", scaledMatmul({ factors: f8e4m3, bm: 256, cluster: 2 }), product],
  ["attention with eight warps to an instruction", attention({ causal: true }), longWalk],
  ["a pair's attention", attention(), longWalk],
  alternatingTrial("the product with alternating accumulators", 1, target),
  alternatingTrial("a pair's product with alternating accumulators", 2, target),
];

export const trialsFor = (target: TargetInfo): Trial[] => [
  ["the product of f16", matmul({ bm: 128, bn: 128, cluster: target.largestCluster > 1 ? 2 : 1 }), product],
  ["the product of bf16", matmul({ dtype: bf16 }), product],
  ["the product of i8", scaledMatmul({ factors: i8, cluster: 1 }), product],
  ["the product of fp8", scaledMatmul({ factors: f8e4m3, cluster: 1 }), product],
  ["attention", attention({ causal: true }), { B: 1, H: 2, G: 1, L: 200, S: 200, D: 64, E: 64 }],
  ["the product of tf32", squareOfTf32, {}],
  ...(target.hasScaledProducts ? scaledTrials() : []),
  ...(target.hasTensorMemory ? tensorMemoryTrials(target) : []),
];

/** What is wrong with the first of them that differs from its float64 reference, or cannot run. */
export function faultInMatrixPath(device: Device, trials = trialsFor(device.target)): string | undefined {
  for (const [name, subject, sizes] of trials) {
    const tried = subject as Kernel;
    try {
      const comparisons = Object.entries(compareWithReference(tried, exampleCall(tried, sizes, device), device));
      const [fault] = comparisons.flatMap(([output, comparison]) => faultIn(output, comparison) ?? []);
      if (fault) return `in ${name}, ${fault}`;
    } catch (error) {
      return `${name} fails: ${(error as Error).message.split("\n")[0]}`;
    }
  }
  return undefined;
}
