/** What a model in stages, and a cache on the device, cost. */
import { ReferenceDevice } from "@backend/cpu";
import { bool, f32, i64, loadModel, Tensor } from "tilewright";
import { expect, test, vi } from "vitest";
import { graph, input, model, node } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";

const looping = model({
  nodes: [
    node("y all = Loop count _ x", {
      body: graph({
        nodes: [node("next = Add sum x"), node("picked = Gather x turn")],
        inputs: [input("turn", i64, []), input("on", bool, []), input("sum", f32, ["n"])],
        outputs: ["on", "next", "picked"],
      }),
    }),
  ],
  inputs: [input("x", f32, ["n"]), input("count", i64, [])],
  outputs: ["y", "all"],
});

test("a loop is one body whatever its count, and frees what it makes, also when it fails", async () => {
  const device = new ReferenceDevice();
  const allocate = vi.spyOn(device, "allocate");
  const loaded = await loadModel(looping, { device });
  const x = Array(2000).fill(1);
  expect((await loaded.run({ x, count: 2000 })).y.toArray()[0]).toBe(2001);
  await expect(loaded.run({ x: [1, 1], count: 3 })).rejects.toThrow("index 2 is out of range for an axis of 2");
  const inputs = { x: Tensor.zeros(f32, [9], device), count: Tensor.full(i64, [], 9, device) };
  expect((await loaded.report(inputs)).kernels.length).toBeLessThanOrEqual(2);
  for (const held of [loaded, ...Object.values(inputs)]) held.dispose();
  expect(allocate.mock.results.filter(({ value }) => !value.disposed)).toEqual([]);
});

test("a prepared run has its loop written out, for the count that it was prepared with", async () => {
  using loaded = await loadModel(looping, { device: "cpu" });
  const [x, count] = [Tensor.full(f32, [3], 2, loaded.device), Tensor.full(i64, [], 3, loaded.device)];
  const queue = await loaded.prepare({ x, count });
  expect([...queue().y.toArray()]).toEqual([8, 8, 8]);
  count.zero();
  expect(queue).toThrow('the input "count" decides a shape or a branch');
});

test("a growing cache is neither copied in nor out", async () => {
  const device = new ReferenceDevice();
  const parts = {
    nodes: [node("y = Concat past x", { axis: 0n })],
    inputs: [input("x", f32, [4]), input("past", f32, ["p"])],
  };
  using loaded = await loadModel(model(parts), { device });
  let { y } = await loaded.run({ x: [0, 0, 0, 0], past: [0, 0, 0, 0] }, { onDevice: ["y"] });
  const copy = vi.spyOn(device, "copy");
  for (const token of [1, 2, 3]) ({ y } = await loaded.run({ x: Array(4).fill(token), past: y }, { onDevice: ["y"] }));
  expect(copy.mock.calls.filter(([, , , , bytes]) => bytes > 16)).toEqual([]);
  expect(y.toArray().join("")).toBe("00000000111122223333");
});
