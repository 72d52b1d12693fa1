/** Inputs for a model that a command is given none for, and the outputs to expect. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cpu } from "@backend/cpu";
import { isFloat, Refusal } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import {
  describeInput,
  type GivenInput,
  type InputInfo,
  type ModelSource,
  type NamedTensors,
  type OnnxTensor,
  readOnnxDataSets,
} from "@frontend/graph";
import { evaluateModel, givenTensors } from "../models.ts";
import type { KernelFlags } from "./flags.ts";
import type { ModelFile } from "./model-file.ts";
import { checkSizeNames } from "./settings.ts";

export interface ModelTrial {
  readonly label: string;
  readonly inputs: NamedTensors;
  expected(): NamedTensors;
}

export const tensorOf = ({ shape, elements }: OnnxTensor, device: Device): Tensor =>
  Tensor.fromBytes(elements.dtype, shape, elements.bytes, device);

function storedTrials({ title, source }: ModelFile, folder: string, device: Device): ModelTrial[] {
  return readOnnxDataSets(folder).map((set, _, { length }) => {
    const byName = (what: "inputs" | "outputs", names: readonly string[], where: Device): NamedTensors => {
      if (set[what].length !== names.length)
        throw new Refusal(
          `${join(folder, set.name)} holds ${set[what].length} ${what}, and the model has ${names.length}`,
        );
      return Object.fromEntries(set[what].map((tensor, at) => [names[at], tensorOf(tensor, where)]));
    };
    return {
      label: length > 1 ? join(title, set.name) : title,
      inputs: byName(
        "inputs",
        source.inputs.map(({ name }) => name),
        device,
      ),
      expected: () => byName("outputs", source.outputs ?? [], cpu),
    };
  });
}

/** Unless `--dim` states sizes, the inputs that are stored beside a model stand for all. */
function storedInputs(file: ModelFile, { dim }: KernelFlags, device: Device): NamedTensors | undefined {
  const { folder } = file;
  return folder && !dim && existsSync(join(folder, "test_data_set_0"))
    ? storedTrials(file, folder, device)[0].inputs
    : undefined;
}

function statedShape(
  { name: model, inputs }: ModelSource,
  input: InputInfo,
  { dim = new Map() }: KernelFlags,
): number[] {
  const sizes = [...new Set(inputs.flatMap(({ shape = [] }) => shape.filter((extent) => typeof extent === "string")))];
  checkSizeNames(model, sizes, dim);
  const shape = input.shape?.map((extent) => (typeof extent === "string" ? dim.get(extent) : extent));
  if (shape?.every((extent) => extent !== undefined)) return shape;
  const missing = sizes.filter((size) => !dim.has(size)).map((size) => `--dim ${size}=N`);
  throw new Refusal(`the input ${input.name} of ${model} is ${describeInput(input)}, which leaves its shape open`, {
    notes: [missing.length > 0 ? `add ${missing.join(" ")}` : "run it on a tensor, with tilewright run"],
  });
}

/** For compiling with no tensors. */
export function givenInputs(file: ModelFile, flags: KernelFlags): GivenInput[] {
  const stored = storedInputs(file, flags, cpu);
  if (stored) return givenTensors(file.source, stored);
  return file.source.inputs.map((input) => ({
    shape: statedShape(file.source, input, flags),
    elements() {
      throw new Refusal(`the value of the input ${input.name} decides a shape`, {
        notes: ["run the model on a tensor, with tilewright run"],
      });
    },
  }));
}

/** Floats are random. Integers are 1, which is a token, a position and a mask alike. */
export function exampleInputs(file: ModelFile, flags: KernelFlags, device: Device): NamedTensors {
  const example = (input: InputInfo, seed: number): Tensor => {
    const shape = statedShape(file.source, input, flags);
    return isFloat(input.dtype)
      ? Tensor.random(input.dtype, shape, device, { seed })
      : Tensor.full(input.dtype, shape, 1, device);
  };
  return (
    storedInputs(file, flags, device) ??
    Object.fromEntries(file.source.inputs.map((input, seed) => [input.name, example(input, seed)]))
  );
}

/** A test folder's stored sets, or else one example and what the reference evaluator makes of it. */
export function trialsOf(file: ModelFile, flags: KernelFlags, device: Device): ModelTrial[] {
  const { title, source, folder, isTest } = file;
  if (folder && isTest && !flags.dim) return storedTrials(file, folder, device);
  const inputs = exampleInputs(file, flags, device);
  return [{ label: title, inputs, expected: () => evaluateModel(source, inputs) }];
}
