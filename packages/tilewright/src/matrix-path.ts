/** A few of the library's kernels, which between them use a target's tensor cores, its copies and its clusters. */
import { bf16, f8e4m3, i8 } from "@core/ir";
import type { Device, TargetInfo } from "@core/runtime";
import { compareWithReference, type Kernel } from "@frontend/tracer";
import { attention, matmul, scaledMatmul } from "@library/kernels/for-users";
import { exampleCall, faultIn } from "./example.ts";

type Trial = readonly [name: string, kernel: unknown, sizes: Readonly<Record<string, number>>];

/** No tile divides these, and K goes several times round any pipeline. */
const product = { M: 200, N: 136, K: 1168 };

const trialsFor = ({ largestCluster }: TargetInfo): Trial[] => [
  ["the product of f16", matmul({ bm: 128, bn: 128, cluster: largestCluster > 1 ? 2 : 1 }), product],
  ["the product of bf16", matmul({ dtype: bf16 }), product],
  ["the product of i8", scaledMatmul({ factors: i8 }), product],
  ["the product of fp8", scaledMatmul({ factors: f8e4m3 }), product],
  ["attention", attention({ causal: true }), { B: 1, H: 2, G: 1, L: 200, S: 200, D: 64, E: 64 }],
];

/** What is wrong with the first of them that differs from its float64 reference, or cannot run. */
export function faultInMatrixPath(device: Device): string | undefined {
  for (const [name, subject, sizes] of trialsFor(device.target)) {
    const kernel = subject as Kernel;
    try {
      const comparisons = Object.entries(compareWithReference(kernel, exampleCall(kernel, sizes, device), device));
      const [fault] = comparisons.flatMap(([output, comparison]) => faultIn(output, comparison) ?? []);
      if (fault) return `in ${name}, ${fault}`;
    } catch (error) {
      return `${name} fails: ${(error as Error).message.split("\n")[0]}`;
    }
  }
  return undefined;
}
