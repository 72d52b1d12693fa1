/** What `--input NAME=…` gives: a tensor from a file, or a value that is written out. */
import { type DType, isFloat, Refusal } from "@core/ir";
import { type Archive, type Device, readNpy, required, Tensor, withNpz, withSafetensors } from "@core/runtime";
import {
  describeInput,
  type InputInfo,
  type ModelSource,
  type NamedTensors,
  type OnnxTensor,
  readOnnxTensor,
} from "@frontend/graph";
import type { KernelFlags } from "./flags.ts";

export const tensorOf = ({ shape, elements }: OnnxTensor, device: Device): Tensor =>
  Tensor.fromBytes(elements.dtype, shape, elements.bytes, device);

/** What `numpy.savez` calls its first array that was given no name. */
const unnamed = "arr_0";

function pick(archive: Archive, name: string): Tensor {
  const read = archive.get(name) ?? (archive.size === 1 ? archive.get(unnamed) : undefined);
  if (read) return required(read());
  throw new Refusal(`it has no tensor named ${name}`, { notes: [`it has ${[...archive.keys()].join(", ")}`] });
}

export function readTensor(name: string, path: string, device: Device): Tensor {
  if (isValue(path)) throw new Refusal(`${name} is a tensor, so it takes a file, not the value ${path}`);
  if (/\.pb$/i.test(path)) return tensorOf(readOnnxTensor(path), device);
  const open = /\.npz$/i.test(path) ? withNpz : /\.(safetensors|json)$/i.test(path) ? withSafetensors : undefined;
  return open ? open(path, device, (archive) => pick(archive, name)) : readNpy(path, device);
}

const isTruth = (text: string): boolean => /^(true|false)$/i.test(text);
const isNumber = (text: string): boolean => text.trim() !== "" && (!Number.isNaN(Number(text)) || text === "NaN");

/** As against the name of a file. */
export const isValue = (text: string): boolean => isTruth(text) || isNumber(text);

/** Whether the type can hold the value is for its taker to say. */
export function readScalar(name: string, dtype: DType, text: string): number | bigint | boolean {
  if (dtype.name === "bool" && isTruth(text)) return /^t/i.test(text);
  if (!isNumber(text))
    throw new Refusal(`${name} is a scalar of ${dtype.name}, and ${JSON.stringify(text)} is not a number`);
  const value = Number(text);
  return !isFloat(dtype) && /^-?\d+$/.test(text) && !Number.isSafeInteger(value) ? BigInt(text) : value;
}

/** Exporters give a scalar no axis, or one of length 1. */
export const takesValue = ({ shape = [] }: InputInfo): boolean =>
  shape.every((extent) => extent === 1) || (shape.length === 1 && typeof shape[0] !== "number");

function readModelInput(input: InputInfo, text: string, device: Device): Tensor {
  const { name, dtype, shape = [] } = input;
  if (!isValue(text)) return readTensor(name, text, device);
  if (!takesValue(input))
    throw new Refusal(`${name} is ${describeInput(input)}, so it takes a file, not the value ${text}`);
  const value = readScalar(name, dtype, text);
  return Tensor.from(
    dtype,
    shape.map(() => 1),
    [typeof value === "boolean" ? Number(value) : value],
    device,
  );
}

export function readModelInputs(
  { name: model, inputs }: ModelSource,
  { input: stated = new Map() }: KernelFlags,
  device: Device,
): NamedTensors {
  return Object.fromEntries(
    [...stated].map(([name, text]) => {
      const input = inputs.find((each) => each.name === name);
      if (input) return [name, readModelInput(input, text, device)];
      const names = inputs.map((each) => JSON.stringify(each.name)).join(", ");
      throw new Refusal(`${model} has no input ${JSON.stringify(name)}`, { notes: [`its inputs are ${names}`] });
    }),
  );
}
