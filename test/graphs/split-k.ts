/** Products whose K is split, or whose tiles a cluster shares, with each thing that a graph fuses into them. */
import assert from "node:assert/strict";
import type { Configuration } from "@core/runtime";
import { GraphModel, Planner } from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { type Device, type DType, f16, f32, f64, type GraphValue, type Tensor } from "tilewright";
import { graphSource } from "../../packages/tilewright/src/models.ts";
import { assertValues, type Formula, sumOver, tensorOf } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

/** Multiples of 1/8 up to 1, whose products every type holds and every accumulator adds exactly. */
const eighths =
  (seed: number) =>
  (...at: number[]): number =>
    ((at.reduce((mixed, x) => (mixed * 31 + x * x + x) % 1009, seed) % 17) - 8) / 8;
const [x, w, u, bias] = [1, 2, 3, 4].map(eighths);
const formulas: Readonly<Record<string, Formula>> = { x, w, u, bias };

interface Product {
  readonly name: string;
  readonly dtype?: DType;
  readonly shapes: Readonly<Record<string, readonly number[]>>;
  define(inputs: Readonly<Record<string, GraphValue>>): GraphValue;
  readonly expected: Formula;
}

const inputsOf = ({ dtype = f16, shapes }: Product, device: Device): Record<string, Tensor> =>
  Object.fromEntries(
    Object.entries(shapes).map(([name, shape]) => [name, tensorOf(dtype, shape, formulas[name], device)]),
  );

/** The whole graph must be one product, in so many launches. */
async function assertProduct(product: Product, device: Device, tiling: Configuration, launches: number): Promise<void> {
  const inputs = inputsOf(product, device);
  const source = graphSource("product", inputs, (values) => ({ y: product.define(values) }));
  using model = new GraphModel(source, new Planner(source, device, graphKernels.tiled(tiling), {}), device);
  const { y } = await model.run(inputs);
  const error = y.dtype === f16 ? 2e-3 : 1e-6;
  assertValues(y, product.expected, { rtol: error, atol: error });
  assert.equal((await model.instanceFor(inputs)).kit.blueprint.steps.length, 1);
  // A processor never splits K.
  assert.equal((await model.report(inputs)).kernels.length, device.target.processor ? 1 : launches);
}

const [M, N, K] = [21, 136, 600];

const withEpilogue = (dtype: DType, K: number): Product => ({
  name: `an epilogue in ${dtype.name}`,
  dtype,
  shapes: { x: [M, K], w: [K, N], bias: [N], u: [M, 1] },
  define: ({ x, w, bias, u }) => x.matmul(w).add(bias).maximum(u),
  expected: (i, j) => Math.max(sumOver(K, (k) => x(i, k) * w(k, j)) + bias(j), u(i, 0)),
});

const withPrologue: Product = {
  name: "a prologue",
  shapes: { x: [M, 120], bias: [120], w: [120, 40] },
  define: ({ x, bias, w }) => x.add(bias).add(1).matmul(w),
  expected: (i, j) => sumOver(120, (k) => (x(i, k) + bias(k) + 1) * w(k, j)),
};

const withBatches: Product = {
  name: "batches, and a result that is stored in another order",
  shapes: { x: [2, 3, 5, K], w: [3, K, 24], bias: [2, 3, 1, 24] },
  define: ({ x, w, bias }) => x.matmul(w).add(bias).permute([0, 2, 1, 3]),
  expected: (b, i, h, j) => sumOver(K, (k) => x(b, h, i, k) * w(h, k, j)) + bias(b, h, 0, j),
};

const withTwoRights: Product = {
  name: "two right factors, in batches",
  shapes: { x: [2, M, K], w: [2, K, 40], u: [2, K, 40] },
  define: ({ x, w, u }) => x.matmul(w).maximum(0).mul(x.matmul(u)),
  expected(b, i, j) {
    const [gate, value] = [w, u].map((right) => sumOver(K, (k) => x(b, i, k) * right(b, k, j)));
    return Math.max(gate, 0) * value;
  },
};

const withTaps: Product = {
  name: "the taps of a convolution",
  shapes: { x: [3, 5, 4, 64], w: [24, 2, 2, 64] },
  define: ({ x, w }) =>
    x
      .permute([0, 3, 1, 2])
      .convolve(w.permute([0, 3, 1, 2]))
      .permute([0, 2, 3, 1]),
  expected: (n, p, q, f) =>
    sumOver(4, (tap) => sumOver(64, (c) => x(n, p + (tap >> 1), q + (tap & 1), c) * w(f, tap >> 1, tap & 1, c))),
};

const pair = { bm: 256, bn: 128, bk: 64, warps: 8, cluster: 2 };

const paired = (product: Product, more: { splits?: number; transposed?: boolean }): GraphCase => ({
  name: `a cluster's product with ${product.name}, ${JSON.stringify(more)}`,
  async run(device) {
    // Where a pair cannot hold such a tile, a lone block takes the other options.
    const tiling = device.target.hasAsyncTensorCores ? { ...pair, ...more } : more;
    await assertProduct(product, device, tiling, more.splits ? 2 : 1);
  },
});

export const splitKCases: readonly GraphCase[] = [
  ...[
    withEpilogue(f16, K),
    withEpilogue(f32, 100),
    withEpilogue(f64, 70),
    withPrologue,
    withBatches,
    withTwoRights,
  ].map(
    (product): GraphCase => ({
      name: `split-K with ${product.name}`,
      run: (device) => assertProduct(product, device, { splits: 3, bk: 32 }, 2),
    }),
  ),
  {
    name: "split-K with more splits than steps",
    run: (device) => assertProduct(withEpilogue(f16, 72), device, { splits: 4, bk: 64 }, 2),
  },
  {
    name: "a few tiles with a long K get split-K unasked, unless one multiprocessor does all",
    run: (device) => assertProduct(withEpilogue(f16, 8200), device, {}, device.target.multiprocessors > 1 ? 2 : 1),
  },
  {
    name: "split-K checks the whole sum against the range of f16, and no part of it",
    async run(device) {
      const ones = tensorOf(f32, [256, 16], () => 1, device);
      const source = graphSource("checked", { x: { dtype: f32, shape: [16, 256] }, ones }, ({ x, ones }) => ({
        y: x.matmul(ones).matmul(ones.slice(0, 0, 16)),
      }));
      using model = new GraphModel(
        source,
        new Planner(source, device, graphKernels.tiled({ splits: 2, bk: 32 }), { fp16: true }),
        device,
      );
      const halves = (first: number, second: number) => ({
        x: tensorOf(f32, [16, 256], (_, k) => (k < 128 ? first : second), device),
        ones,
      });
      assertValues((await model.run(halves(1000, -999))).y, () => 16 * 128);
      await assert.rejects(model.run(halves(300, 300)), /f16/);
    },
  },
  paired(withEpilogue(f16, K), {}),
  paired(withEpilogue(f16, K), { transposed: true }),
  paired(withBatches, { transposed: true, splits: 2 }),
  paired(withTwoRights, { splits: 2 }),
  {
    name: "split-K and a cluster with the taps of a convolution, where an engine unfolds its images",
    async run(device) {
      const tilings = device.target.unfoldingLimits
        ? [
            { ...pair, splits: 3 },
            { ...pair, splits: 2, transposed: true },
          ]
        : [];
      for (const tiling of tilings) await assertProduct(withTaps, device, tiling, 2);
      await assertProduct(withTaps, device, {}, 1);
    },
  },
];
