/** A random ONNX model grows by a node at a time. ONNX Runtime runs each node as it comes, and so says what the whole must give. */
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { compareTensors } from "@core/runtime";
import type * as OnnxRuntime from "onnxruntime-node";
import { cpu, type Device, f32, loadModel, Tensor } from "tilewright";
import * as onnx from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { Dice } from "./dice.ts";
import { exactMoves, type Proposal, quarters, roundingMoves, steppedMoves } from "./onnx-moves.ts";

/** It is native, so a bundle finds it only if it is there, and only when it is asked for. */
export const runtime = (): typeof OnnxRuntime => createRequire(import.meta.url)("onnxruntime-node");

/** The node, and a cast of its first result to f32. */
function nodesOf([operator, inputs, attributes]: Proposal, name: string, nameOf: (input: onnx.Sample) => string) {
  const outputs = operator === "TopK" ? `${name}_own ${name}_places` : `${name}_own`;
  const operands = inputs.map((input) => (input ? nameOf(input) : "_"));
  return [
    onnx.node(`${outputs} = ${operator} ${operands.join(" ")}`, attributes),
    onnx.node(`${name} = Cast ${name}_own`, { to: 1n }),
  ];
}

/** Undefined if it rejects the node. */
async function resultOf(proposal: Proposal, opset: number): Promise<onnx.Sample | undefined> {
  const weights: Uint8Array[] = [];
  const nodes = nodesOf(proposal, "y", (input) => `w${weights.push(onnx.tensor(`w${weights.length + 1}`, input))}`);
  const options = { graphOptimizationLevel: "disabled", intraOpNumThreads: 1, logSeverityLevel: 4 } as const;
  const session = await runtime()
    .InferenceSession.create(onnx.model({ nodes, weights }, opset), options)
    .catch(() => {});
  const { y } = (await session?.run({}, { logSeverityLevel: 4 }).catch(() => {})) ?? {};
  await session?.release();
  return y && onnx.sample([...(y.data as Float32Array)], y.dims);
}

const isTame = ({ shape, values }: onnx.Sample): boolean =>
  shape.length > 0 &&
  shape.length <= 5 &&
  values.length > 0 &&
  values.length <= 4096 &&
  values.every((value) => Math.abs(Number(value)) <= 64);

export async function assertRandomOnnx(seed: number, device: Device): Promise<void> {
  const dice = new Dice(seed);
  const opset = dice.pick([11, 13, 17, 18, 21, 22, 22]);
  const first = quarters(
    dice,
    Array.from({ length: dice.pick([2, 3, 4, 4]) }, () => dice.pick([1, 2, 3, 4, 4, 5, 8])),
  );
  const [values, exact, names] = [[first], new Set([first]), new Map([[first, "x"]])];
  const [nodes, weights, story]: [Uint8Array[], Uint8Array[], string[]] = [[], [], []];
  const nameOf = (input: onnx.Sample): string =>
    names.get(input) ?? `w${weights.push(onnx.tensor(`w${weights.length + 1}`, input))}`;
  const like = (shape: readonly number[]): onnx.Sample =>
    dice.shuffled(values).find((value) => `${value.shape}` === `${shape}`) ?? quarters(dice, shape);

  while (values.length < 3 + (seed % 6)) {
    const x = dice.below(4) ? values[values.length - 1] : dice.pick(values);
    const move = dice.pick([...exactMoves, ...roundingMoves, ...steppedMoves]);
    const proposal = move({ dice, opset, x, axis: dice.below(2 * x.shape.length) - x.shape.length, like });
    const [operator, inputs, attributes] = proposal;
    const hasExactInputs = inputs.every((input) => !input || !names.has(input) || exact.has(input));
    const y = (hasExactInputs || !steppedMoves.includes(move)) && (await resultOf(proposal, opset));
    if (!y || !isTame(y)) continue;
    const name = `v${values.push(y)}`;
    nodes.push(...nodesOf(proposal, name, nameOf));
    names.set(y, name);
    if (
      hasExactInputs &&
      y.values.every((value) => Number.isInteger(4 * Number(value))) &&
      !roundingMoves.includes(move)
    )
      exact.add(y);
    const operands = inputs.map((input) => (input ? `${names.get(input) ?? ""}[${input.shape}]` : "_"));
    story.push(
      `${name}[${y.shape}] = ${operator} ${operands.join(" ")} ${Object.entries(attributes ?? {})
        .map((entry) => entry.join("="))
        .join(" ")}`,
    );
  }

  const outputs = [...new Set([dice.pick(values.slice(1)), values[values.length - 1]])];
  const parts = { nodes, weights, inputs: [onnx.input("x", f32, first.shape)], outputs: outputs.map(nameOf) };
  using model = await loadModel(onnx.model(parts, opset), { device });
  const actual = await model.run({ x: Tensor.from(f32, first.shape, first.values, cpu) });
  for (const expected of outputs) {
    const own = actual[nameOf(expected)];
    const wrong =
      `${own.shape}` === `${expected.shape}`
        ? compareTensors(own, expected.values, { rtol: 1e-3, atol: 1e-4 }).firstMismatch
        : { coordinates: "", actual: own, expected: `f32[${expected.shape}]` };
    if (wrong)
      assert.fail(
        `${nameOf(expected)}[${wrong.coordinates}] is ${wrong.actual}, not ${wrong.expected}, in opset ${opset}:\n${story.join("\n")}`,
      );
  }
}
