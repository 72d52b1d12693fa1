/** A mixture of experts, the gated delta rule, and attention with sinks, all in bf16. */
import { bf16, type Device, f32, Tensor } from "tilewright";
import { gatedDelta, mixtureOfExperts, sinkAttention } from "tilewright/kernels";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { addScaled, dot, normalValues, PeriodicTensor, random } from "../harness/periodic.ts";
import { type Check, problem } from "../harness/problem.ts";
import { softmaxMean } from "./attention.ts";

const scaled = (shape: readonly number[], scale: number, seed: number, device: Device): PeriodicTensor<typeof bf16> =>
  new PeriodicTensor(
    bf16,
    shape,
    device,
    normalValues(seed).map((value) => value * scale),
  );

/** The peer does only the two products, for rows that are already dealt evenly to the experts. */
export function expertsCase(sizes: Readonly<Record<"M" | "D" | "F" | "E" | "k", number>>): KernelCase {
  const { M, D, F, E, k } = sizes;
  return {
    ...{ group: "mixture of experts", name: `${M}x${D}x${F}, ${k} of ${E}`, flops: 6 * M * k * D * F, tolerance: 8e-3 },
    ...{ peer: "cuBLAS", workload: { workload: "expert_products", ...sizes } },
    pose(device) {
      const [[x], scores] = [random(bf16, device, [M, D]), new PeriodicTensor(f32, [M, E], device, 2)];
      const [gate, up] = [3, 4].map((seed) => scaled([E, F, D], D ** -0.5, seed, device));
      const [down, y] = [scaled([E, D, F], F ** -0.5, 5, device), Tensor.empty(bf16, [M, D], device)];
      const check: Check = {
        output: y,
        expectedRow([m]) {
          const weights = scores.row(m).map(Math.exp);
          const chosen = [...weights.keys()].sort((a, b) => weights[b] - weights[a]).slice(0, k);
          const total = chosen.reduce((sum, e) => sum + weights[e], 0);
          const hidden = chosen.map((e) =>
            Float64Array.from({ length: F }, (_, f) => {
              const [g, u] = [gate, up].map((all) => dot(x.row(m), all.row(e, f)));
              return (g * u * weights[e]) / total / (1 + Math.exp(-g));
            }),
          );
          return (d) => chosen.reduce((sum, e, j) => sum + dot(hidden[j], down.row(e, d)), 0);
        },
      };
      const args = { x: x.tensor, scores: scores.tensor, gate: gate.tensor, up: up.tensor, down: down.tensor, y };
      return problem((options) => mixtureOfExperts({ ...options, dtype: bf16, k }), args, check);
    },
  };
}

/** A step decays by e^−0.04 on average, so the reference need not look further back than this. */
const memory = 384;

export function gatedDeltaCase(shape: readonly [B: number, L: number, H: number, D: number]): KernelCase {
  const [B, L, H, D] = shape;
  return {
    ...{ group: "gated delta", name: shape.join("x"), flops: 6 * B * L * H * D * D, tolerance: 1.6e-2 },
    ...{ peer: "FLA", workload: { workload: "gated_delta", B, L, H, D } },
    pose(device) {
      const [[q, v], k] = [random(bf16, device, shape, shape), scaled(shape, D ** -0.5, 3, device)];
      const [g, beta] = [(x: number) => -0.05 * Math.abs(x), (x: number) => 1 / (1 + Math.exp(x))].map(
        (formula, at) => new PeriodicTensor(f32, [B, L, H], device, normalValues(4 + at).map(formula)),
      );
      const out = Tensor.empty(bf16, shape, device);
      const check: Check = {
        output: out,
        expectedRow([b, last, h]) {
          // The query goes back through the steps, and each takes out what its key explains.
          const [query, sum] = [q.row(b, last, h).map((x) => x / Math.sqrt(D)), new Float64Array(D)];
          for (let t = last; t >= Math.max(0, last - memory); t--) {
            const weight = beta.row(b, t)[h] * dot(query, k.row(b, t, h));
            addScaled(sum, weight, v.row(b, t, h));
            addScaled(query, -weight, k.row(b, t, h));
            addScaled(query, Math.expm1(g.row(b, t)[h]), query);
          }
          return (e) => sum[e];
        },
      };
      const [initial, final] = [0, 1].map(() => Tensor.full(f32, [B, H, D, D], 0, device));
      const args = { q: q.tensor, k: k.tensor, v: v.tensor, g: g.tensor, beta: beta.tensor, initial, out, final };
      return problem((options) => gatedDelta({ ...options, dtype: bf16 }), args, check);
    },
  };
}

export function sinkCase(shape: readonly [B: number, H: number, L: number, D: number], window: number): KernelCase {
  const [B, H, L, D] = shape;
  return {
    ...{ group: "sink attention", name: `${shape.join("x")} in ${window}`, flops: 4 * B * H * L * window * D },
    ...{ peer: "copy", workload: { workload: "copy", size: 2 * B * H * L * D }, tolerance: 8e-3 },
    pose(device) {
      const [[q, k, v], sinks] = [random(bf16, device, shape, shape, shape), new PeriodicTensor(f32, [H], device, 4)];
      const out = Tensor.empty(bf16, shape, device);
      const check: Check = {
        output: out,
        expectedRow([b, h, i]) {
          const count = Math.min(window, i + 1);
          const score = (j: number) =>
            j < count ? dot(q.row(b, h, i), k.row(b, h, i - j)) / Math.sqrt(D) : sinks.row()[h];
          return softmaxMean(count + 1, score, (j) => (j < count ? v.row(b, h, i - j) : new Float64Array(D)));
        },
      };
      const args = { q: q.tensor, k: k.tensor, v: v.tensor, sinks: sinks.tensor, out };
      return problem((options) => sinkAttention({ ...options, dtype: bf16, window }), args, check);
    },
  };
}
