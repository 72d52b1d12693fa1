/** A user's first program. `../install` runs it in an empty folder, with the package as it ships. */
import assert from "node:assert/strict";
import { cpu, device, f16, f32, graphModel, kernel, loadModel, Refusal, T, Tensor } from "tilewright";
import { rmsNorm } from "tilewright/kernels";
import "./subpaths.ts";

export const double = kernel("double", { x: T.input(f32, ["N"]), y: T.output(f32, ["N"]) }, ({ x, y }, { N }) => {
  for (const [at] of T.grid([N.ceilDiv(128)])) y.tile([at], [128]).set(x.tile([at], [128]).mul(2));
});

for (const where of [cpu, device("sim:sm_90a")]) {
  const { y } = double({ x: Tensor.from(f32, [3], [1, 2, 3], where) });
  assert.deepEqual([...y.toArray()], [2, 4, 6]);
}

// A row of threes has a root mean square of 3.
const { y } = rmsNorm()({ x: Tensor.full(f16, [1, 64], 3, cpu), weight: Tensor.full(f16, [64], 5, cpu) });
assert.deepEqual(new Set(y.toArray()), new Set([5]));

// A refusal quotes this file, and no line of the package.
const misfit = kernel("misfit", { x: T.inout(f32, [8]) }, ({ x }) => {
  for (const _ of T.grid([1])) x.set(T.full(f32, [5], 0));
});
assert.throws(
  () => misfit({ x: Tensor.zeros(f32, [8], cpu) }),
  (error) => error instanceof Refusal && /--> main\.ts:\d+:\d+\n\d+ \|.* x\.set\(/.test(error.message),
);

const chain = graphModel(
  "chain",
  { x: { dtype: f32, shape: [3] } },
  ({ x }, graph) => graph.call(double, { x: x.add(1) }),
  { device: cpu },
);
assert.deepEqual([...(await chain.run({ x: Tensor.from(f32, [3], [1, 2, 3], cpu) })).y.toArray()], [4, 6, 8]);

const model = await loadModel("node_modules/tilewright/examples/classifier.onnx", {
  device: "cpu",
  operators: { "acme.Double": double, Relu: ([x]) => [x.maximum(0)] },
});
const [{ name, shape = [] }] = model.inputs;
const images = Tensor.random(f32, [2, ...shape.slice(1).map(Number)], cpu);
const [probabilities] = Object.values(await model.run({ [name]: images }));
const total = [...probabilities.toArray()].reduce((sum: number, each) => sum + Number(each), 0);
assert.ok(Math.abs(total - 2) < 1e-5, `two rows of probabilities sum to ${total}`);
