/** The library's kernels that have no peer. They are only compiled. */
import { f16, i32, Tensor } from "tilewright";
import { quantise, raggedAttention } from "tilewright/kernels";
import type { Compilable } from "../harness/benchmark.ts";

export const untimedKernels: readonly Compilable[] = [
  {
    name: "ragged attention 4x16x4096x128 causal",
    async compile(device, options) {
      const [q, lengths] = [Tensor.empty(f16, [4, 16, 4096, 128], device), Tensor.empty(i32, [4], device)];
      const args = { q, k: q, v: q, queryLengths: lengths, keyLengths: lengths };
      return (await raggedAttention({ ...options, causal: true }).executableAsync(args)).report;
    },
  },
  {
    name: "quantise 28672x8192",
    async compile(device) {
      const args = { weights: Tensor.empty(f16, [28672, 8192], device), G: 8192 / 128, W: 8192 / 4 };
      return (await quantise().executableAsync(args)).report;
    },
  },
];
