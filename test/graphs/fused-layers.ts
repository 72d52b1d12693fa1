/** Parts of networks that take few launches only if their work is rearranged, against their formulas. */
import assert from "node:assert/strict";
import { cpu, f32, type GraphBuilder, type GraphValue, graphModel, i64, type LoadOptions } from "tilewright";
import { assertValues, type Formula, sumOver, tensorOf } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

/** Eighths, which f16 holds. */
const eighths =
  (seed: number) =>
  (...at: number[]): number =>
    ((at.reduce((mixed, each) => (mixed * 31 + each * each + each) % 1009, seed) % 17) - 8) / 8;
const [x, w, u] = [1, 2, 3].map(eighths);

interface Layer {
  /** The first axis is free. */
  readonly shape: readonly number[];
  readonly options?: LoadOptions;
  define(
    input: GraphValue,
    weights: (formula: Formula, shape: number[]) => GraphValue,
    graph: GraphBuilder,
  ): GraphValue[];
  readonly expected: readonly Formula[];
  /** On a card. */
  readonly launches: number;
}

const layer = (name: string, { shape, options, define, expected, launches }: Layer): GraphCase => ({
  name: `${name} takes ${launches === 1 ? "one launch" : `${launches} launches`}`,
  async run(device) {
    using model = graphModel(
      "layer",
      { x: { dtype: f32, shape: ["N", ...shape.slice(1)] } },
      (inputs, graph) => {
        const weights = (formula: Formula, sides: number[]) => graph.constant(tensorOf(f32, sides, formula, cpu));
        return Object.fromEntries(define(inputs.x, weights, graph).map((output, at) => [`y${at}`, output]));
      },
      { device, sizes: { N: {} }, ...options },
    );
    const inputs = { x: tensorOf(f32, shape, x, device) };
    const outputs = await model.run(inputs);
    const error = options?.fp16 ? 1e-2 : 1e-5;
    for (const [at, formula] of expected.entries())
      assertValues(outputs[`y${at}`], formula, { rtol: error, atol: error });
    if (!device.target.processor) assert.equal((await model.report(inputs)).kernels.length, launches);
  },
});

/** Of the heads from `first` on. */
const normedAndRotated =
  (first: number): Formula =>
  (head, token, d) => {
    const element = (at: number): number => x(token, first + head, at);
    const scale = (sumOver(32, (at) => element(at) ** 2) / 32 + 1e-6) ** -0.5;
    return scale * (element(d) * w(d) + (d < 16 ? -element(d + 16) : element(d - 16)) * u(d));
  };

export const fusedLayerCases: readonly GraphCase[] = [
  layer("norming and rotating the heads of queries and keys", {
    shape: [7, 5, 32],
    define: (input, weights) =>
      [input.slice(1, 0, 3), input.slice(1, 3, 5)].map((heads) => {
        const normed = heads.mul(heads.mul(heads).mean(2).add(1e-6).rsqrt()).permute([1, 0, 2]);
        const turned = normed
          .slice(2, 16)
          .neg()
          .concat(2, normed.slice(2, 0, 16));
        return normed.mul(weights(w, [32])).add(turned.mul(weights(u, [32])));
      }),
    expected: [0, 3].map(normedAndRotated),
    launches: 1,
  }),
  layer("a gate and its value from the halves of one product", {
    shape: [20, 24],
    define(input, weights) {
      const both = input.matmul(weights(w, [24, 80])).add(weights(u, [80]));
      return [
        both
          .slice(1, 40)
          .maximum(0)
          .mul(both.slice(1, 0, 40)),
      ];
    },
    expected: [
      (i, j) => {
        const [value, gate] = [j, j + 40].map((column) => sumOver(24, (k) => x(i, k) * w(k, column)) + u(column));
        return Math.max(gate, 0) * value;
      },
    ],
    launches: 1,
  }),
  layer("rounding an input and mixing its tokens", {
    shape: [2, 13, 64],
    options: { fp16: true },
    define: (input, weights) => [
      input.add(
        input.transposed
          .matmul(weights(w, [13, 24]))
          .maximum(0)
          .matmul(weights(u, [24, 13])).transposed,
      ),
    ],
    expected: [
      (n, t, c) =>
        x(n, t, c) +
        sumOver(
          24,
          (h) =>
            Math.max(
              sumOver(13, (k) => x(n, k, c) * w(k, h)),
              0,
            ) * u(h, t),
        ),
    ],
    launches: 3,
  }),
  layer("a scaled concat of many segments", {
    shape: [5, 3, 160],
    define: (input, weights) => [
      Array.from({ length: 10 }, (_, at) => input.slice(2, 16 * (9 - at), 16 * (10 - at)).add(at))
        .reduce((all, segment) => all.concat(2, segment))
        .mul(weights(w, [160])),
    ],
    expected: [(n, row, at) => (x(n, row, 16 * (9 - (at >> 4)) + (at % 16)) + (at >> 4)) * w(at)],
    launches: 1,
  }),
  layer("a concat of gathered arrays", {
    shape: [3, 4, 48],
    define(input, _, graph) {
      const rows = (...numbers: number[]) => input.gather(1, graph.from(i64, [4], numbers));
      return [
        rows(3, 0, 0, 1)
          .slice(2, 0, 16)
          .concat(2, input)
          .concat(2, rows(2, 3, 3, 0).mul(2)),
      ];
    },
    expected: [
      (n, i, c) => (c < 16 ? x(n, [3, 0, 0, 1][i], c) : c < 64 ? x(n, i, c - 16) : 2 * x(n, [2, 3, 3, 0][i], c - 64)),
    ],
    launches: 1,
  }),
];
