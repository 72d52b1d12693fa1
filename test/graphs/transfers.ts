/** Arrays into a model and out of it, in sizes that a card copies among its kernels, and beside them. */
import assert from "node:assert/strict";
import { cpu, type Device, f32, graphModel, i32, Tensor } from "tilewright";
import type { GraphCase } from "./cases.ts";

const small = 100;
/** A simulator has one way for every size, and would be slow. */
const largeOn = ({ info }: Device): number => (info ? 2 ** 20 + 3 : 300);

const successor = (device: Device) =>
  graphModel("next", { x: { dtype: i32, shape: ["N"] } }, ({ x }) => ({ y: x.add(1) }), { device });
const countFrom = (start: number, length: number): Int32Array => new Int32Array(length).map((_, at) => start + at);

function assertCounts(values: Int32Array, start: number, length: number): void {
  assert.deepEqual([values.length, values.findIndex((value, at) => value !== start + at)], [length, -1]);
}

export const transferCases: readonly GraphCase[] = [
  {
    name: "runs that overlap, on arrays that are refilled between them, each get their own values",
    async run(device) {
      using model = successor(device);
      const arrays = [small, largeOn(device)].map((length) => new Int32Array(length));
      const order = [1, 1, 0, 1, 0, 0, 1, 1].map((at) => arrays[at]);
      // They wait for the compiler, then make their blocks, and then reuse them.
      for (const round of [0, 1000, 2000]) {
        const runs = order.map((x, at) => {
          x.set(countFrom(round + 10 * at, x.length));
          return model.run({ x });
        });
        for (const x of arrays) x.fill(-1);
        for (const [at, run] of runs.entries()) {
          using y = (await run).y;
          assertCounts(y.toArray(), round + 10 * at + 1, order[at].length);
        }
      }
    },
  },
  {
    name: "a result and its array outlast later runs, each other and their model",
    async run(device) {
      const [model, length] = [successor(device), largeOn(device)];
      const from = async (start: number) => (await model.run({ x: countFrom(start, length) })).y;
      const [disposed, overwritten, unread] = [await from(10), await from(20), await from(30)];
      const array = disposed.toArray();
      disposed.dispose();
      overwritten.toArray().fill(0);
      for (const start of [40, 50, 60]) (await from(start)).dispose();
      const inFlight = from(70);
      model.dispose();
      assertCounts((await inFlight).toArray(), 71, length);
      assertCounts(array, 11, length);
      assertCounts(overwritten.toArray(), 21, length);
      assertCounts(unread.toArray(), 31, length);
    },
  },
  {
    name: "a result on the cpu is the next run's input, whole or as a strided view",
    async run(device) {
      using model = successor(device);
      const length = largeOn(device);
      const { y } = await model.run({ x: countFrom(0, length) });
      assert.equal(y.device, cpu);
      assertCounts((await model.run({ x: y })).y.toArray(), 2, length);
      assert.deepEqual([...(await model.run({ x: y.slice(0, 1, 6, 2) })).y.toArray()], [3, 5, 7]);
    },
  },
  {
    name: "of runs on arrays that overlap, only those with an index out of range are rejected",
    async run(device) {
      const table = Tensor.from(f32, [3], [10, 20, 30], cpu);
      using model = graphModel(
        "lookup",
        { ids: { dtype: i32, shape: ["N"] } },
        ({ ids }, graph) => ({ y: graph.constant(table).gather(0, ids) }),
        { device },
      );
      for (const length of [small, small, largeOn(device), largeOn(device)]) {
        const runs = [0, 7, 1, 2, 9].map((id) => model.run({ ids: new Int32Array(length).fill(id) }));
        const outcomes = (await Promise.allSettled(runs)).map((outcome) =>
          outcome.status === "fulfilled"
            ? outcome.value.y.toArray().at(-1)
            : `${outcome.reason}`.match(/index \d+/)?.[0],
        );
        assert.deepEqual(outcomes, [10, "index 7", 20, 30, "index 9"]);
      }
    },
  },
];
