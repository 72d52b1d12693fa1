/** The kernels that graphs are lowered to, called as the graph's lowering calls them. */
import { graphKernels } from "@library/kernels";
import { bf16, type DType, f16, f32, f64, i8, i32, kernel, T, Tensor } from "tilewright";
import { assertValues, type Case, reader, sumOver, tensorOf } from "./case.ts";

const toleranceOf = (dtype: DType): { rtol: number; atol: number } => {
  const error = dtype === bf16 ? 1.6e-2 : dtype === f16 ? 2e-3 : 1e-4;
  return { rtol: error, atol: error };
};

/** (a · b₀ + bias) − a · b₁, where the second product is optional and its factor is column-major. */
const matmulCase = (dtype: DType, [batches, M, N, K]: readonly number[], products: 1 | 2): Case => ({
  name: `matmul of ${dtype.name}, ${batches}×${M}×${N}×${K}, with ${products} right factors`,
  run(device) {
    const whole = (shape: number[], seed: number): Tensor =>
      tensorOf(
        dtype,
        shape,
        (...at) => (at.reduce((mixed, x) => (mixed * 31 + x * x + x) % 1009, seed) % 7) - 3,
        device,
      );
    const [a, b, c, bias] = [whole([batches, M, K], 1), whole([K, N], 2), whole([batches, N, K], 3), whole([N], 4)];
    const parameters = {
      a: T.input(dtype, a.shape),
      b: T.input(dtype, b.shape),
      c: T.input(dtype, c.shape),
      bias: T.input(dtype, bias.shape),
      out: T.output(dtype === i8 ? i32 : dtype, [batches, M, N]),
    };
    const { out } = kernel("matmul", parameters, ({ a, b, c, bias, out }) =>
      graphKernels.matmul(
        {
          batches,
          sizes: [M, N, K],
          estimate: Number,
          a: (batch) => a.at(batch),
          bs: products === 1 ? [() => b] : [() => b, (batch) => c.at(batch).transposed],
          out: (batch) => out.at(batch),
          finish: ([first, second], { columns }) => first.add(bias.at(columns)).sub(second ?? 0),
        },
        { dtype, batches, sizes: [M, N, K], rights: products, isRightAlongN: true },
      ),
    )({ a, b, c, bias });
    const [x, y, z, offset] = [a, b, c, bias].map(reader);
    assertValues(out, (h, i, j) => offset(j) + sumOver(K, (k) => x(h, i, k) * (y(k, j) - (products - 1) * z(h, j, k))));
  },
});

type Pair = readonly [number, number];

const convolutionCase = (
  dtype: DType,
  [count, H, W, C]: readonly number[],
  [F, R, S]: readonly number[],
  { strides = [1, 1], dilations = [1, 1], before = [0, 0] }: { strides?: Pair; dilations?: Pair; before?: Pair },
): Case => ({
  name: `convolution of ${dtype.name}, ${count}×${H}×${W}×${C} by ${F}×${R}×${S}`,
  run(device) {
    const images = Tensor.random(dtype, [count, H, W, C], device, { seed: 1 });
    const filters = Tensor.random(dtype, [F, R, S, C], device, { seed: 2 });
    const [P, Q] = [H - (R - 1) * dilations[0], W - (S - 1) * dilations[1]].map((span, axis) =>
      Math.ceil((span + 2 * before[axis]) / strides[axis]),
    );
    const parameters = {
      images: T.input(dtype, images.shape),
      filters: T.input(dtype, filters.shape),
      out: T.output(dtype, [count, P, Q, F]),
    };
    const { out } = kernel("convolution", parameters, (views) =>
      graphKernels.convolution({
        ...{ ...views, sides: [P, Q], pixels: count * P * Q, estimate: Number, strides, dilations, before },
        filterShape: filters.shape,
        groups: 1,
        finish: ([sum], { rows, columns }) => sum.add(rows.sub(columns).rem(5)),
      }),
    )({ images, filters });
    const [image, filter] = [images, filters].map(reader);
    const expected = (n: number, p: number, q: number, f: number): number =>
      sumOver(R * S, (tap) => {
        const [r, s] = [Math.floor(tap / S), tap % S];
        const [y, x] = [p * strides[0] + r * dilations[0] - before[0], q * strides[1] + s * dilations[1] - before[1]];
        return y < 0 || y >= H || x < 0 || x >= W ? 0 : sumOver(C, (c) => image(n, y, x, c) * filter(f, r, s, c));
      }) +
      (((n * P + p) * Q + q - f) % 5);
    assertValues(out, expected, toleranceOf(dtype));
  },
});

/** Row 0 is all −∞, row 1 is all the least float, and the others each hide a run of keys in one of those ways. */
function maskAt(row: number, column: number): number {
  if (row > 1 && column >= 66 && column !== 66 + row) return 0;
  return row % 2 === 0 ? Number.NEGATIVE_INFINITY : -3.4028234663852886e38;
}

const attentionCase = (
  dtype: DType,
  sizes: readonly [number, number, number, number],
  { causal = false, masked = false, guarded = false, steep = false },
): Case => ({
  name: `attention of ${dtype.name}, ${sizes.join("×")}${causal ? ", causal" : ""}${masked ? ", masked" : ""}${steep ? ", with peaks that rise" : ""}`,
  run(device) {
    const [L, S, D, E] = sizes;
    const [q, k, v] = [
      [L, D],
      [S, D],
      [S, E],
    ].map((shape, seed) => Tensor.random(dtype, [2, ...shape], device, { seed }));
    const mask = tensorOf(f32, [L, S], masked ? maskAt : () => 0, device);
    const scale = steep ? 1 : 1 / Math.sqrt(D);
    const parameters = {
      q: T.input(dtype, q.shape),
      k: T.input(dtype, k.shape),
      v: T.input(dtype, v.shape),
      mask: T.input(f32, mask.shape),
      out: T.output(dtype, [2, L, E]),
    };
    const { out } = kernel("attention", parameters, ({ q, k, v, mask, out }) =>
      graphKernels.attention({
        finish: (tile) => tile,
        ...{ batches: 2, sizes, estimate: Number, causal, guarded, scale: masked ? 1 : scale },
        queries: (batch) => q.at(batch),
        keys: (batch) => k.at(batch).transposed,
        values: (batch) => v.at(batch),
        out: (batch) => out.at(batch),
        score: masked ? (products, { rows, columns }) => products.mul(scale).add(mask.at(rows, columns)) : undefined,
      }),
    )({ q, k, v, mask });
    const [query, key, value, added] = [q, k, v, mask].map(reader);
    const softmax = (h: number, i: number): number[] => {
      const scores = Array.from(
        { length: causal ? i + S - L + 1 : S },
        (_, j) => sumOver(D, (d) => query(h, i, d) * key(h, j, d)) * scale + added(i, j),
      );
      const peak = Math.max(...scores);
      const total = sumOver(scores.length, (j) => Math.exp(scores[j] - peak));
      return scores.map((score) => (guarded && Number.isNaN(total) ? 0 : Math.exp(score - peak) / total));
    };
    const weights = [0, 1].map((h) => Array.from({ length: L }, (_, i) => softmax(h, i)));
    const expected = (h: number, i: number, e: number): number =>
      sumOver(weights[h][i].length, (j) => weights[h][i][j] * value(h, j, e));
    assertValues(out, expected, toleranceOf(dtype));
  },
});

export const libraryCases: readonly Case[] = [
  matmulCase(f16, [2, 70, 40, 136], 2),
  matmulCase(f32, [1, 33, 5, 37], 1),
  matmulCase(f64, [3, 1, 1, 1], 2),
  matmulCase(i8, [1, 9, 17, 33], 1),
  convolutionCase(f16, [2, 7, 6, 64], [24, 3, 3], { before: [1, 1] }),
  convolutionCase(f32, [1, 11, 9, 3], [5, 3, 2], { strides: [2, 1], dilations: [1, 3], before: [2, 1] }),
  attentionCase(f16, [70, 150, 32, 32], { causal: true }),
  attentionCase(bf16, [5, 140, 24, 40], { masked: true, guarded: true }),
  attentionCase(f16, [40, 16, 16, 256], {}),
  attentionCase(f16, [20, 400, 64, 64], { steep: true }),
  attentionCase(f32, [3, 75, 7, 5], { masked: true }),
];
