/** ONNX's own tests of its operators, which are kept outside the repository. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cpu, reference } from "@backend/cpu";
import { isFloat, Refusal } from "@core/ir";
import { compareTensors, Tensor } from "@core/runtime";
import { type NamedTensors, type OnnxTensor, readOnnx, readOnnxDataSets } from "@frontend/graph";
import { expect, onTestFinished, test, vi } from "vitest";
import { evaluateModel, modelOf } from "../packages/tilewright/src/models.ts";

/** The tolerance of ONNX's own runner. */
const tolerance = { rtol: 1e-3, atol: 1e-7 };

/** By their names, with the number of their cases and the cause for which some are refused. */
const archives = {
  "onnx-node": {
    count: 1186,
    refused: {
      test_not_2d: "opset 1",
      test_not_3d: "opset 1",
      test_not_4d: "opset 1",
      test_resize_downsample_scales_cubic_align_corners: "align_corners",
      test_resize_downsample_scales_linear_align_corners: "align_corners",
    },
  },
  "onnx-node-more": {
    count: 381,
    refused: { test_maxunpool_export_with_output_shape: "runtimes disagree", test_scan_sum: "before opset 9" },
  },
};

/** Their stored outputs were summed in f32, and hold 1.9e-7 where the transform of a real signal is exactly 0. */
const storedWithNoise = /test_dft_inverse(_opset19)?$/;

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
  const expectedOf = (tensor: Tensor): Tensor =>
    storedWithNoise.test(folder)
      ? Tensor.from(
          tensor.dtype,
          tensor.shape,
          tensor.toArray().map((value) => (Math.abs(value) < 1e-6 ? 0 : value)),
          cpu,
        )
      : tensor;
  return {
    source,
    inputs,
    outputs: Object.fromEntries(set.outputs.map((stored) => [stored.name, expectedOf(tensorOf(stored))])),
  };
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
  // Each size would cost the C compiler's time, and tell nothing more of sizes.
  using model = modelOf(source, { device: reference });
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
  ["onnx-node", "as it is stored", asStored],
  ["onnx-node", "with free sizes", withFreeSizes],
  ["onnx-node-more", "as it is stored", asStored],
  ["onnx-node-more", "with free sizes", withFreeSizes],
])(
  "every case of %s passes through the compiled path %s, or is refused by name",
  { timeout: 600_000 },
  async ([set, , faultsOf], { skip }) => {
    const [archive, { count, refused }] = [
      fileURLToPath(new URL(`../../shared/${set}.tar.xz`, import.meta.url)),
      archives[set],
    ];
    if (!existsSync(archive)) console.warn(`Skipping ONNX's operator tests: ../shared/${set}.tar.xz is not here`);
    skip(!existsSync(archive));
    const root = mkdtempSync(join(tmpdir(), "tilewright-onnx-node-"));
    onTestFinished(() => rmSync(root, { recursive: true }), 60_000);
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
    // Some stretched inputs are invalid in a way that only a later stage sees, after the first has warned of it.
    expect(warn.mock.calls.filter(([warning]) => !`${warning}`.includes("do not fit"))).toEqual([]);
    expect(names).toHaveLength(count);
    expect(outcomes).toEqual(
      Object.fromEntries(Object.entries(refused).map(([name, cause]) => [name, expect.stringContaining(cause)])),
    );
  },
);
