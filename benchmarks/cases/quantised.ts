/** Products of 8-bit factors, and of weights that are sparse or have 4 bits. */
import { bf16, f4e2m1, f8e4m3, f8e8m0, f16, f32, Tensor, u16 } from "tilewright";
import { blockScaledMatmul, fourBitMatmul, mxfp4Matmul, scaledMatmul, sparseMatmul } from "tilewright/kernels";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { dot, normalValues, PeriodicTensor, random } from "../harness/periodic.ts";
import { byElement, problem, shared } from "../harness/problem.ts";
import type { Sizes } from "./matmul.ts";

/** So many terms of a sum share a scale. */
const span = 128;

const [scaled, fourBit] = [shared(scaledMatmul<typeof f16, typeof f8e4m3>), shared(fourBitMatmul<typeof f16>)];

const productOf = (sizes: Sizes) => ({
  name: sizes.join("x"),
  flops: 2 * sizes[0] * sizes[1] * sizes[2],
  tolerance: 1e-3,
});

export function scaledCase([M, N, K]: Sizes): KernelCase {
  return {
    ...productOf([M, N, K]),
    group: "fp8 matmul",
    bits: 8,
    peer: "cuBLASLt",
    workload: { workload: "scaled_matmul", M, N, K },
    pose(device) {
      const [a, b] = random(f8e4m3, device, [M, K], [N, K]);
      const scales = [0.7, 0.3].map(Math.fround);
      const [aScale, bScale] = scales.map((scale) => Tensor.full(f32, [1], scale, device));
      const c = Tensor.empty(f16, [M, N], device);
      const check = byElement(c, (m, n) => scales[0] * scales[1] * dot(a.row(m), b.row(n)));
      return problem(scaled, { a: a.tensor, b: b.tensor, aScale, bScale, c }, check);
    },
  };
}

export function blockScaledCase([M, N, K]: Sizes): KernelCase {
  return {
    ...productOf([M, N, K]),
    group: "block-scaled matmul",
    bits: 8,
    peer: "Triton",
    workload: { workload: "block_scaled_matmul", M, N, K },
    pose(device) {
      const [a, b] = random(f8e4m3, device, [M, K], [N, K]);
      const [aScale, bScale] = random(f32, device, [M, K / span], [N / span, K / span]);
      const c = Tensor.empty(f16, [M, N], device);
      const check = byElement(c, (m, n) => {
        const [left, right, scales] = [a.row(m), b.row(n), bScale.row(Math.floor(n / span))];
        const part = (step: number): number =>
          dot(left.subarray(step * span, (step + 1) * span), right.subarray(step * span));
        return aScale.row(m).reduce((sum, scale, step) => sum + scale * scales[step] * part(step), 0);
      });
      const args = { a: a.tensor, b: b.tensor, aScale: aScale.tensor, bScale: bScale.tensor, c };
      return problem(blockScaledMatmul<typeof f16, typeof f8e4m3>, args, check);
    },
  };
}

/** The peer multiplies by the same number of weights in f16. */
export function fourBitCase([M, N, K]: Sizes): KernelCase {
  return {
    ...productOf([M, N, K]),
    group: "4-bit matmul",
    peer: "cuBLAS",
    workload: { workload: "matmul", dtype: "f16", M, N, K },
    pose(device) {
      const [a, scales] = random(f16, device, [M, K], [K / span, N]);
      // The low half of a random float's bits is as good as uniform.
      const words = new Uint32Array(normalValues(3).buffer).map((bits) => bits & 0xffff);
      const packed = new PeriodicTensor(u16, [N, K / 4], device, words);
      const c = Tensor.empty(f16, [M, N], device);
      const check = byElement(c, (m, n) => {
        const [inputs, weights] = [a.row(m), packed.row(n)];
        let sum = 0;
        for (let group = 0; group < K / span; group++) {
          const scale = scales.row(group)[n];
          for (let k = 0; k < span; k++) {
            const nibble = (weights[32 * group + (k & 31)] >> (4 * (k >> 5))) & 15;
            sum += inputs[group * span + k] * (nibble - 8) * scale;
          }
        }
        return sum;
      });
      return problem(fourBit, { a: a.tensor, packed: packed.tensor, scales: scales.tensor, c }, check);
    },
  };
}

/** The peer multiplies by the same number of weights in bf16. */
export function mxfp4Case([M, N, K]: Sizes): KernelCase {
  return {
    ...{ ...productOf([M, N, K]), group: "mxfp4 matmul", tolerance: 4e-3 },
    ...{ peer: "cuBLAS", workload: { workload: "matmul", dtype: "bf16", M, N, K } },
    pose(device) {
      const [a] = random(bf16, device, [M, K]);
      // A period of codes must be whole bytes.
      const codes = [...normalValues(2), ...normalValues(3)].map((value) => 2.5 * value);
      const b = new PeriodicTensor(f4e2m1, [N, K], device, codes);
      const powers = normalValues(4).map((value) => 2 ** Math.round(value - 5));
      const [scales, c] = [new PeriodicTensor(f8e8m0, [N, K / 32], device, powers), Tensor.empty(bf16, [M, N], device)];
      const check = byElement(c, (m, n) => {
        const [inputs, own] = [a.row(m), scales.row(n)];
        return b.row(n).reduce((sum, code, k) => sum + code * own[k >> 5] * inputs[k], 0);
      });
      const args = { a: a.tensor, b: b.tensor, scales: scales.tensor, c };
      return problem((options) => mxfp4Matmul({ ...options, dtype: bf16 }), args, check);
    },
  };
}

export function sparseCase([M, N, K]: Sizes): KernelCase {
  return {
    ...{ ...productOf([M, N, K]), group: "sparse matmul", bits: 8 }, // Their peak is that of dense factors of half the width.
    ...{ peer: "cuSPARSELt", workload: { workload: "sparse_matmul", M, N, K } },
    pose(device) {
      const [a, values] = random(f16, device, [M, K], [N, K / 2]);
      const nibbles = [4, 8, 12, 9, 13, 14];
      const words = new Uint32Array(normalValues(3).buffer).map((bits) =>
        [0, 1, 2, 3].reduce((word, at) => word | (nibbles[Math.floor(bits / 6 ** at) % 6] << (4 * at)), 0),
      );
      const [positions, c] = [new PeriodicTensor(u16, [K / 16, N], device, words), Tensor.empty(f16, [M, N], device)];
      const check = byElement(c, (m, n) => {
        const [inputs, own] = [a.row(m), Array.from({ length: K / 16 }, (_, word) => positions.row(word)[n])];
        const column = (at: number): number => 4 * (at >> 1) + ((own[at >> 3] >> (2 * (at & 7))) & 3);
        return values.row(n).reduce((sum, value, at) => sum + value * inputs[column(at)], 0);
      });
      return problem(
        sparseMatmul<typeof f16>,
        { a: a.tensor, values: values.tensor, positions: positions.tensor, c },
        check,
      );
    },
  };
}
