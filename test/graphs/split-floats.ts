/** Products of f32 by weights, which a card with quick tensor cores takes in parts. They must be as good as plain sums. */
import assert from "node:assert/strict";
import { cpu, type Device, f32, type GraphValue, graphModel, type LoadOptions, Tensor } from "tilewright";
import { assertValues, sumOver } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

type Sizes = readonly [M: number, N: number, K: number];
type Multiply = (x: GraphValue, weights: GraphValue) => GraphValue;

const byMatmul: Multiply = (x, weights) => x.matmul(weights);

/** The same product, with its terms dealt to two taps. */
const byConvolution: Multiply = (x, weights) => {
  const [[M, K], N] = [x.shape, weights.shape[1]];
  const images = x.reshape([M, 2, K / 2]).transposed;
  return images.convolve(weights.transposed.reshape([N, 2, K / 2]).transposed).reshape([M, N]);
};

async function productOf(
  [M, N, K]: Sizes,
  a: Float32Array,
  b: Float32Array,
  multiply: Multiply,
  options: LoadOptions & { device: Device },
) {
  using model = graphModel(
    "product",
    { x: { dtype: f32, shape: [M, K] } },
    ({ x }, graph) => ({ y: multiply(x, graph.constant(Tensor.from(f32, [K, N], b, cpu))) }),
    options,
  );
  return (await model.run({ x: Tensor.from(f32, [M, K], a, options.device) })).y.toArray() as Float32Array;
}

const normal = (length: number, seed: number): Float32Array => Tensor.random(f32, [length], cpu, { seed }).toArray();

/** `changeLeft` and `changeRight` make each factor's elements from normal ones. */
function accuracy(
  name: string,
  sizes: Sizes,
  [changeLeft, changeRight = changeLeft]: readonly ((element: number) => number)[],
  multiply: Multiply = byMatmul,
): GraphCase {
  const [M, N, K] = sizes;
  return {
    name: `an f32 product of ${name} has at most twice the error of a plain sum`,
    async run(device) {
      const [a, b] = [normal(M * K, 1).map(changeLeft), normal(K * N, 2).map(changeRight)];
      const found = await productOf(sizes, a, b, multiply, { device });
      let [ours, plain] = [0, 0];
      for (let at = 0; at < M * N; at++) {
        const term = (k: number): number => a[Math.floor(at / N) * K + k] * b[k * N + (at % N)];
        let rounded = 0;
        for (let k = 0; k < K; k++) rounded = Math.fround(rounded + term(k));
        const exact = sumOver(K, term);
        ours += (found[at] - exact) ** 2;
        plain += (rounded - exact) ** 2;
      }
      assert.ok(ours <= 4 * plain, `it has ${Math.sqrt(ours / plain)} times that`);
    },
  };
}

const withTf32 = (name: string, multiply: Multiply): GraphCase => ({
  name: `with tf32, a card's ${name} has the sums of factors that are cut to 11 bits`,
  async run(device) {
    const [M, N, K] = [20, 100, 112];
    const [a, b] = [normal(M * K, 1), normal(K * N, 2)];
    const found = await productOf([M, N, K], a, b, multiply, { device, tf32: true });
    const [left, right] = [a, b].map((factor) =>
      device.target.processor
        ? factor
        : new Float32Array(new Int32Array(factor.buffer).map((bits) => bits & ~0x1fff).buffer),
    );
    const expected = (i: number, j: number): number => sumOver(K, (k) => left[i * K + k] * right[k * N + j]);
    assertValues(Tensor.from(f32, [M, N], found, cpu), expected, { rtol: 0, atol: 1e-4 });
  },
});

const greatest = 3.4028234663852886e38;
const edges = [0, 1, -3, 1e-30, 2 ** -149, 2 ** -127 * 1.234, greatest, -greatest, Infinity, -Infinity, NaN].map(
  Math.fround,
);

export const splitFloatCases: readonly GraphCase[] = [
  accuracy("normal values", [40, 150, 64], [(x) => x]),
  accuracy("positive values", [17, 72, 200], [Math.abs]),
  accuracy("rows near the least normal number", [16, 96, 96], [(x) => x * 2e-38, (x) => x * 1e30]),
  accuracy("weights near the least normal number", [16, 96, 96], [(x) => x * 1e30, (x) => x * 2e-38]),
  accuracy("pixels and filters", [20, 100, 112], [(x) => x], byConvolution),
  withTf32("matrix product", byMatmul),
  withTf32("convolution", byConvolution),
  {
    name: "an f32 product takes infinities, NaN, and the least and the greatest numbers as arithmetic does",
    async run(device) {
      const sizes = [16, 96, 96] as const;
      const [a, b] = [new Float32Array(16 * 96), new Float32Array(96 * 96)];
      for (const [at, edge] of edges.entries()) [a[at * 96], b[at]] = [edge, edge];
      const found = await productOf(sizes, a, b, byMatmul, { device });
      for (const [i, left] of edges.entries())
        for (const [j, right] of edges.entries()) {
          const [actual, exact] = [found[i * 96 + j], Math.fround(left * right)];
          // A subnormal factor counts to within its own last bit.
          const lastBit = 2 ** -149 * Math.max(2, Math.abs(left), Math.abs(right));
          const isNear = Math.abs(actual - exact) <= 2 ** -22 * Math.abs(exact) + lastBit;
          assert.ok(Number.isFinite(exact) ? isNear : Object.is(actual, exact), `${left} × ${right} gave ${actual}`);
        }
    },
  },
];
