/**
 * The format of named tensors in which models' weights are published:
 *
 *   u64 n │ n bytes of JSON: { name: { dtype, shape, data_offsets } } │ the elements
 *
 * Large models are cut into shards, and an index in JSON names the shard of each tensor: { weight_map: { name: file } }
 */

import { dirname, isAbsolute, join } from "node:path";
import { type DType, dtypes, index, Refusal } from "@core/ir";
import * as z from "zod";
import { inPlainWords } from "../checks/plain-words.ts";
import type { Device } from "../device.ts";
import { bytesFor } from "../elements.ts";
import type { Opened } from "../opened.ts";
import { elementCount, formatShape } from "../strides.ts";
import { Tensor } from "../tensor.ts";
import { type Archive, type ArchiveReader, allTensors } from "./archive.ts";
import { decodeText, fileReads, readTensorFile, type TensorFile, writeTensorFile } from "./tensor-file.ts";

const lengthBytes = 8;
/** The limit of the format's own reader. */
const headerLimit = 100_000_000;
const metadataKey = "__metadata__";

const count = z.int().nonnegative();
const entrySchema = z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) });

const typeCode = (dtype: DType): string => dtype.name.toUpperCase().replace(/^F8/, "F8_").replace(/^F4.*/, "F4");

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

function readEntry(file: TensorFile, dataStart: number, name: string, json: unknown, device: Device): Opened<Tensor> {
  const entry = entrySchema.safeParse(json, inPlainWords);
  if (!entry.success) {
    const [{ path, message }] = entry.error.issues;
    throw new Refusal(`its header is wrong at ${[name, ...path].join(".")}: ${message}`);
  }
  const { dtype: code, shape, data_offsets: offsets } = entry.data;
  const dtype = Object.values(dtypes).find((known) => known !== index && typeCode(known) === code);
  if (!dtype) return { missing: `${name} has the element type ${code}, which is not supported` };
  const byteLength = bytesFor(dtype, elementCount(shape));
  if (offsets[1] - offsets[0] !== byteLength) {
    const type = `${dtype.name}${formatShape(shape)}`;
    throw new Refusal(`${name} is ${type}, which takes ${byteLength} bytes, but it has ${offsets[1] - offsets[0]}`);
  }
  return { value: Tensor.fromBytes(dtype, shape, file.read(dataStart + offsets[0], byteLength, name), device) };
}

const withOneFile: ArchiveReader = (path, device, use) =>
  readTensorFile(path, (file) => {
    const { entries, end } = readHeader(file);
    const tensors = entries.filter(([name]) => name !== metadataKey);
    return use(new Map(tensors.map(([name, json]) => [name, () => readEntry(file, end, name, json, device)])));
  });

const shardName = z
  .string()
  .refine((name) => !isAbsolute(name) && !name.split(/[\\/]/).includes(".."), "it leaves the folder");
const indexSchema = z.object({ weight_map: z.record(z.string(), shardName) });

function readIndex({ byteLength, read }: TensorFile): Record<string, string> {
  if (byteLength > headerLimit) throw new Refusal(`this has ${byteLength} bytes, and an index has at most 100 MB`);
  const text = decodeText(read(0, byteLength, "the index"));
  try {
    return indexSchema.parse(JSON.parse(text), inPlainWords).weight_map;
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    throw new Refusal(
      `this is not an index of shards: ${issue ? `at ${issue.path.join(".")}, ${issue.message}` : "it is not JSON"}`,
    );
  }
}

const withShards: ArchiveReader = (path, device, use) => {
  const shards = Object.entries(readTensorFile(path, readIndex));
  const readFrom = (shard: Archive, name: string): Opened<Tensor> => {
    const read = shard.get(name);
    if (!read) throw new Refusal(`it has no tensor named ${name}, which its index puts there`);
    return read();
  };
  const entry = (name: string, file: string) => () =>
    withOneFile(join(dirname(path), file), device, (shard) => readFrom(shard, name));
  for (const [, file] of shards) fileReads.publish(join(dirname(path), file));
  return use(new Map(shards.map(([name, file]) => [name, entry(name, file)])));
};

export const withSafetensors: ArchiveReader = (path, device, use) =>
  (/\.json$/i.test(path) ? withShards : withOneFile)(path, device, use);

/**
 * Reads every tensor of a `.safetensors` file by its name, or of all the shards that a `.safetensors.index.json` lists. One of an
 * element type that is not supported is left out, with a warning, and is refused if it is asked for.
 */
export function readSafetensors(path: string, device: Device): Record<string, Tensor> {
  return withSafetensors(path, device, (archive) => allTensors(path, archive));
}

/** Writes a `.safetensors` file, which holds any element type. The format itself has no integers of under 8 bits, so other readers refuse those. */
export function writeSafetensors(path: string, tensors: Readonly<Record<string, Tensor>>): void {
  if (Object.hasOwn(tensors, metadataKey)) throw new Refusal(`${path}: the name ${metadataKey} is reserved`);
  // A tensor that could not be read is among these names, and is refused here sooner than dropped from a copy.
  // The format allows no gaps, so the widest elements go first to keep every tensor aligned.
  const ordered = Object.getOwnPropertyNames(tensors)
    .map((name) => [name, tensors[name]] as const)
    .sort(([, a], [, b]) => b.dtype.bits - a.dtype.bits);
  let end = 0;
  const entries = ordered.map(([name, { dtype, shape, byteLength }]) => {
    const start = end;
    end += byteLength;
    return [name, { dtype: typeCode(dtype), shape, data_offsets: [start, end] }];
  });
  const json = JSON.stringify(Object.fromEntries(entries));
  const header = Buffer.alloc(lengthBytes + Math.ceil(Buffer.byteLength(json) / 8) * 8, " ");
  header.writeBigUInt64LE(BigInt(header.length - lengthBytes));
  header.write(json, lengthBytes);
  writeTensorFile(path, [header, ...ordered.map(([, tensor]) => tensor.toBytes())]);
}
