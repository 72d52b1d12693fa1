import { basename, dirname, extname } from "node:path";
import { Refusal } from "@core/ir";
import { readingInParallel, readTensorFile } from "@core/runtime";
import { concerning } from "../concerning.ts";
import type { InputInfo, ModelSource } from "../plan/source.ts";
import { decoding, externalReader, modelIn } from "./format/files.ts";
import type { OnnxGraph } from "./format/model.ts";
import { dtypeOf, type ExternalReader, knownDtype } from "./format/tensor.ts";
import { sourceAt } from "./importer.ts";
import { inTopologicalOrder } from "./order.ts";
import { packingsIn } from "./packing.ts";
import { withRandomInput } from "./randomness.ts";
import { operatorsWith, type RegisteredOperators } from "./registered.ts";
import { checkSupport } from "./support.ts";

/** An input that has an initialiser is a weight, as older exporters list them all. */
function inputsOf({ inputs, initialisers }: OnnxGraph): InputInfo[] {
  const weights = new Set(initialisers.map(({ name }) => name));
  return inputs
    .filter(({ name }) => !weights.has(name))
    .map(({ name, elementType, shape }) =>
      concerning(`input ${JSON.stringify(name)}`, () => {
        if (elementType === undefined)
          throw new Refusal("only tensors are supported, not sequences, maps or optionals");
        return { name, dtype: dtypeOf(elementType), shape };
      }),
    );
}

function sourceOf(
  name: string,
  bytes: Uint8Array,
  external: ExternalReader,
  registered?: RegisteredOperators,
): ModelSource {
  const operators = operatorsWith(registered);
  const stored = inTopologicalOrder(modelIn(bytes, external));
  checkSupport(stored, operators);
  const model = withRandomInput(stored, operators);
  const inputs = inputsOf(model.graph);
  // Whatever is wrong with a weight is said now, and no file is read later.
  decoding("model", () => model.tensors.map((tensor) => tensor.elements));
  const start = { at: 0, names: new Map(inputs.map((input) => [input.name, input.name])), answers: new Map() };
  const { graph, opset = 0 } = model;
  const packings = packingsIn(model);
  const { stage } = sourceAt({
    name,
    model,
    operators,
    packings,
    graph,
    opset,
    attributes: new Map(),
    inputs,
    frames: [start],
  });
  return {
    name,
    inputs,
    outputs: model.graph.outputs,
    outputInfo: model.graph.outputInfo.map(({ name, elementType, shape }) => ({
      name,
      dtype: knownDtype(elementType),
      shape,
    })),
    takesFreeSizes: true,
    specialise: (given, control = "whole") => stage(given, control).graph,
    stage,
  };
}

/** The longest message of Protocol Buffers. */
const mostModelBytes = 2 ** 31;

export async function readOnnx(path: string, operators?: RegisteredOperators): Promise<ModelSource> {
  const bytes = await readingInParallel((start) =>
    readTensorFile(path, ({ byteLength }) => {
      if (byteLength <= mostModelBytes) return start(path, 0, byteLength);
      throw new Refusal(`this has ${byteLength} bytes, and an ONNX file has at most 2 GiB`, {
        notes: ["a larger model keeps its weights as external data"],
      });
    }),
  );
  const name = basename(path, extname(path));
  return readingInParallel((start) =>
    concerning(path, () => sourceOf(name, bytes, externalReader(dirname(path), path, start), operators)),
  );
}

export interface OnnxOptions {
  /** What messages and dumps call the model. */
  readonly name?: string;
  /** Where its external data lies, if it has any. */
  readonly folder?: string;
  readonly operators?: RegisteredOperators;
}

/** The model keeps parts of `bytes` as its weights, so they must not change. */
export const parseOnnx = (bytes: Uint8Array, { name = "model", folder, operators }: OnnxOptions = {}): ModelSource =>
  concerning(name, () => sourceOf(name, bytes, externalReader(folder), operators));
