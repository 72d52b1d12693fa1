/** One node of an operator with many inputs and modes, such as a recurrence or one of ONNX Runtime's own, against ONNX Runtime. */
import assert from "node:assert/strict";
import { isFloat } from "@core/ir";
import { compareTensors } from "@core/runtime";
import { cpu, type Device, loadModel, Tensor } from "tilewright";
import * as onnx from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { attentions } from "./attention-nodes.ts";
import { Dice } from "./dice.ts";
import { Drawing, type Node } from "./drawing.ts";
import { others } from "./other-nodes.ts";
import { quantised } from "./quantised-nodes.ts";
import { runtime } from "./random-onnx.ts";

export const nodeMakers = { ...attentions, ...quantised, ...others };

const typeNames: Record<string, "float32" | "int32" | "int64" | "uint8" | "int8" | "bool"> = {
  f32: "float32",
  i32: "int32",
  i64: "int64",
  u8: "uint8",
  i8: "int8",
  bool: "bool",
};

/** An input's first three axes are left free. */
function modelOf(
  operator: string,
  { inputs, outputs = ["y"], attributes, opset = 21 }: Node,
  weights: ReadonlySet<onnx.Sample>,
) {
  const named = inputs.flatMap((input, at) => (input ? [[`x${at}`, input] as const] : []));
  const given = named.filter(([, input]) => !weights.has(input));
  const stated = Object.fromEntries(Object.entries(attributes ?? {}).filter(([, value]) => value !== undefined));
  const line = `${outputs.join(" ")} = ${operator} ${inputs.map((input, at) => (input ? `x${at}` : "_")).join(" ")}`;
  const parts = {
    nodes: [onnx.node(line, stated as onnx.Attributes)],
    inputs: given.map(([name, { dtype, shape }]) =>
      onnx.input(
        name,
        dtype,
        shape.map((extent, axis) => (axis < 3 ? undefined : extent)),
      ),
    ),
    weights: named.filter(([, input]) => weights.has(input)).map(([name, input]) => onnx.tensor(name, input)),
    outputs: outputs.filter((name) => name !== "_"),
  };
  const story = `${line}\n${named.map(([name, { dtype, shape, values }]) => `${name} ${dtype.name}[${shape}]${values.length < 9 ? ` ${values}` : ""}`).join("; ")}`;
  return {
    bytes: onnx.model(parts, opset),
    given,
    story: `${story}\n${JSON.stringify(stated, (_, value) => (typeof value === "bigint" ? Number(value) : value))}`,
  };
}

export async function assertRandomOperator(seed: number, device: Device): Promise<void> {
  const [operator, make] = Object.entries(nodeMakers)[seed % Object.keys(nodeMakers).length];
  const drawing = new Drawing(new Dice(seed));
  const node = make(drawing);
  const { bytes, given, story } = modelOf(operator.split(" ")[0], node, drawing.weights);
  const inputs = given.map(
    ([name, { dtype, shape, values }]) => [name, Tensor.from(dtype, shape, values, cpu)] as const,
  );
  const { InferenceSession, Tensor: Theirs } = runtime();
  const session = await InferenceSession.create(bytes, {
    graphOptimizationLevel: "disabled",
    intraOpNumThreads: 1,
    logSeverityLevel: 4,
  });
  const feeds = inputs.map(([name, tensor]) => [
    name,
    new Theirs(typeNames[tensor.dtype.name], tensor.toArray(), tensor.shape),
  ]);
  const expected = await session
    .run(Object.fromEntries(feeds), { logSeverityLevel: 4 })
    .catch((error) => assert.fail(`${error}\n${story}`));
  await session.release();

  using model = await loadModel(bytes, { device });
  const actual = await model.run(Object.fromEntries(inputs));
  for (const [name, { dims, data }] of Object.entries(expected)) {
    const own = actual[name];
    assert.deepEqual(own.shape, dims, `the shape of ${name}, in ${story}`);
    const tolerance = isFloat(own.dtype) ? { rtol: 1e-3, atol: node.atol ?? 1e-4 } : { atol: node.atol ?? 0 };
    const wrong = compareTensors(own, data as Float32Array, tolerance).firstMismatch;
    if (wrong) assert.fail(`${name}[${wrong.coordinates}] is ${wrong.actual}, not ${wrong.expected}, in ${story}`);
  }
}
