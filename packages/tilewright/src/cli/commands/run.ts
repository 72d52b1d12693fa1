import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { isFloat, Refusal } from "@core/ir";
import {
  type Device,
  isIncoming,
  npyHolds,
  type Signature,
  type Tensor,
  writeNpy,
  writeSafetensors,
} from "@core/runtime";
import { type DeviceFlags, suggestion } from "../flags.ts";
import { readModelInputs, readScalar, readTensor } from "../input-values.ts";
import { refuseToReplaceInput } from "../inputs-read.ts";
import { loadOneKernel } from "../kernel-file.ts";
import { deviceFor, type ModelFile, openModel, withModel } from "../model-file.ts";
import { chosenDevice, kernelFor, statedSizes } from "../settings.ts";

interface RunFlags extends DeviceFlags {
  readonly output?: string;
}

type Argument = Tensor | number | bigint | boolean;

async function runKernel(file: string, flags: RunFlags): Promise<Record<string, Tensor>> {
  const exported = await loadOneKernel(file);
  const { kernel } = exported;
  const device = chosenDevice(flags);
  const args = { ...statedSizes(kernel, flags), ...readInputs(kernel.signature, flags.input ?? new Map(), device) };
  return kernelFor(exported, { ...flags, input: undefined }, args, device)(args, device);
}

async function runModel(file: ModelFile, flags: RunFlags): Promise<Record<string, Tensor>> {
  if (flags.dim) throw new Refusal("a model's sizes come from its inputs, so run takes no --dim for one");
  const device = deviceFor(file, flags);
  const inputs = readModelInputs(file.source, flags, device);
  return withModel(file, device, flags, (model) => model.run(inputs));
}

export async function run(file: string, flags: RunFlags): Promise<boolean> {
  const model = await openModel(file);
  const outputs = Object.entries(await (model ? runModel(model, flags) : runKernel(file, flags)));
  if (flags.output) save(outputs, flags.output);
  else for (const [name, tensor] of outputs) console.log(`${name}: ${tensor} ${preview(tensor)}`);
  return true;
}

function readInputs(
  { name: kernelName, parameters, sizes }: Signature,
  inputs: ReadonlyMap<string, string>,
  device: Device,
): Record<string, Argument> {
  const needed = parameters.filter(isIncoming);
  const usage = needed.map(({ name, kind }) => suggestion("--input", name, kind === "tensor" ? "FILE.npy" : "VALUE"));
  const notes = [`it takes ${usage.join(" ") || "no inputs"}`];
  for (const name of inputs.keys()) {
    if (sizes.includes(name)) throw new Refusal(`${name} is a size: write ${suggestion("--dim", name, "N")}`);
    const isKnown = needed.some((parameter) => parameter.name === name);
    if (!isKnown) throw new Refusal(`${kernelName} has no input named ${name}`, { notes });
  }
  return Object.fromEntries(
    needed.map((parameter) => {
      const { name } = parameter;
      const text = inputs.get(name);
      if (text === undefined) throw new Refusal(`${kernelName} needs the input ${name}`, { notes });
      return [
        name,
        parameter.kind === "tensor" ? readTensor(name, text, device) : readScalar(name, parameter.dtype, text),
      ];
    }),
  );
}

/** A name may hold a slash, and must not lead out of the folder. */
const pathFor = (name: string, { dtype }: Tensor, folder: string): string =>
  join(folder, `${encodeURIComponent(name)}.${npyHolds(dtype) ? "npy" : "safetensors"}`);

function save(outputs: readonly [string, Tensor][], folder: string): void {
  const files = outputs.map(([name, tensor]) => ({ name, tensor, path: pathFor(name, tensor, folder) }));
  for (const { path } of files) refuseToReplaceInput(path);
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new Refusal(`${folder} cannot be the output folder: ${(error as Error).message}`);
  }
  for (const { name, tensor, path } of files) {
    if (npyHolds(tensor.dtype)) writeNpy(path, tensor);
    else writeSafetensors(path, { [name]: tensor });
    console.log(`${name}: ${tensor} in ${path}`);
  }
}

function preview(tensor: Tensor): string {
  const shown = 8;
  const first = [...tensor.toArray().slice(0, shown)];
  const values = first.map((value) => (isFloat(tensor.dtype) ? Number(Number(value).toPrecision(5)) : value));
  return `= ${values.join(", ")}${tensor.size > shown ? ", …" : ""}`;
}
