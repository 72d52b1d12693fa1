/** What a model keeps for its shapes has a limit. */
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { ReferenceDevice } from "@backend/cpu";
import { f32, graphModel, loadModel, Tensor } from "tilewright";
import { expect, test, vi } from "vitest";

function ramped() {
  const device = new ReferenceDevice();
  const [allocate, load] = [vi.spyOn(device, "allocate"), vi.spyOn(device, "load")];
  const model = graphModel(
    "ramped",
    { x: { dtype: f32, shape: ["N"] } },
    // One weight serves every shape, and the other is each shape's own.
    ({ x }, graph) => ({
      y: x.mul(graph.from(f32, [2, 1], [2, 3])).add(
        graph.from(
          f32,
          x.shape,
          Array.from({ length: x.size }, (_, at) => at),
        ),
      ),
    }),
    { device },
  );
  async function run(size) {
    using x = Tensor.full(f32, [size], 1, device);
    using y = (await model.run({ x })).y;
    expect(y.toArray().at(-1)).toBe(size + 2);
  }
  const live = () => allocate.mock.results.filter(({ value }) => !value.disposed).length;
  return { device, model, run, live, load };
}

test("the device's memory is flat over many shapes, a prepared run outlives its shape's turn, and dispose frees all", async () => {
  const { device, model, run, live, load } = ramped();
  const [x, y] = [Tensor.full(f32, [2], 1, device), Tensor.empty(f32, [2, 2], device)];
  const queue = await model.prepare({ x }, { outputs: { y } });
  for (let size = 10; size < 80; size++) await run(size);
  const settled = live();
  for (let size = 80; size < 150; size++) await run(size);
  expect(live()).toBe(settled);

  const loads = load.mock.calls.length;
  await run(100);
  queue();
  expect([...y.toArray()]).toEqual([2, 3, 3, 4]);
  expect(load).toHaveBeenCalledTimes(loads);
  await run(10);
  for (const held of [model, x, y]) held.dispose();
  expect(live()).toBe(0);
});

setFlagsFromString("--expose-gc");
const afterCollection = (check) =>
  vi.waitFor(() => {
    runInNewContext("gc()");
    check();
  }, 10_000);

test.each(["disposed", "dropped"])("a model that is %s is collected, with its weights", async (fate) => {
  const watched = [];
  const device = new ReferenceDevice();
  const allocate = device.allocate.bind(device);
  device.allocate = (byteLength) => {
    const storage = allocate(byteLength);
    watched.push(new WeakRef(storage));
    return storage;
  };
  async function useOnce() {
    const model = await loadModel("examples/classifier.onnx", { device });
    const [{ name, dtype, shape }] = model.inputs;
    const extents = shape.map((extent) => (typeof extent === "number" ? extent : 1));
    await model.run({ [name]: Tensor.zeros(dtype, extents, device) });
    watched.push(new WeakRef(model));
    if (fate === "disposed") model.dispose();
  }
  await useOnce();
  await afterCollection(() => expect(watched.filter((each) => each.deref()).length).toBe(0));
});

test("a shape that has lost its turn frees its weights once its prepared run is collected", async () => {
  const { device, model, run, live } = ramped();
  using x = Tensor.full(f32, [2], 1, device);
  using y = Tensor.empty(f32, [2, 2], device);
  const prepared = [await model.prepare({ x }, { outputs: { y } })];
  for (let size = 10; size < 80; size++) await run(size);
  const held = live();
  prepared.pop();
  await afterCollection(() => expect(live()).toBe(held - 1));
  model.dispose();
});
