/** Recurrent layers, whose weights a card holds in registers. The reference evaluator runs each in f32, with no pass. */
import assert from "node:assert/strict";
import { parseOnnx } from "@frontend/graph";
import { cpu, f32, i32, type LoadOptions, loadModel, type Tensor } from "tilewright";
import type { Attributes } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { evaluateModel } from "../../packages/tilewright/src/models.ts";
import { assertValues } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";
import { onnxBytes, outputOf, runOnnx, type Sample, sample, tensorsOf, type Written } from "./onnx-model.ts";

function ripple(shape: number[], height: number, seed: number): Sample {
  const length = shape.reduce((size, extent) => size * extent, 1);
  const values = Array.from({ length }, (_, at) => height * Math.sin(seed + at * 1.7 + ((at * at) % 101)));
  return sample(values, shape, f32);
}

interface Layer {
  readonly cell: "RNN" | "GRU" | "LSTM";
  readonly units: number;
  readonly batch: number;
  readonly steps: number;
  readonly attributes?: Attributes;
  /** With lengths, initial states, and an LSTM's peepholes. */
  readonly isFull?: boolean;
}

/** Its output is every step's hidden values, and then the last states. */
function written({ cell, units, batch, steps, attributes, isFull }: Layer): Written {
  const [directions, gates] = [attributes?.direction === "bidirectional" ? 2 : 1, { RNN: 1, GRU: 3, LSTM: 4 }[cell]];
  const states = cell === "LSTM" ? ["h", "c"] : ["h"];
  const lengths = Array.from({ length: batch }, (_, at) => steps - (at % steps));
  const optional = isFull && {
    n: sample(lengths, [batch], i32),
    ...Object.fromEntries(states.map((name, at) => [name, ripple([directions, batch, units], 1, 5 + at)])),
    ...(cell === "LSTM" && { p: ripple([directions, 3 * units], 0.5, 7) }),
  };
  const lasts = states.map((name) => `last_${name}`);
  return {
    nodes: [
      [
        `all ${lasts.join(" ")} = ${cell} x w r b ${Object.keys(optional ?? {}).join(" ")}`.trim(),
        { hidden_size: BigInt(units), ...attributes },
      ],
      ...["all", ...lasts].map((name) => [`${name}_list = Flatten ${name}`, { axis: 0n }] as const),
      [`y = Concat all_list ${lasts.map((name) => `${name}_list`).join(" ")}`, { axis: 1n }],
    ],
    inputs: { x: ripple([steps, batch, 8], 1, 1), ...optional },
    weights: {
      w: ripple([directions, gates * units, 8], 0.4, 2),
      r: ripple([directions, gates * units, units], 1.5 / Math.sqrt(units), 3),
      b: ripple([directions, 2 * gates * units], 0.3, 4),
    },
  };
}

function assertLayer(actual: Tensor, model: Written, atol: number): void {
  const expected = evaluateModel(parseOnnx(onnxBytes(model)), tensorsOf(model.inputs, cpu)).y.toArray();
  assertValues(actual, (_, at) => Number(expected[at]), { rtol: 0, atol });
}

export const layerIn = (options: LoadOptions, layer: Layer): GraphCase => ({
  name: `${layer.cell} of ${layer.units}, ${layer.batch}×${layer.steps}${layer.isFull ? ", with all its inputs" : ""}, in ${Object.keys(options)[0] ?? "f32"}`,
  async run(device) {
    const model = written(layer);
    assertLayer(await runOnnx(model, { device, ...options }), model, options.bf16 ? 3e-2 : options.fp16 ? 4e-3 : 1e-5);
  },
});

const bidirectional = { direction: "bidirectional" };

const layers: readonly Layer[] = [
  { cell: "LSTM", units: 256, batch: 1, steps: 5, attributes: bidirectional },
  { cell: "LSTM", units: 24, batch: 11, steps: 4, attributes: bidirectional, isFull: true },
  { cell: "GRU", units: 130, batch: 2, steps: 3, attributes: { direction: "reverse" }, isFull: true },
  { cell: "GRU", units: 5, batch: 250, steps: 1, attributes: { linear_before_reset: 1n } },
];

export const recurrentCases: readonly GraphCase[] = [
  ...layers.flatMap((layer) => [layerIn({}, layer), layerIn({ fp16: true }, layer)]),
  layerIn({ bf16: true }, { cell: "RNN", units: 64, batch: 3, steps: 6, attributes: bidirectional }),
  ...[false, true].map(
    (fp16): GraphCase => ({
      name: `an LSTM of any batch and length serves each${fp16 ? ", in fp16" : ""}`,
      async run(device) {
        const layers = [
          [3, 5],
          [20, 2],
          [9, 3],
        ].map(([batch, steps]) => written({ cell: "LSTM", units: 40, batch, steps, attributes: bidirectional }));
        using loaded = await loadModel(onnxBytes(layers[0], { x: ["steps", "batch", 8] }), { device, fp16 });
        for (const layer of layers) assertLayer(await outputOf(loaded, layer.inputs), layer, fp16 ? 4e-3 : 1e-5);
      },
    }),
  ),
  {
    name: "a recurrent layer's products use tensor cores with fp16, unless its activations have no bound",
    async run(device) {
      const notesOf = async (activation: string): Promise<string> => {
        const model = written({
          cell: "RNN",
          units: 32,
          batch: 1,
          steps: 2,
          attributes: { activations: { 9: [activation], 20: 8n } },
        });
        using loaded = await loadModel(onnxBytes(model), { device, fp16: true });
        const { kernels } = await loaded.report(tensorsOf(model.inputs, device));
        return `${kernels.find(({ name }) => name.startsWith("recurrence"))?.notes}`;
      };
      const uses = await Promise.all(
        ["Tanh", "Relu"].map(async (name) => /uses (mma|v_mfma|v_wmma|mfma|wmma)/.test(await notesOf(name))),
      );
      assert.deepEqual(uses, [!["cpu", "reference"].includes(device.name), false]);
    },
  },
  {
    name: "an initial state that f16 cannot hold rejects the run",
    async run(device) {
      const model = written({ cell: "RNN", units: 2, batch: 1, steps: 2, isFull: true });
      const inputs = { ...model.inputs, h: sample([1, 1e5], [1, 1, 2], f32) };
      await assert.rejects(runOnnx({ ...model, inputs }, { device, fp16: true }), /f16/);
    },
  },
];
