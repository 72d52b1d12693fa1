/** Graphs that call a user's kernels, and products of one row. They must hold on every device. */
import assert from "node:assert/strict";
import {
  adaptive,
  B,
  bf16,
  blockKernel,
  cpu,
  type Device,
  f16,
  f32,
  type GraphValue,
  graphModel,
  i32,
  kernel,
  T,
  Tensor,
} from "tilewright";
import { matmul } from "tilewright/kernels";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

/** Adds a multiple of `row` to one row of `table`, and counts its positive elements. */
export const update = kernel(
  "update",
  {
    table: T.inout(f32, ["M", T.static("N")]),
    row: T.input(f32, ["N"]),
    at: T.scalar(i32),
    factor: T.scalar(f32),
    signs: T.scratch(i32, ["N"]),
    count: T.output(i32, [1], { zeroed: true }),
  },
  ({ table, row, at, factor, signs, count }, { M, N }) => {
    T.require(M.gt(at), "the table has no such row");
    for (const [_] of T.grid([1])) {
      const [own, given] = [table.at(at).tile([0], [N]), row.tile([0], [N]).load()];
      own.set(own.add(given.mul(factor)));
      signs.tile([0], [N]).set(given.gt(0).to(i32));
    }
    for (const [n] of T.grid([N])) T.atomicAdd(count.at(0), signs.at(n));
  },
);

export const square = blockKernel("square", { x: B.input(f32, ["N"]), y: B.output(f32, ["N"]) }, ({ x, y }, { N }) => {
  for (const [block] of B.grid([N.ceilDiv(128)])) {
    const at = block.mul(128).add(B.arange(0, 128));
    const value = B.load(x.add(at), { mask: at.lt(N) });
    B.store(y.add(at), value.mul(value), { mask: at.lt(N) });
  }
});

/** y = x + 1, by way of the last row of a scratch tensor whose height depends on the call. */
const relay = adaptive(
  ({ N }) => N,
  (height: number | undefined = 0) =>
    kernel(
      "relay",
      { x: T.input(f32, ["N"]), rows: T.scratch(f32, [height, "N"], { zeroed: true }), y: T.output(f32, ["N"]) },
      ({ x, rows, y }, { N }) => {
        for (const [n] of T.grid([N])) T.atomicAdd(rows.at(N.sub(1), n), x.at(n));
        for (const [n] of T.grid([N])) y.at(n).set(rows.at(N.sub(1), n).add(1));
      },
    ),
);

const start = (i: number, j: number): number => 10 * i + j - 2;
const declared = { table: { dtype: f32, shape: [3, 8] } } as const;
const firstRow = (table: GraphValue<typeof f32>): GraphValue<typeof f32> => table.slice(0, 0, 1).reshape([8]);
const wave = (i: number, j: number): number => Math.round(Math.sin(i * 7 + j) * 64) / 64;

const calls: readonly GraphCase[] = [
  {
    name: "a tile kernel and a block kernel stand between fused ops",
    async run(device) {
      using model = graphModel(
        "mixed",
        declared,
        ({ table }, graph) => {
          const { y } = graph.call(square, { x: firstRow(table).add(1) });
          const updated = graph.call(update, { table: table.neg(), row: y, at: 2, factor: 0.5 });
          return { sum: updated.table.add(table), count: updated.count };
        },
        { device, fp16: true },
      );
      for (const _ of ["first", "second"]) {
        const { sum, count } = await model.run({ table: tensorOf(f32, [3, 8], start, device) });
        assertValues(sum, (i, j) => (i === 2 ? (j - 1) ** 2 / 2 : 0));
        assertValues(count, () => 7);
      }
    },
  },
  {
    name: "an in-out array that others read stays as it was",
    async run(device) {
      using model = graphModel(
        "kept",
        declared,
        ({ table }, graph) => {
          const [doubled, row] = [table.mul(2), graph.full(f32, [8], 1)];
          const [first, second] = [0, 1].map((at) => graph.call(update, { table: doubled, row, at, factor: 3 }).table);
          const constant = graph.call(update, { table: graph.full(f32, [3, 8], 5), row, at: 0, factor: 1 }).table;
          return {
            difference: first.sub(second),
            constant,
            given: graph.call(update, { table, row, at: 0, factor: 1 }).table,
          };
        },
        { device },
      );
      const table = tensorOf(f32, [3, 8], start, device);
      for (const _ of ["first", "second"]) {
        const { difference, constant, given } = await model.run({ table });
        assertValues(difference, (i) => [3, -3, 0][i]);
        assertValues(constant, (i) => (i === 0 ? 6 : 5));
        assertValues(given, (i, j) => start(i, j) + Number(i === 0));
      }
      assertValues(table, start);
    },
  },
  {
    name: "a tensor that is an input and an output is updated where it lies, by two calls in turn",
    async run(device) {
      using model = graphModel(
        "state",
        declared,
        ({ table }, graph) => {
          const row = graph.arange(8).to(f32);
          return {
            table: [0, 2].reduce((old, at) => graph.call(update, { table: old, row, at, factor: at + 1 }).table, table),
          };
        },
        { device },
      );
      const [table, other] = [0, 1].map(() => tensorOf(f32, [3, 8], start, device));
      const queue = await model.prepare({ table }, { outputs: { table } });
      for (let run = 0; run < 3; run++) queue();
      await model.run({ table }, { outputs: { table: other } });
      assertValues(table, (i, j) => start(i, j) + 3 * j * [1, 0, 3][i]);
      assertValues(other, (i, j) => start(i, j) + 4 * j * [1, 0, 3][i]);
    },
  },
  {
    name: "a call clears and fills a caller's short tensors, and not their neighbours",
    async run(device) {
      using model = graphModel(
        "short",
        { table: { dtype: f32, shape: [1, 2] } },
        ({ table }, graph) => {
          const args = { table, row: graph.full(f32, [2], 1), at: 0, factor: 1 };
          return { ...graph.call(update, args), old: table };
        },
        { device },
      );
      const [counts, tables] = [Tensor.full(i32, [8], 7, device), Tensor.full(f32, [4, 2], 7, device)];
      const [table, old] = [0, 1].map(() => Tensor.zeros(f32, [1, 2], device));
      await model.run({ table }, { outputs: { count: counts.slice(0, 0, 1), table: tables.slice(0, 0, 1), old } });
      assertValues(counts, (i) => (i === 0 ? 2 : 7));
      assertValues(tables, (i) => (i === 0 ? 1 : 7));
    },
  },
  {
    name: "an adaptive kernel gets the scratch of its choice, cleared for each run",
    async run(device) {
      using model = graphModel(
        "relays",
        { x: { dtype: f32, shape: ["N"] } },
        ({ x }, graph) => ({ y: graph.call(relay, { x: graph.call(relay, { x }).y }).y }),
        { device },
      );
      for (const N of [3, 20, 20])
        assertValues((await model.run({ x: tensorOf(f32, [N], (n) => n, device) })).y, (n) => n + 2);
    },
  },
  {
    name: "the library's matmul is a node, at sizes for which a card splits K",
    async run(device) {
      const K = 16384;
      using model = graphModel(
        "deep",
        { a: { dtype: f16, shape: [2, K] } },
        ({ a }, graph) => graph.call(matmul(), { a, b: a }),
        { device },
      );
      const factor = (i: number, k: number): number => Number(k % (16 << i) === 0);
      const { c } = await model.run({ a: tensorOf(f16, [2, K], factor, device) });
      assertValues(c, (i, j) => K / (16 << Math.max(i, j)));
    },
  },
];

/** Two layers, each x + down · (gate · n ⊙ up · n) for the normed n, in float64. */
function gatedLayers(K: number, N: number): number[] {
  const layer = (x: readonly number[]): number[] => {
    const scale = (sumOver(K, (k) => x[k] ** 2) / K + 1) ** -0.5;
    const times = (n: number, shift: number): number => sumOver(K, (k) => x[k] * scale * wave(n + shift, k));
    const hidden = Array.from({ length: N }, (_, n) => Math.tanh(times(n, 0) / K) * times(n, 1));
    return x.map((value, k) => value + sumOver(N, (n) => hidden[n] * wave(k + 2, n)) / N);
  };
  return layer(layer(Array.from({ length: K }, (_, k) => wave(3, k))));
}

const rowCases = (
  [
    [f32, 37, 5],
    [bf16, 576, 40],
    [f16, 8200, 9],
    [bf16, 24, 1030],
  ] as const
).map(
  ([dtype, K, N]): GraphCase => ({
    name: `a row of ${K} is normed and gated in one launch, by ${N} rows of ${dtype.name}`,
    async run(device: Device) {
      using model = graphModel(
        "gated",
        { x: { dtype: f32, shape: [1, K] } },
        ({ x }, graph) => {
          const linear = (row: GraphValue, rows: number, shift: number): GraphValue =>
            row.matmul(
              graph.constant(tensorOf(dtype, [rows, row.size], (n, k) => wave(n + shift, k), cpu)).to(f32).transposed,
            );
          const layer = (row: GraphValue): GraphValue => {
            const normed = row.mul(row.mul(row).mean(1).add(1).rsqrt());
            return row.add(
              linear(
                linear(normed, N, 0)
                  .div(K)
                  .tanh()
                  .mul(linear(normed, N, 1)),
                K,
                2,
              ).div(N),
            );
          };
          return { y: layer(layer(x)) };
        },
        { device },
      );
      const x: Tensor = tensorOf(f32, [1, K], (_, k) => wave(3, k), device);
      const expected = gatedLayers(K, N);
      assertValues((await model.run({ x })).y, (_, k) => expected[k], {
        rtol: 1e-4,
        atol: 1e-4 * Math.max(...expected.map(Math.abs)),
      });
      assert.equal((await model.report({ x })).kernels.length, 4);
    },
  }),
);

/** With a row `x`, its product `scores` by widened weights, and a matrix that lies in memory the other way. */
function besideRow(
  name: string,
  define: (x: GraphValue, scores: GraphValue, other: GraphValue) => GraphValue,
  expected: (score: (n: number) => number, n: number) => number,
): GraphCase {
  return {
    name,
    async run(device) {
      const inputs = {
        x: tensorOf(f32, [1, 32], wave, device),
        narrow: tensorOf(f16, [32, 32], wave, device),
        other: tensorOf(f32, [32, 32], wave, device),
      };
      using model = graphModel(
        "beside",
        inputs,
        ({ x, narrow, other }) => ({ y: define(x, x.matmul(narrow.to(f32).transposed), other) }),
        { device },
      );
      const score = (n: number): number => sumOver(32, (k) => wave(0, k) * wave(n, k));
      assertValues((await model.run(inputs)).y, (_, n) => expected(score, n), { rtol: 1e-4, atol: 1e-4 });
    },
  };
}

const mixedCases = [
  besideRow(
    "a GEMV of widened weights is gated by an ordinary product",
    (x, scores, other) => scores.mul(x.matmul(other)),
    (score, n) => score(n) * sumOver(32, (k) => wave(0, k) * wave(k, n)),
  ),
  besideRow(
    "one query attends to widened keys",
    (_, scores, other) => scores.softmax(-1).matmul(other),
    (score, n) => sumOver(32, (k) => Math.exp(score(k)) * wave(k, n)) / sumOver(32, (k) => Math.exp(score(k))),
  ),
];

export const ownKernelCases: readonly GraphCase[] = [...calls, ...rowCases, ...mixedCases];
