/** What is done to a language model's scores: its loss, and the choice of the likeliest tokens. */
import { bf16, f32, i32, Tensor } from "tilewright";
import { crossEntropy, topK } from "tilewright/kernels";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { random } from "../harness/periodic.ts";
import { type Check, problem } from "../harness/problem.ts";

export function crossEntropyCase(M: number, V: number): KernelCase {
  return {
    ...{ group: "cross-entropy", name: `${M}x${V}`, flops: 0, tolerance: 4e-3 },
    ...{ peer: "copy", workload: { workload: "copy", size: M * V } },
    pose(device) {
      const [logits] = random(bf16, device, [M, V]);
      const label = (m: number): number => (m * 7919) % V;
      const gradients = Tensor.empty(bf16, [M, V], device);
      const check: Check = {
        output: gradients,
        expectedRow([m]) {
          const row = logits.row(m);
          const total = row.reduce((sum, logit) => sum + Math.exp(logit), 0);
          return (v) => Math.exp(row[v]) / total - Number(v === label(m));
        },
      };
      const [labels, losses] = [Tensor.from(i32, [M], label, device), Tensor.empty(f32, [M], device)];
      const args = { logits: logits.tensor, labels, scale: 1, losses, gradients };
      return problem((options) => crossEntropy({ ...options, dtype: bf16 }), args, check);
    },
  };
}

export function topKCase(M: number, V: number, k: number): KernelCase {
  return {
    ...{ group: "top-k", name: `${k} of ${M}x${V}`, flops: 0, tolerance: 1e-9 },
    ...{ peer: "PyTorch", workload: { workload: "top_k", M, V, k } },
    pose(device) {
      const [logits] = random(f32, device, [M, V]);
      const [values, positions] = [Tensor.empty(f32, [M, k], device), Tensor.empty(i32, [M, k], device)];
      const check: Check = {
        output: values,
        expectedRow([m]) {
          const high = logits.row(m).toSorted().reverse();
          return (j) => high[j];
        },
      };
      const args = { logits: logits.tensor, values, positions };
      return problem((options) => topK({ ...options, dtype: f32, k }), args, check);
    },
  };
}
