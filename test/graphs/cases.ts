/** Small graphs with their expected values, which must hold on every device. */

import assert from "node:assert/strict";
import {
  type Device,
  type DType,
  f16,
  f32,
  type GraphBuilder,
  type GraphValue,
  graphModel,
  i64,
  type LoadOptions,
  Tensor,
} from "tilewright";
import { assertValues, type Formula, sumOver, tensorOf } from "../cases/case.ts";
import { assertRandomGraph } from "./agreement.ts";
import { cacheCases } from "./caches.ts";
import { controlCases } from "./control.ts";
import { convolutionCases } from "./convolutions.ts";
import { decodingCases } from "./decoding.ts";
import { freeSizeCases } from "./free-sizes.ts";
import { fusedLayerCases } from "./fused-layers.ts";
import { halfPrecisionCases } from "./half-precision.ts";
import { hiddenKeyCases } from "./hidden-keys.ts";
import { indexCases } from "./indices.ts";
import { ownKernelCases } from "./own-kernels.ts";
import { quantisedCases } from "./quantised.ts";
import { recurrentCases } from "./recurrent.ts";
import { snapshotCases } from "./snapshots.ts";
import { splitFloatCases } from "./split-floats.ts";
import { splitKCases } from "./split-k.ts";
import { transferCases } from "./transfers.ts";

export interface GraphCase {
  readonly name: string;
  run(device: Device): Promise<void>;
}

type Define = (x: GraphValue, graph: GraphBuilder) => Record<string, GraphValue>;

async function outputsOf(x: Tensor, define: Define, options: LoadOptions = {}): Promise<Record<string, Tensor>> {
  using model = graphModel(
    "subject",
    { x: { dtype: x.dtype, shape: x.shape } },
    (inputs, graph) => define(inputs.x, graph),
    { device: x.device, ...options },
  );
  return await model.run({ x });
}

const counting = (shape: number[], device: Device, dtype: DType = f32): Tensor =>
  Tensor.from(dtype, shape, (at) => at, device);
const listOf = (tensor: Tensor): number[] => [...tensor.toArray()].map(Number);

function formula(
  name: string,
  shape: number[],
  given: Formula,
  define: (x: GraphValue, graph: GraphBuilder) => GraphValue,
  expected: Formula,
  options?: LoadOptions,
): GraphCase {
  return {
    name,
    async run(device) {
      const { y } = await outputsOf(
        tensorOf(f32, shape, given, device),
        (x, graph) => ({ y: define(x, graph) }),
        options,
      );
      assertValues(y, expected, options?.fp16 ? { rtol: 3e-3, atol: 3e-3 } : { rtol: 1e-4, atol: 1e-6 });
    },
  };
}

const wave = (i: number, j: number): number => Math.fround(Math.sin(i * 7 + j));

export const graphCases: readonly GraphCase[] = [
  {
    name: "an empty array is reshaped, and nothing is launched",
    async run(device) {
      const model = graphModel(
        "empty",
        { x: { dtype: f32, shape: [0, 4, 3] } },
        ({ x }) => ({ y: x.reshape([2, 6, 0]).reshape([5, 0, 0]) }),
        { device },
      );
      const x = Tensor.empty(f32, [0, 4, 3], device);
      assert.deepEqual((await model.run({ x })).y.shape, [5, 0, 0]);
      assert.deepEqual((await model.report({ x })).kernels, []);
    },
  },
  {
    name: "an empty axis sums to zeros, or to nothing",
    async run(device) {
      const { rows, columns } = await outputsOf(Tensor.empty(f32, [3, 0], device), (x) => ({
        rows: x.sum(1).squeeze(1),
        columns: x.sum(0).squeeze(0),
      }));
      assert.deepEqual([listOf(rows), columns.shape], [[0, 0, 0], [0]]);
    },
  },
  formula(
    "a norm in fp16 keeps its squares in f32",
    [1, 768],
    (_, j) => (j % 2 ? -300 : 300),
    (x) => {
      const centred = x.sub(x.mean(1));
      return centred.div(centred.mul(centred).mean(1).add(1e-5).sqrt());
    },
    (_, j) => (j % 2 ? -1 : 1),
    { fp16: true },
  ),
  formula(
    "squares that two kernels read stay in f32 too",
    [8, 8],
    () => 300,
    (x, graph) => {
      const sums = x.matmul(graph.arange(64).reshape([8, 8]).rem(9).eq(0).to(f32));
      const squares = sums.mul(sums);
      return squares.mean(0).add(squares.mean(1)).div(90000);
    },
    () => 2,
    { fp16: true },
  ),
  formula(
    "a mask of −3.4e38 in fp16 hides its keys, and a row that it hides altogether weighs them alike",
    [24, 16],
    wave,
    (x, graph) => {
      const [rows, columns] = [graph.arange(24).expand(1), graph.arange(24)];
      const mask = columns.lt(rows).select(graph.full(f32, [], 0), -3.4028234663852886e38);
      return x.matmul(x.transposed).mul(0.25).add(mask).softmax(-1).matmul(x);
    },
    (i, d) => {
      const weight = (j: number): number =>
        i === 0 ? 1 : j < i ? Math.exp(sumOver(16, (k) => wave(i, k) * wave(j, k)) / 4) : 0;
      return sumOver(24, (j) => weight(j) * wave(j, d)) / sumOver(24, weight);
    },
    { fp16: true },
  ),
  formula(
    "approximate arithmetic raises zero and negative numbers to whole powers",
    [5, 4],
    (i) => i - 3,
    (x, graph) => x.pow(graph.arange(4).to(f32)),
    (i, j) => (i - 3) ** j,
    { fastMath: true },
  ),
  formula(
    "a product's prologue adds nothing past the end of its rows",
    [70, 40],
    (i, k) => 2 + wave(i, k),
    (x, graph) =>
      x
        .log()
        .div(graph.arange(40).add(1).to(f32))
        .matmul(
          graph.from(
            f32,
            [40, 3],
            Array.from({ length: 120 }, (_, at) => wave(at, 0)),
          ),
        ),
    (i, j) => sumOver(40, (k) => (Math.log(2 + wave(i, k)) / (k + 1)) * wave(3 * k + j, 0)),
    { fp16: true },
  ),
  formula(
    "a strided convolution's prologue knows each pixel and channel",
    [2, 5, 6, 24],
    (n, y, x, c) => 2 + wave(n + y, x + c),
    (x, graph) => {
      const perRow = graph.arange(5).reshape([5, 1, 1]).to(f32);
      const images = x.log().mul(perRow).div(graph.arange(24).add(1).to(f32)).to(f16).moveAxis(3, 1);
      return images.convolve(graph.full(f16, [8, 24, 1, 1], 1), { strides: 2, to: f32 });
    },
    (n, _, y, x) => sumOver(24, (c) => (Math.log(2 + wave(n + 2 * y, 2 * x + c)) * 2 * y) / (c + 1)),
    { fp16: true },
  ),
  {
    name: "sibling slices keep their own offsets",
    async run(device) {
      const { low, high, turned } = await outputsOf(counting([1, 2, 8], device), (x) => {
        const [first, second] = [0, 4].map((start) => x.slice(2, start, start + 4).reshape([1, 2, 2, 2]));
        return {
          low: first.permute([0, 2, 1, 3]),
          high: second.permute([0, 2, 1, 3]),
          turned: second.permute([0, 3, 2, 1]),
        };
      });
      assert.deepEqual([low, high, turned].map(listOf), [
        [0, 1, 8, 9, 2, 3, 10, 11],
        [4, 5, 12, 13, 6, 7, 14, 15],
        [4, 12, 6, 14, 5, 13, 7, 15],
      ]);
    },
  },
  {
    name: "an axis of length 1 reduces to itself",
    async run(device) {
      const outputs = await outputsOf(counting([1, 5, 4], device), (x) => {
        const last = x.slice(2, 3);
        return { max: last.max(2), sum: last.sum(2), mean: last.mean(2), dropped: last.max(2).squeeze(2) };
      });
      assert.deepEqual(Object.values(outputs).map(listOf), Array(4).fill([3, 7, 11, 15, 19]));
    },
  },
  {
    name: "a state is updated in place",
    async run(device) {
      const vector = { dtype: f32, shape: [4] };
      const model = graphModel(
        "step",
        { state: vector, x: vector },
        ({ state, x }) => ({ next: state.flip(0).add(x) }),
        { device },
      );
      const [state, x] = [Tensor.zeros(f32, [4], device), Tensor.full(f32, [4], 1, device)];
      for (const calls of [1, 2, 3]) {
        await model.run({ state, x }, { outputs: { next: state } });
        assertValues(state, () => calls);
      }
    },
  },
  {
    name: "a product by a reciprocal, of a constant and of an input",
    async run(device) {
      const { fixed, given } = await outputsOf(Tensor.from(f32, [2], [2, 4], device), (x, graph) => ({
        fixed: x.mul(graph.full(f32, [], 1).reciprocal()),
        given: x.mul(x.slice(0, 0, 1).reciprocal()),
      }));
      assert.deepEqual(
        [listOf(fixed), listOf(given)],
        [
          [2, 4],
          [1, 2],
        ],
      );
    },
  },
  {
    name: "i64 keeps all its bits",
    async run(device) {
      const big = 2n ** 60n + 1n;
      const { y } = await outputsOf(Tensor.from(i64, [3], [big, 2n, -big], device), (x) => ({
        y: x.cumsum(0).add(x.max(0)),
      }));
      assert.deepEqual([...y.toArray()], [2n * big, 2n * big + 2n, big + 2n]);
    },
  },
  formula(
    "a softmax over rows too long to hold",
    [2, 20011],
    wave,
    (x) => x.softmax(1).mul(20011),
    (() => {
      const totals = [0, 1].map((i) => sumOver(20011, (j) => Math.exp(wave(i, j))));
      return (i, j) => (20011 * Math.exp(wave(i, j))) / totals[i];
    })(),
  ),
  formula(
    "the mean of one very long row",
    [1, 140001],
    (_, j) => j % 3,
    (x) => x.mean(1),
    () => 1,
  ),
  formula(
    "sums down long columns",
    [300, 70],
    (i, j) => (i * j) % 7,
    (x) => x.sum(0),
    (_, j) => sumOver(300, (i) => (i * j) % 7),
  ),
  formula(
    "running sums over several chunks",
    [2, 2500],
    (i) => i + 1,
    (x) => x.cumsum(1),
    (i, j) => (i + 1) * (j + 1),
  ),
  {
    name: "runs that overlap, at two shapes, each get their own result",
    async run(device) {
      const model = graphModel(
        "rows",
        { x: { dtype: f32, shape: ["rows", 4] } },
        ({ x }) => ({ y: x.sum(0).add(x.max(1)) }),
        { device },
      );
      const sizes = [2, 3, 2, 3, 2];
      const results = await Promise.all(
        sizes.map((rows, at) => model.run({ x: Tensor.full(f32, [rows, 4], at, device) })),
      );
      for (const [at, { y }] of results.entries()) assertValues(y, () => at * (sizes[at] + 1));
    },
  },
  {
    name: "a caller's own tensors are read and written where they lie",
    async run(device) {
      const model = graphModel("double", { x: { dtype: f32, shape: [8] } }, ({ x }) => ({ y: x.mul(2), same: x }), {
        device,
      });
      const [xs, ys] = [counting([3, 8], device), Tensor.zeros(f32, [6, 8], device)];
      const row = (matrix: Tensor, at: number): Tensor => matrix.slice(0, at, at + 1).reshape([8]);
      for (const at of [0, 2, 0])
        await model.run({ x: row(xs, at) }, { outputs: { y: row(ys, at), same: row(ys, at + 3) } });
      assertValues(ys, (i, j) => (i % 3 === 1 ? 0 : (8 * (i % 3) + j) * (i < 3 ? 2 : 1)));
    },
  },
  ...ownKernelCases,
  ...freeSizeCases,
  ...decodingCases,
  ...cacheCases,
  ...controlCases,
  ...convolutionCases,
  ...fusedLayerCases,
  ...hiddenKeyCases,
  ...indexCases,
  ...halfPrecisionCases,
  ...quantisedCases,
  ...recurrentCases,
  ...snapshotCases,
  ...splitFloatCases,
  ...splitKCases,
  ...transferCases,
  ...Array.from(
    { length: Number(process.env.RANDOM_GRAPHS ?? 8) },
    (_, seed): GraphCase => ({
      name: `random graph ${seed}`,
      run: (device) => assertRandomGraph(seed, { device }),
    }),
  ),
];
