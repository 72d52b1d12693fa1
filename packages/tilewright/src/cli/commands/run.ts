import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { isFloat, Refusal } from "@core/ir";
import {
  type Device,
  isIncoming,
  npyHolds,
  readNpy,
  readSafetensors,
  type ScalarParameter,
  type Signature,
  type Tensor,
  writeNpy,
  writeSafetensors,
} from "@core/runtime";
import { readOnnxTensor } from "@frontend/graph";
import type { DeviceFlags } from "../flags.ts";
import { loadOneKernel } from "../kernel-file.ts";
import { deviceFor, type ModelFile, openModel, withModel } from "../model-file.ts";
import { tensorOf } from "../model-inputs.ts";
import { chosenDevice, kernelFor, statedSizes } from "../settings.ts";

interface RunFlags extends DeviceFlags {
  readonly input?: ReadonlyMap<string, string>;
  readonly output?: string;
}

type Argument = Tensor | number | bigint | boolean;

async function runKernel(file: string, flags: RunFlags): Promise<Record<string, Tensor>> {
  const exported = await loadOneKernel(file);
  const { kernel } = exported;
  const device = chosenDevice(flags);
  const args = { ...statedSizes(kernel, flags), ...readInputs(kernel.signature, flags.input ?? new Map(), device) };
  return kernelFor(exported, flags, args, device)(args, device);
}

async function runModel(file: ModelFile, flags: RunFlags): Promise<Record<string, Tensor>> {
  if (flags.dim) throw new Refusal("a model's sizes come from its inputs, so run takes no --dim for one");
  const device = deviceFor(file, flags);
  const inputs = Object.fromEntries(
    [...(flags.input ?? [])].map(([name, path]) => [name, readTensor(name, path, device)]),
  );
  return withModel(file, device, flags, (model) => model.run(inputs));
}

export async function run(file: string, flags: RunFlags): Promise<boolean> {
  const model = await openModel(file);
  for (const [name, tensor] of Object.entries(await (model ? runModel(model, flags) : runKernel(file, flags)))) {
    console.log(`${name}: ${tensor} ${flags.output ? `in ${save(tensor, name, flags.output)}` : preview(tensor)}`);
  }
  return true;
}

function readInputs(
  { name: kernelName, parameters, sizes }: Signature,
  inputs: ReadonlyMap<string, string>,
  device: Device,
): Record<string, Argument> {
  const needed = parameters.filter(isIncoming);
  const usage = needed.map(({ name, kind }) => `--input ${name}=${kind === "tensor" ? "FILE.npy" : "VALUE"}`);
  const notes = [`it takes ${usage.join(" ") || "no inputs"}`];
  for (const name of inputs.keys()) {
    if (sizes.includes(name)) throw new Refusal(`${name} is a size: write --dim ${name}=N`);
    const isKnown = needed.some((parameter) => parameter.name === name);
    if (!isKnown) throw new Refusal(`${kernelName} has no input named ${name}`, { notes });
  }
  return Object.fromEntries(
    needed.map((parameter) => {
      const { name } = parameter;
      const text = inputs.get(name);
      if (text === undefined) throw new Refusal(`${kernelName} needs the input ${name}`, { notes });
      return [name, parameter.kind === "tensor" ? readTensor(name, text, device) : readScalar(parameter, text)];
    }),
  );
}

function readTensor(name: string, path: string, device: Device): Tensor {
  if (!Number.isNaN(Number(path))) throw new Refusal(`${name} is a tensor, so it takes a file, not the number ${path}`);
  if (path.endsWith(".pb")) return tensorOf(readOnnxTensor(path), device);
  if (!path.endsWith(".safetensors")) return readNpy(path, device);
  const tensors = new Map(Object.entries(readSafetensors(path, device)));
  const tensor = tensors.get(name);
  if (tensor) return tensor;
  throw new Refusal(`${path} has no tensor named ${name}`, { notes: [`it has ${[...tensors.keys()].join(", ")}`] });
}

/** Whether the type can hold the value is the binder's to say. */
function readScalar({ name, dtype }: ScalarParameter, text: string): Argument {
  if (dtype.name === "bool" && (text === "true" || text === "false")) return text === "true";
  const value = Number(text);
  if (text.trim() === "" || (Number.isNaN(value) && text !== "NaN")) {
    throw new Refusal(`${name} is a scalar of ${dtype.name}, and ${JSON.stringify(text)} is not a number`);
  }
  return !isFloat(dtype) && /^-?\d+$/.test(text) && !Number.isSafeInteger(value) ? BigInt(text) : value;
}

function save(tensor: Tensor, name: string, folder: string): string {
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new Refusal(`${folder} cannot be the output folder: ${(error as Error).message}`);
  }
  // A name may hold a slash, and must not lead out of the folder.
  const path = join(folder, `${encodeURIComponent(name)}.${npyHolds(tensor.dtype) ? "npy" : "safetensors"}`);
  if (npyHolds(tensor.dtype)) writeNpy(path, tensor);
  else writeSafetensors(path, { [name]: tensor });
  return path;
}

function preview(tensor: Tensor): string {
  const shown = 8;
  const first = [...tensor.toArray().slice(0, shown)];
  const values = first.map((value) => (isFloat(tensor.dtype) ? Number(Number(value).toPrecision(5)) : value));
  return `= ${values.join(", ")}${tensor.size > shown ? ", …" : ""}`;
}
