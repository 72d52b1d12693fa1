/** A run takes JavaScript's own arrays, and its outputs have types. */
import { bool, cpu, f16, f32, graphModel, i64, loadModel } from "tilewright";
import { expect, test } from "vitest";
import { onnxBytes, sample } from "./onnx-model.ts";

const echo = (dtype, shape, device = "cpu") =>
  graphModel("echo", { x: { dtype, shape } }, ({ x }) => ({ y: x }), { device });

test.for([
  [
    "arrays in arrays",
    i64,
    [
      [1, 2n],
      [3, 4],
    ],
    [2, 2],
    [1n, 2n, 3n, 4n],
  ],
  ["typed arrays in an array", f32, [Float32Array.of(1, 2), Float32Array.of(3, 4)], [2, 2], [1, 2, 3, 4]],
  ["data with a shape", i64, { shape: [1, 2], data: Int32Array.of(5, -6) }, [1, 2], [5n, -6n]],
  ["a part of a typed array", f16, Float32Array.of(9, 0.5, 2049).subarray(1), [2], [0.5, 2048]],
  ["a part of an array of its own type", i64, BigInt64Array.of(9n, -1n, 2n ** 62n).subarray(1), [2], [-1n, 2n ** 62n]],
  ["the ends of 32 bits", i64, [-(2 ** 31), 2 ** 31 - 1, -0], [3], [-(2n ** 31n), 2n ** 31n - 1n, 0n]],
  ["numbers past 32 bits", i64, [1, 2 ** 31, -(2 ** 40)], [3], [1n, 2n ** 31n, -(2n ** 40n)]],
  ["shared memory", f32, new Float32Array(new SharedArrayBuffer(8)).fill(3), [2], [3, 3]],
  ["a boolean", bool, true, [], [1]],
  ["empty rows", f32, [[], []], [2, 0], []],
])("an input may be %s", async ([, dtype, x, shape, values]) => {
  using model = echo(dtype, shape);
  const { y } = await model.run({ x });
  expect([y.shape, [...y.toArray()]]).toEqual([shape, values]);
});

const endless = [];
endless.push(endless);

test.for([
  ['the input "x" of echo: its arrays differ in length along axis 1', i64, [[1, 2], [3]]],
  ["element 1 is 0.5, which i64 cannot hold", i64, [[1, 0.5]]],
  ["which i64 cannot hold", i64, { shape: [1, 2], data: BigUint64Array.of(1n, 2n ** 63n) }],
  ["element 1 is 2, which bool cannot hold", bool, { shape: [1, 2], data: Uint8Array.of(1, 2) }],
  ['element 1 is "2", which f32 cannot hold', f32, [[1, "2"]]],
  ["element 1 is 2,3, which f32 cannot hold", f32, [[1, [2, 3]]]],
  ["takes 2 values, but 3 were given", f32, { shape: [1, 2], data: [1, 2, 3] }],
  ["is f32[B, 2], not f32[2]", f32, [1, 2]],
  ["may hold the values of f16 or its bits", f16, { shape: [1, 2], data: Uint16Array.of(0x3c00, 0) }],
  ["may hold the values of f16 or its bits", f16, [Uint16Array.of(0x3c00, 0)]],
  ["must be a Tensor, an array or { shape, data }", f32, { dims: [1, 2], data: [1, 2] }],
  ['the input "x" of echo', f32, endless],
])("refused: %s", async ([reason, dtype, x]) => {
  using model = echo(dtype, ["B", 2]);
  await expect(model.run({ x })).rejects.toThrow(reason);
});

test("an array is read at the call, and its results are on the cpu", async () => {
  using model = echo(f32, [1], "sim:sm_80");
  const x = Float32Array.of(1);
  const first = model.run({ x });
  x[0] = 2;
  const { y } = await first;
  expect([y.device, y.toArray()[0]]).toEqual([cpu, 1]);
});

test("a result shares no memory with the array that it came from", async () => {
  using model = echo(f32, [4]);
  for (const _ of ["compiling", "compiled"]) {
    const x = Float32Array.of(1, 2, 3, 4);
    const { y } = await model.run({ x });
    x.fill(0);
    expect([...y.toArray()]).toEqual([1, 2, 3, 4]);
  }
});

test("a model loads from an ArrayBuffer, and the stated types of its outputs are checked", async () => {
  const { buffer } = Uint8Array.from(onnxBytes({ nodes: ["y = Neg x"], inputs: { x: sample([1, 2]) } }));
  using negating = await loadModel(buffer, { device: cpu });
  expect([...(await negating.run({ x: [1, 2] })).y.toArray()]).toEqual([-1, -2]);

  const file = new URL("../../examples/classifier.onnx", import.meta.url);
  using model = await loadModel(file, { device: cpu, outputTypes: { probabilities: f32 } });
  expect(model.outputInfo).toEqual([{ name: "probabilities", dtype: f32, shape: ["batch", 10] }]);
  await expect(loadModel(file, { device: cpu, outputTypes: { probabilities: f16 } })).rejects.toThrow(
    /declares no output "probabilities" of f16\n.*"probabilities": f32/,
  );
});
