/** The drop-in, through onnxruntime-node's own objects. `test/package/install` runs transformers.js on it. */
import * as ort from "onnxruntime-node";
import { cpu, f16, f32, i64, Refusal } from "tilewright";
import { InferenceSession, Tensor } from "tilewright/onnxruntime";
import { expect, test, vi } from "vitest";
import * as onnx from "../packages/frontend/graph/src/onnx/encoder.fixture.ts";

const described = (name, dtype, shape) => onnx.input(name, dtype, shape);

/** It adds `x` to its cache, and sums that. */
function decoder(dtype = f32) {
  const graph = onnx.message({
    1: [
      onnx.node("present = Concat past x", { axis: 0n }),
      onnx.node("y = ReduceSum present"),
      onnx.node("count = Size present"),
    ],
    11: [described("past", dtype, ["P"]), described("x", dtype, [1])],
    12: [described("y", dtype, [1]), described("present", dtype, [undefined]), described("count", i64, [])],
  });
  return onnx.message({ 1: 10n, 7: graph, 8: onnx.message({ 2: 21n }) });
}

const list = (...values) => new ort.Tensor("float32", values, [values.length]);

test.each([
  ["onnxruntime-node", ort.InferenceSession, ort.Tensor],
  ["our subpath", InferenceSession, Tensor],
])("a session of %s is ours, and takes its cache back with no copy", async (_, { create }, Class) => {
  const session = await create(decoder());
  expect(session.inputMetadata[0]).toEqual({ name: "past", isTensor: true, type: "float32", shape: ["P"] });
  const first = await session.run({ past: list(), x: list(2) });
  const read = vi.spyOn(first.present.gpuBuffer, "toBytes");
  const { y, present, count } = await session.run({ past: first.present, x: list(3) });
  expect([y instanceof Class, present instanceof Class, first.present.location, read.mock.calls]).toEqual([
    true,
    true,
    "gpu-buffer",
    [],
  ]);
  expect([[...y.data], [...count.data], [...present.data]]).toEqual([[5], [2n], [2, 3]]);
  present.data[0] = 10;
  expect([...(await session.run({ past: present, x: list(1) }, ["y"])).y.data]).toEqual([14]);
  await session.release();
  await expect(session.run({ past: list(), x: list(2) })).rejects.toThrow("has been disposed");
});

test("halves are their bits, and a fetch may be the caller's own tensor", async () => {
  const session = await ort.InferenceSession.create(decoder(f16), { preferredOutputLocation: "cpu" });
  const [one, y] = [0x3c00, 0].map((bits) => new ort.Tensor("float16", Uint16Array.of(bits), [1]));
  const results = await session.run({ past: one, x: one }, { y, present: null });
  expect([Object.keys(results), y.data[0], results.present.location]).toEqual([["y", "present"], 0x4000, "cpu"]);
  await expect(session.run({ past: list(1), x: one })).rejects.toThrow(/"past" of model is f16\[P\], not f32/);
});

test("an option that cannot be honoured is named", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  await ort.InferenceSession.create(decoder(), { enableMemPattern: false, intraOpNumThreads: 1, logSeverityLevel: 3 });
  expect([warn.mock.calls.map(([message]) => message), cpu.threads]).toEqual([
    [expect.stringContaining("enableMemPattern")],
    1,
  ]);
  await ort.InferenceSession.create(decoder(), { executionProviders: ["coreml", "cpu"] });
  expect(warn.mock.lastCall[0]).toContain("coreml");
  await expect(ort.InferenceSession.create(decoder(), { executionProviders: ["dml"] })).rejects.toThrow(
    "dml cannot be used",
  );
  const saving = ort.InferenceSession.create(decoder(), { optimizedModelFilePath: "better.onnx" });
  await expect(saving).rejects.toEqual(new Refusal("the session option optimizedModelFilePath is not supported"));
});
