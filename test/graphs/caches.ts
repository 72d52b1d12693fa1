/** Caches that are updated where they lie. They must hold on every device. */
import assert from "node:assert/strict";
import { mock } from "node:test";
import { f32, graphModel, i32, loadModel, Tensor } from "tilewright";
import { input, model, node } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

const wave = (...at: number[]): number => ((at.reduce((sum, each) => sum * 7 + each * 5 + 3, 0) % 17) - 8) / 8;

const [groups, heads, size, room] = [2, 4, 16, 12];

const attention = model({
  nodes: [
    node("y keys values = com.microsoft.GroupQueryAttention qkv _ _ pastKeys pastValues lasts total", {
      num_heads: BigInt(heads),
      kv_num_heads: BigInt(groups),
    }),
  ],
  inputs: [
    input("qkv", f32, ["batch", "length", (heads + 2 * groups) * size]),
    ...["pastKeys", "pastValues"].map((name) => input(name, f32, ["batch", groups, "room", size])),
    input("lasts", i32, ["batch"]),
    input("total", i32, []),
  ],
  outputs: ["y", "keys", "values"],
});

export const cacheCases: readonly GraphCase[] = [
  {
    name: "caches: a scatter takes its table, its updates or its row from one total",
    async run(device) {
      const inputs = {
        x: tensorOf(f32, [1, 70], (_, j) => 1 + (j % 3), device),
        one: Tensor.from(f32, [1, 1], [5], device),
        at: Tensor.from(i32, [1], [0], device),
      };
      const total = sumOver(70, (j) => 1 + (j % 3));
      for (const [from, expected] of [
        ["table", -5],
        ["updates", -total],
        ["row", -5],
      ] as const) {
        using updating = graphModel(
          from,
          inputs,
          ({ x, one, at }) => {
            const sum = x.sum(1);
            const row = from === "row" ? sum.reshape([1]).to(i32).sub(total) : at;
            return { sum, y: (from === "table" ? sum : one).scatter(row, (from === "updates" ? sum : one).neg()) };
          },
          { device },
        );
        const { sum, y } = await updating.run(inputs);
        assertValues(sum, () => total);
        assertValues(y, () => expected);
      }
    },
  },
  {
    name: "caches: a scatter updates a table that is its own input, and a reader of the old table still sees that",
    async run(device) {
      const [kept, read] = [0, 1].map(() => tensorOf(f32, [5, 2, 8], wave, device));
      const others = {
        at: Tensor.from(i32, [1], [3], device),
        row: tensorOf(f32, [2, 8], (i, j) => 9 + i + j, device),
      };
      using updating = graphModel(
        "update",
        { ...others, kept, read },
        ({ kept, read, at, row }) => ({
          kept: kept.scatter(at, row.neg()),
          read: read.scatter(at, row.add(read.gather(0, at.sub(1))).add(read.gather(0, at))),
          twice: row.mul(2),
        }),
        { device },
      );
      for (const turn of [1, 2, 3]) {
        const { twice } = await updating.run({ ...others, kept, read }, { outputs: { kept, read } });
        assertValues(twice, (i, j) => 2 * (9 + i + j));
        assertValues(kept, (n, i, j) => (n === 3 ? -(9 + i + j) : wave(n, i, j)));
        assertValues(read, (n, i, j) => wave(n, i, j) + (n === 3 ? turn * (9 + i + j + wave(2, i, j)) : 0));
      }
    },
  },
  {
    name: "caches: GroupQueryAttention fills a cache of NaN where it lies, for sequences of unequal lengths",
    async run(device) {
      using decoder = await loadModel(attention, { device });
      const [keys, values] = [0, 1].map(() => Tensor.full(f32, [2, groups, room, size], Number.NaN, device));
      const projected = (b: number, at: number, head: number, d: number): number => wave(b, at, head, d * (1 + at));
      const attended = (b: number, at: number, head: number, d: number): number => {
        const group = heads + Math.floor((head * groups) / heads);
        const weight = (key: number): number =>
          Math.exp(sumOver(size, (k) => projected(b, at, head, k) * projected(b, key, group, k)) / Math.sqrt(size));
        return sumOver(at + 1, (key) => weight(key) * projected(b, key, group + groups, d)) / sumOver(at + 1, weight);
      };
      /** Takes `length` tokens of each sequence from its `starts` on. */
      async function step(starts: number[], length: number, lasts: number[], total: number): Promise<void> {
        const byHeads = (of: typeof projected) => (b: number, at: number, column: number) =>
          of(b, starts[b] + at, Math.floor(column / size), column % size);
        const qkv = tensorOf(f32, [2, length, (heads + 2 * groups) * size], byHeads(projected), device);
        const inputs = { qkv, pastKeys: keys, pastValues: values, lasts, total };
        const { y } = await decoder.run(inputs, { outputs: { keys, values } });
        const rows = Math.min(...lasts.map((last, b) => last + 1 - starts[b]));
        assertValues(y.slice(1, 0, rows), byHeads(attended), { rtol: 1e-4, atol: 1e-4 });
      }
      await step([0, 0], 4, [3, 1], 4);
      for (const at of [4, 5, 6]) await step([at, at - 2], 1, [at, at - 2], at + 1);
      const copies = mock.method(device, "copy");
      await step([7, 5], 1, [7, 5], 10).finally(() => copies.mock.restore());
      const touchesCache = ({ storage }: Tensor): boolean =>
        copies.mock.calls.some((call) => call.arguments.includes(storage));
      assert.ok(![keys, values].some(touchesCache), "a cache was copied");
      assertValues(values, (b, group, at, d) =>
        at >= 10 ? Number.NaN : at > 7 - 2 * b ? 0 : projected(b, at, heads + groups + group, d),
      );
    },
  },
];
