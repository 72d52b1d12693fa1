/** One compiled model serves many shapes, on every device. */
import assert from "node:assert/strict";
import { cpu, type Device, f32, type GraphBuilder, type GraphValue, graphModel, i32, sizes, Tensor } from "tilewright";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";
import { assertRandomFreeGraph } from "./agreement.ts";
import type { GraphCase } from "./cases.ts";

const wave = (...at: number[]): number => Math.fround(Math.sin(at.reduce((mixed, each) => mixed * 7 + each, 1)));

/** The queries are the last of the keys, and each sees those up to itself. */
export function attendCausally(past: GraphValue, x: GraphValue, graph: GraphBuilder): GraphValue {
  const all = past.concat(1, x);
  const [length, total] = [x.sizes[1], all.sizes[1]];
  const isSeen = graph.arange(total).le(graph.arange(length).add(sizes.sub(total, length)).expand(1));
  return isSeen.select(x.matmul(all.transposed).mul(0.25), -Infinity).softmax(-1).matmul(all);
}

/** Counts the requests that have waited for a compiler. */
function counting(device: Device) {
  const counted = {
    waits: 0,
    options: { device, onProgress: (compiled: number) => (counted.waits += Number(compiled === 0)) },
  };
  return counted;
}

export const freeSizeCases: readonly GraphCase[] = [
  {
    name: "free sizes: a causal attention with a past serves its range of sizes with one set of kernels",
    async run(device) {
      const counted = counting(device);
      using model = graphModel(
        "decoder",
        { past: { dtype: f32, shape: ["B", "P", 16] }, x: { dtype: f32, shape: ["B", "S", 16] } },
        ({ past, x }, graph) => ({ y: attendCausally(past, x, graph) }),
        { ...counted.options, fp16: true, sizes: { B: {}, P: {}, S: {} } },
      );
      for (const [B, P, S] of [
        [2, 100, 40],
        [1, 7, 128],
        [3, 130, 33],
        [2, 100, 40],
      ]) {
        const past = tensorOf(f32, [B, P, 16], wave, device);
        const { y } = await model.run({ past, x: tensorOf(f32, [B, S, 16], (b, i, d) => wave(b, P + i, d), device) });
        const weights = new Map<string, number[]>();
        const expected = (b: number, i: number, d: number): number => {
          const weightOf = (j: number): number => Math.exp(sumOver(16, (k) => wave(b, P + i, k) * wave(b, j, k)) / 4);
          const row = weights.get(`${b} ${i}`) ?? Array.from({ length: P + i + 1 }, (_, j) => weightOf(j));
          weights.set(`${b} ${i}`, row);
          return sumOver(row.length, (j) => row[j] * wave(b, j, d)) / sumOver(row.length, (j) => row[j]);
        };
        assertValues(y, expected, { rtol: 5e-3, atol: 5e-3 });
      }
      assert.equal(counted.waits, 1);
    },
  },
  {
    name: "free sizes: runs of different shapes overlap, and each has its own table",
    async run(device) {
      using model = graphModel(
        "ramp",
        { x: { dtype: f32, shape: ["N"] } },
        ({ x }, graph) => ({ y: x.add(graph.arange(x.count).to(f32).div(x.count)).cumsum(0) }),
        { device, sizes: { N: {} } },
      );
      const lengths = [5, 900, 5, 0, 1, 3000, 900, 5, 3000];
      for (const _ of ["while it compiles", "and after"]) {
        const results = await Promise.all(lengths.map((N, at) => model.run({ x: Tensor.full(f32, [N], at, cpu) })));
        for (const [at, { y }] of results.entries())
          assertValues(y, (i) => (i + 1) * (at + i / 2 / lengths[at]), { rtol: 1e-4, atol: 1e-6 });
      }
    },
  },
  {
    name: "free sizes: an index is checked against the extent of its own run",
    async run(device) {
      using model = graphModel(
        "lookup",
        { table: { dtype: f32, shape: ["N"] }, ids: { dtype: i32, shape: [2] } },
        ({ table, ids }) => ({ y: table.gather(0, ids) }),
        { device, sizes: { N: {} } },
      );
      const look = async (N: number, ids: number[]): Promise<number[]> => [
        ...(await model.run({ table: Tensor.from(f32, [N], (at) => at, cpu), ids })).y.toArray(),
      ];
      assert.deepEqual(await look(9, [8, -9]), [8, 0]);
      await assert.rejects(look(8, [1, 8]), /index 8 is out of range for an axis of 8/);
      await assert.rejects(look(5, [-6, 0]), /index -6 is out of range for an axis of 5/);
      assert.deepEqual(await look(5, [4, -1]), [4, 4]);
    },
  },
  {
    name: "free sizes: a prepared run outlasts the growth of the workspace",
    async run(device) {
      using model = graphModel(
        "centred",
        { x: { dtype: f32, shape: ["N", 8] } },
        ({ x }, graph) => ({ y: x.sub(x.mean(0)).add(graph.arange(x.sizes[0]).to(f32).sqrt().expand(1)).cumsum(1) }),
        { device, sizes: { N: {} } },
      );
      const [x, y] = [tensorOf(f32, [3, 8], (i) => i, device), Tensor.empty(f32, [3, 8], device)];
      const queue = await model.prepare({ x }, { outputs: { y } });
      for (const N of [2, 50, 700]) {
        await model.run({ x: Tensor.zeros(f32, [N, 8], device) });
        y.zero();
        queue();
        assertValues(y, (i, j) => (j + 1) * (i - 1 + Math.sqrt(i)), { rtol: 1e-5, atol: 1e-6 });
      }
    },
  },
  ...Array.from(
    { length: 6 },
    (_, seed): GraphCase => ({
      name: `free sizes: random graph ${seed}`,
      run: (device) => assertRandomFreeGraph(seed, { device }),
    }),
  ),
];
