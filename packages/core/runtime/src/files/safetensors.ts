/**
 * The format of named tensors in which models' weights are published:
 *
 *   u64 n │ n bytes of JSON: { name: { dtype, shape, data_offsets } } │ the elements
 */

import { type DType, dtypes, index, Refusal } from "@core/ir";
import { z } from "zod";
import type { Device } from "../device.ts";
import { elementBytes } from "../elements.ts";
import { elementCount, formatShape } from "../strides.ts";
import { Tensor } from "../tensor.ts";
import { readTensorFile, type TensorFile, writeTensorFile } from "./tensor-file.ts";

const lengthBytes = 8;
/** The limit of the format's own reader. */
const headerLimit = 100_000_000;
const metadataKey = "__metadata__";

const count = z.int().nonnegative();
const entrySchema = z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) });

const typeCode = (dtype: DType): string => dtype.name.toUpperCase().replace(/^F8/, "F8_");

function readHeader(file: TensorFile): { readonly entries: [string, unknown][]; readonly end: number } {
  const start = file.byteLength > lengthBytes ? file.read(0, lengthBytes + 1, "its header") : undefined;
  if (start?.toString("latin1", lengthBytes) !== "{" || start.readBigUInt64LE() > headerLimit) {
    throw new Refusal("this is not a .safetensors file");
  }
  const length = Number(start.readBigUInt64LE());
  const text = file.read(lengthBytes, length, "its header").toString("utf8");
  try {
    return { entries: Object.entries(JSON.parse(text)), end: lengthBytes + length };
  } catch {
    throw new Refusal("its header is not JSON");
  }
}

function readEntry(file: TensorFile, dataStart: number, name: string, json: unknown, device: Device): Tensor {
  const entry = entrySchema.safeParse(json);
  if (!entry.success) {
    const [{ path, message }] = entry.error.issues;
    throw new Refusal(`its header is wrong at ${[name, ...path].join(".")}: ${message}`);
  }
  const { dtype: code, shape, data_offsets: offsets } = entry.data;
  const dtype = Object.values(dtypes).find((known) => known !== index && typeCode(known) === code);
  if (!dtype) throw new Refusal(`${name} has the element type ${code}, which is not supported`);
  const byteLength = elementCount(shape) * elementBytes(dtype);
  if (offsets[1] - offsets[0] !== byteLength) {
    const type = `${dtype.name}${formatShape(shape)}`;
    throw new Refusal(`${name} is ${type}, which takes ${byteLength} bytes, but it has ${offsets[1] - offsets[0]}`);
  }
  return Tensor.fromBytes(dtype, shape, file.read(dataStart + offsets[0], byteLength, name), device);
}

/** Reads every tensor of a `.safetensors` file, by its name. */
export function readSafetensors(path: string, device: Device): Record<string, Tensor> {
  return readTensorFile(path, (file) => {
    const { entries, end } = readHeader(file);
    const tensors = entries.filter(([name]) => name !== metadataKey);
    return Object.fromEntries(tensors.map(([name, json]) => [name, readEntry(file, end, name, json, device)]));
  });
}

/** Writes a `.safetensors` file, which holds any element type. */
export function writeSafetensors(path: string, tensors: Readonly<Record<string, Tensor>>): void {
  if (Object.hasOwn(tensors, metadataKey)) throw new Refusal(`${path}: the name ${metadataKey} is reserved`);
  // The format allows no gaps, so the widest elements go first to keep every tensor aligned.
  const ordered = Object.entries(tensors).sort(([, a], [, b]) => b.dtype.bits - a.dtype.bits);
  let end = 0;
  const entries = ordered.map(([name, { dtype, shape, size }]) => {
    const start = end;
    end += size * elementBytes(dtype);
    return [name, { dtype: typeCode(dtype), shape, data_offsets: [start, end] }];
  });
  const json = JSON.stringify(Object.fromEntries(entries));
  const header = Buffer.alloc(lengthBytes + Math.ceil(Buffer.byteLength(json) / 8) * 8, " ");
  header.writeBigUInt64LE(BigInt(header.length - lengthBytes));
  header.write(json, lengthBytes);
  writeTensorFile(path, [header, ...ordered.map(([, tensor]) => tensor.toBytes())]);
}
