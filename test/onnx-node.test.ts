/** ONNX's own tests of its operators, which are kept outside the repository. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cpu } from "@backend/cpu";
import { isFloat, Refusal } from "@core/ir";
import { compareTensors, Tensor } from "@core/runtime";
import { type NamedTensors, type OnnxTensor, readOnnx, readOnnxDataSets } from "@frontend/graph";
import { expect, onTestFinished, test, vi } from "vitest";
import { evaluateModel, modelOf } from "../packages/tilewright/src/models.ts";

const archive = fileURLToPath(new URL("../../shared/onnx-node.tar.xz", import.meta.url));

/** The tolerance of ONNX's own runner. */
const tolerance = { rtol: 1e-3, atol: 1e-7 };

const refused = {
  test_not_2d: "opset 1",
  test_not_3d: "opset 1",
  test_not_4d: "opset 1",
  test_resize_downsample_scales_cubic_align_corners: "align_corners",
  test_resize_downsample_scales_linear_align_corners: "align_corners",
};

const tensorOf = ({ shape, elements }: OnnxTensor): Tensor =>
  Tensor.fromBytes(elements.dtype, shape, elements.bytes, cpu);

function faultsIn(results: NamedTensors, wanted: NamedTensors, within = tolerance): string[] {
  return Object.entries(wanted).flatMap(([name, expected]) => {
    const actual = results[name];
    if (`${actual}` !== `${expected}`) return `${name} is ${actual}, not ${expected}`;
    const { firstMismatch: first } = compareTensors(actual, expected, isFloat(expected.dtype) ? within : {});
    return first ? `${name}[${first.coordinates}] is ${first.actual}, not ${first.expected}` : [];
  });
}

async function readCase(folder: string) {
  const source = await readOnnx(join(folder, "model.onnx"));
  const [set] = readOnnxDataSets(folder);
  const inputs = Object.fromEntries(source.inputs.map(({ name }, at) => [name, tensorOf(set.inputs[at])]));
  return { source, inputs, outputs: Object.fromEntries(set.outputs.map((stored) => [stored.name, tensorOf(stored)])) };
}

async function asStored(folder: string): Promise<string[]> {
  const { source, inputs, outputs } = await readCase(folder);
  return faultsIn(await modelOf(source, { device: cpu }).run(inputs), outputs);
}

/** The inputs with `more` added to every extent that is `extent`, and their elements repeated. Lists of parameters stay. */
function stretched(inputs: NamedTensors, extent: number, more: number): NamedTensors {
  const stretch = (tensor: Tensor): Tensor => {
    if (tensor.size === 0 || (tensor.shape.length === 1 && !isFloat(tensor.dtype))) return tensor;
    const [shape, values] = [tensor.shape.map((own) => (own === extent ? own + more : own)), tensor.toArray()];
    return Tensor.from(tensor.dtype, shape, (at) => values[at % values.length], cpu);
  };
  return Object.fromEntries(Object.entries(inputs).map(([name, tensor]) => [name, stretch(tensor)]));
}

/** With every axis free, one model meets other sizes first, at which it must do what the reference evaluator does with numbers. */
async function withFreeSizes(folder: string): Promise<string[]> {
  const { source: stored, inputs, outputs } = await readCase(folder);
  const source = { ...stored, inputs: stored.inputs.map((input) => ({ ...input, shape: undefined })) };
  using model = modelOf(source, { device: cpu });
  const extents = [...new Set(Object.values(inputs).flatMap(({ shape }) => shape))];
  const faults: string[] = [];
  for (const other of extents.flatMap((extent) =>
    [2, -1].map((more) => extent > 0 && stretched(inputs, extent, more)),
  )) {
    if (!other) continue;
    const [expected, actual] = await Promise.allSettled([
      (async () => evaluateModel(source, other))(),
      model.run(other),
    ]);
    const found =
      expected.status === "fulfilled" && actual.status === "fulfilled"
        ? faultsIn(actual.value, expected.value, { rtol: 1e-2, atol: 1e-3 })
        : expected.status === actual.status && actual.reason instanceof Refusal
          ? []
          : [`the evaluator gives ${expected.reason ?? "a result"}, and the model ${actual.reason ?? "a result"}`];
    faults.push(...found.map((fault) => `with ${Object.values(other)}: ${fault}`));
  }
  return [...faults, ...faultsIn(await model.run(inputs), outputs)];
}

test.for([
  ["as it is stored", asStored],
  ["with free sizes", withFreeSizes],
])("every case passes through the compiled path %s, or is refused by name", async ([, faultsOf], { skip }) => {
  if (!existsSync(archive)) console.warn("Skipping ONNX's operator tests: ../shared/onnx-node.tar.xz is not here");
  skip(!existsSync(archive));
  const root = mkdtempSync(join(tmpdir(), "tilewright-onnx-node-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  execFileSync("tar", ["-xf", archive, "-C", root, "--strip-components=1"]);

  const warn = vi.spyOn(process, "emitWarning");
  const names = readdirSync(root);
  const outcomes: Record<string, unknown> = {};
  for (const name of names) {
    try {
      const faults = await faultsOf(join(root, name));
      if (faults.length > 0) outcomes[name] = faults;
    } catch (error) {
      outcomes[name] = error instanceof Refusal ? error.reason : error;
    }
  }
  expect(warn.mock.calls).toEqual([]);
  expect(names).toHaveLength(1186);
  expect(outcomes).toEqual(
    Object.fromEntries(Object.entries(refused).map(([name, cause]) => [name, expect.stringContaining(cause)])),
  );
});
