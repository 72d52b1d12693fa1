/** The library's kernels that have no peer. They are only compiled. */
import { f16, f32, i32, Tensor } from "tilewright";
import { blockSparseAttention, packedAttention, quantise, raggedAttention, topPSampling } from "tilewright/kernels";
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
    name: "packed attention 16384x16x128 causal",
    async compile(device, options) {
      const [q, starts] = [Tensor.empty(f16, [16384, 16, 128], device), Tensor.empty(i32, [5], device)];
      const args = { q, k: q, v: q, queryStarts: starts, keyStarts: starts };
      return (await packedAttention({ ...options, causal: true }).executableAsync(args)).report;
    },
  },
  {
    name: "block-sparse attention 4x16x4096x128",
    async compile(device, options) {
      const [q, blocks] = [Tensor.empty(f16, [4, 16, 4096, 128], device), Tensor.empty(i32, [4, 16, 32, 8], device)];
      const args = { q, k: q, v: q, blocks, counts: Tensor.empty(i32, [4, 16, 32], device) };
      return (await blockSparseAttention(options).executableAsync(args)).report;
    },
  },
  {
    name: "top-p sampling 64x151936",
    async compile(device, options) {
      const [logits, each] = [Tensor.empty(f16, [64, 151936], device), Tensor.empty(f32, [64], device)];
      const args = { logits, temperatures: each, shares: each, draws: each };
      return (await topPSampling<typeof f16>(options).executableAsync(args)).report;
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
