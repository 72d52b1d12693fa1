/** A run sees its inputs as they were at its call, and a graph its constants as they were given. */
import assert from "node:assert/strict";
import { type Device, type DType, f32, graphModel, i64, loadModel, Tensor } from "tilewright";
import type { GraphCase } from "./cases.ts";
import { onnxBytes, sample } from "./onnx-model.ts";

const vector = { x: { dtype: f32, shape: ["N"] } };
const successor = (device: Device) => graphModel("next", vector, ({ x }) => ({ y: x.add(1) }), { device });
const firstOf = (tensor: Tensor): number => Number(tensor.toArray()[0]);
const fill = <D extends DType>(tensor: Tensor<D>, value: number): Tensor<D> =>
  tensor.set(Tensor.full(tensor.dtype, tensor.shape, value, tensor.device));

export const snapshotCases: readonly GraphCase[] = [
  {
    name: "runs on one tensor that is refilled between them, and then disposed, each get their own value",
    async run(device) {
      using model = successor(device);
      // The first time they wait for the compiler.
      for (const _ of [0, 1]) {
        const x = Tensor.empty(f32, [4], device);
        const runs = [10, 20, 30].map((value) => model.run({ x: fill(x, value) }));
        x.dispose();
        assert.deepEqual(
          (await Promise.all(runs)).map(({ y }) => firstOf(y)),
          [11, 21, 31],
        );
      }
    },
  },
  {
    name: "runs on one record of inputs, whose tensor is replaced between them, each get their own",
    async run(device) {
      using model = successor(device);
      const inputs = { x: Tensor.zeros(f32, [4], device) };
      const first = model.run(inputs);
      inputs.x = Tensor.full(f32, [4], 5, device);
      assert.deepEqual([firstOf((await model.run(inputs)).y), firstOf((await first).y)], [6, 1]);
    },
  },
  {
    name: "runs that update one tensor, and wait for the compiler, each follow the one before",
    async run(device) {
      using model = successor(device);
      using doubling = graphModel("double", vector, ({ x }) => ({ y: x.mul(2) }), { device });
      const x = Tensor.zeros(f32, [4], device);
      await doubling.run({ x });
      const runs = [model, model, doubling, model].map((each) => each.run({ x }, { outputs: { y: x } }));
      const seen = model.run({ x });
      const refilled = model.run({ x: fill(x, 100) });
      await Promise.all(runs);
      assert.deepEqual([firstOf((await seen).y), firstOf((await refilled).y)], [6, 101]);
      assert.equal(firstOf(x), 100);
    },
  },
  {
    name: "a write beside a waiting run's output leaves its place in the chain, and a read of that output is refused",
    async run(device) {
      using model = successor(device);
      const buffer = Tensor.from(f32, [3], [1, 0, 0], device);
      const [x, y, beside] = [0, 1, 2].map((at) => buffer.slice(0, at, at + 1));
      using other = successor(device);
      const queue = await other.prepare({ x: y });
      const first = model.run({ x }, { outputs: { y } });
      fill(beside, 7);
      const second = model.run({ x: y });
      for (const use of [queue, () => firstOf(y)]) assert.throws(use, /has yet to write this/);
      await first;
      assert.deepEqual([...buffer.toArray(), firstOf((await second).y)], [1, 2, 7, 3]);
    },
  },
  {
    name: "every shape gets a constant as it was first given",
    async run(device) {
      const [weights, scratch] = [Tensor.from(f32, [2], [5, 6], device), Tensor.empty(f32, [1], device)];
      using model = graphModel(
        "shifted",
        vector,
        ({ x }, graph) => {
          const [one, many] = [1, x.size].map((value) => graph.constant(fill(scratch, value)));
          return {
            y: x
              .add(graph.constant(weights.slice(0, 1)))
              .add(one)
              .add(many.mul(100)),
          };
        },
        { device },
      );
      const at = async (size: number) => firstOf((await model.run({ x: Tensor.zeros(f32, [size], device) })).y);
      assert.equal(await at(1), 107);
      fill(weights, 50);
      assert.equal(await at(2), 207);
      weights.dispose();
      assert.equal(await at(3), 307);
    },
  },
  {
    name: "a prepared run is refused once an input that decides its shape has changed",
    async run(device) {
      const inputs = { n: sample([3], [1], i64) };
      using model = await loadModel(onnxBytes({ nodes: ["y = ConstantOfShape n"], inputs }), { device });
      const n = Tensor.full(i64, [1], 3, device);
      const queue = await model.prepare({ n });
      assert.deepEqual(queue().y.shape, [3]);
      fill(n, 4);
      assert.throws(queue, /the input "n" decides a shape/);
    },
  },
];
