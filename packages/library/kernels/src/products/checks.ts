/** What each product should give, and the sizes at which it is checked. */
import { type DType, f32, i8, i32, u16 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import type { HostArray } from "@frontend/tracer";
import { roundings } from "../halves.ts";
import { elementsOf, type Formula, scattered, sumOver, tabulate } from "../reference.ts";

type Sizes<Name extends string = never> = Readonly<Record<"M" | "N" | "K" | Name, number>>;
type Inputs<Name extends string> = Readonly<Record<Name, HostArray>>;

const flops = ({ M, N, K }: Sizes): number => 2 * M * N * K;

function product({ M, N, K }: Sizes, left: Formula, right: Formula): { c: Float64Array } {
  const [a, b] = [tabulate([M, K], left), tabulate([N, K], right)];
  return { c: tabulate([M, N], (m, n) => sumOver(K, (k) => a[m * K + k] * b[n * K + k])) };
}

export const matmulChecks = (dtype: DType) => ({
  examples: [
    { M: 200, N: 264, K: 136 },
    { M: 3, N: 40, K: 16392 },
    { M: 67, N: 5, K: 33 },
  ],
  flops,
  tolerance: roundings(2, dtype),
  reference: ({ a, b }: Inputs<"a" | "b">, sizes: Sizes) => product(sizes, elementsOf(a), elementsOf(b)),
});

/** Scales between 0.5 and 1.5 times `size`. */
const scalesOf = <D extends DType>(dtype: D, shape: number[], size: number, device: Device): Tensor<D> =>
  Tensor.from(dtype, shape, (at) => size * (0.5 + scattered(at, shape[0])), device);

export function eightBitInputs<F extends DType>(
  factors: F,
  { M, N, K }: Sizes,
  [aShape, bShape]: number[][],
  device: Device,
) {
  const factor = (rows: number, seed: number): Tensor<F> =>
    factors === i8
      ? Tensor.from(factors, [rows, K], (at) => Math.floor(256 * scattered(at, seed)) - 128, device)
      : Tensor.random(factors, [rows, K], device, { seed });
  const [aScale, bScale] = [aShape, bShape].map((shape) =>
    scalesOf(f32, shape, factors === i8 ? 2 ** -7 : 0.5, device),
  );
  return { a: factor(M, 1), b: factor(N, 2), aScale, bScale };
}

type Scaled = Inputs<"a" | "b" | "aScale" | "bScale">;

export const scaledChecks = <F extends DType>(dtype: DType, factors: F, byRows: boolean) => ({
  examples: [
    { M: 130, N: 264, K: 272 },
    { M: 5, N: 7, K: 33 },
  ],
  flops,
  tolerance: roundings(2, dtype, 4),
  inputs: (sizes: Sizes, device: Device) =>
    eightBitInputs(factors, sizes, byRows ? [[sizes.M], [sizes.N]] : [[1], [1]], device),
  reference({ a, b, aScale, bScale }: Scaled, sizes: Sizes) {
    const scaled =
      (values: Formula, scale: Formula): Formula =>
      (row, k) =>
        values(row, k) * scale(byRows ? row : 0);
    return product(sizes, scaled(elementsOf(a), elementsOf(aScale)), scaled(elementsOf(b), elementsOf(bScale)));
  },
});

export const blockScaledChecks = <F extends DType>(dtype: DType, factors: F) => ({
  examples: [{ M: 130, N: 264, K: 272, steps: 3, panels: 3 }],
  flops,
  tolerance: roundings(2, dtype, 4),
  inputs: (sizes: Sizes<"steps" | "panels">, device: Device) =>
    eightBitInputs(
      factors,
      sizes,
      [
        [sizes.M, sizes.steps],
        [sizes.panels, sizes.steps],
      ],
      device,
    ),
  reference(inputs: Scaled, sizes: Sizes) {
    const [a, b, aScale, bScale] = [inputs.a, inputs.b, inputs.aScale, inputs.bScale].map(elementsOf);
    return product(
      sizes,
      (m, k) => a(m, k) * aScale(m, k >> 7),
      (n, k) => b(n, k) * bScale(n >> 7, k >> 7),
    );
  },
});

export const fourBitChecks = <D extends DType>(dtype: D) => ({
  examples: [
    { M: 1, N: 136, K: 1280, G: 10, W: 320 },
    { M: 70, N: 37, K: 256, G: 2, W: 64 },
  ],
  flops,
  tolerance: roundings(2, dtype),
  inputs: ({ N, G, W }: Sizes<"G" | "W">, device: Device) => ({
    packed: Tensor.from(u16, [N, W], (at) => Math.floor(2 ** 16 * scattered(at, 1)), device),
    scales: scalesOf(dtype, [G, N], 1 / 8, device),
  }),
  reference({ a, packed, scales }: Inputs<"a" | "packed" | "scales">, sizes: Sizes) {
    const [word, scale] = [packed, scales].map(elementsOf);
    const nibble: Formula = (n, k) => (word(n, 32 * (k >> 7) + (k % 32)) >> (4 * ((k >> 5) % 4))) & 15;
    return product(sizes, elementsOf(a), (n, k) => (nibble(n, k) - 8) * scale(k >> 7, n));
  },
});

/** The example's weights lie near whole levels of a scale that is a power of two, so no rounding is in doubt. */
export const quantiseChecks = <D extends DType>(dtype: D) => ({
  examples: [{ N: 37, K: 256, G: 2, W: 64 }],
  inputs({ N, K }: Readonly<Record<"N" | "K", number>>, device: Device) {
    const level = (at: number): number =>
      at % 128 === 5 ? -7 : Math.floor(13 * scattered(at, 1)) - 6.25 + (at % 3) / 4;
    return { weights: Tensor.from(dtype, [N, K], (at) => (at < 128 ? 0 : level(at) * 2 ** -((at >> 7) % 5)), device) };
  },
  reference({ weights }: Inputs<"weights">, { N, G, W }: Readonly<Record<"N" | "G" | "W", number>>) {
    const weight = elementsOf(weights);
    const scales = tabulate(
      [G, N],
      (g, n) => Math.max(...tabulate([128], (k) => Math.abs(weight(n, 128 * g + k)))) / 7,
    );
    const level: Formula = (n, g, k) => 8 + (Math.round(weight(n, 128 * g + k) / scales[g * N + n]) || 0);
    return {
      scales,
      packed: tabulate([N, W], (n, w) => sumOver(4, (j) => 16 ** j * level(n, w >> 5, 32 * j + (w % 32)))),
    };
  },
});

export const groupedChecks = (dtype: DType) => ({
  examples: [
    { M: 300, N: 72, K: 136, G: 4 },
    { M: 9, N: 33, K: 20, G: 12 },
  ],
  flops,
  tolerance: roundings(2, dtype),
  inputs: ({ M, G }: Sizes<"G">, device: Device) => ({
    ends: Tensor.from(i32, [G], (g) => Math.floor(M * ((g + 1) / G) ** 3), device),
  }),
  reference(inputs: Inputs<"a" | "b" | "ends">, { M, N, K }: Sizes) {
    const [a, b] = [inputs.a, inputs.b].map(elementsOf);
    const groups = tabulate([M], (m) => inputs.ends.values.findIndex((end) => m < end));
    return { c: tabulate([M, N], (m, n) => sumOver(groups[m] < 0 ? 0 : K, (k) => a(m, k) * b(groups[m], n, k))) };
  },
});
