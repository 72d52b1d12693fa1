/**
 * NumPy's format for one array:
 *
 *   \x93NUMPY │ major, minor │ u16 n (u32 from version 2) │ n bytes of a Python dict │ the elements
 */

import { type DType, type DTypeName, dtypes, Refusal } from "@core/ir";
import type { Device } from "../device.ts";
import { elementBytes } from "../elements.ts";
import { type Opened, required } from "../opened.ts";
import { elementCount } from "../strides.ts";
import { Tensor } from "../tensor.ts";
import { readTensorFile, type TensorFile, writeTensorFile } from "./tensor-file.ts";

const magic = Buffer.from("\x93NUMPY", "latin1");

const typeCodes: Partial<Record<DTypeName, string>> = {
  bool: "b1",
  i8: "i1",
  u8: "u1",
  i16: "i2",
  u16: "u2",
  i32: "i4",
  u32: "u4",
  i64: "i8",
  u64: "u8",
  f16: "f2",
  f32: "f4",
  f64: "f8",
};

/** NumPy lacks bf16 and the 8-bit floats. */
export const npyHolds = ({ name }: DType): boolean => name in typeCodes;

interface Header {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly isBigEndian: boolean;
  readonly isFortranOrder: boolean;
}

function readHeader(file: TensorFile): { readonly text: string; readonly end: number } {
  if (file.byteLength < magic.length || !file.read(0, magic.length, "its mark").equals(magic)) {
    const isZip = file.byteLength >= 2 && file.read(0, 2, "its mark").toString() === "PK";
    throw new Refusal("this is not a .npy file", {
      notes: isZip ? ["it is a zip archive: if numpy.savez wrote it, name it .npz, or read it with readNpz"] : [],
    });
  }
  const [major, minor] = file.read(magic.length, 2, "its version");
  if (major < 1 || major > 3) throw new Refusal(`version ${major}.${minor} of .npy is not supported; 1 to 3 are`);
  const lengthBytes = major === 1 ? 2 : 4;
  const length = file.read(magic.length + 2, lengthBytes, "its header").readUIntLE(0, lengthBytes);
  const start = magic.length + 2 + lengthBytes;
  return { text: file.read(start, length, "its header").toString("latin1"), end: start + length };
}

function parseHeader(text: string): Opened<Header> {
  const field = (name: string, value: RegExp): string => {
    const match = new RegExp(`['"]${name}['"]\\s*:\\s*${value.source}`).exec(text);
    if (!match) throw new Refusal(`its header has no valid '${name}'`);
    return match[1];
  };
  const descriptor = field("descr", /(\[|['"][^'"]*['"])/);
  if (descriptor === "[") return { missing: "it holds records, and a tensor holds numbers" };
  const code = descriptor.slice(1, -1).replace(/^[<>|=]/, "");
  const dtype = Object.values(dtypes).find(({ name }) => typeCodes[name] === code);
  if (!dtype)
    return {
      missing: `its element type ${descriptor} is not supported, only booleans, integers, and floats of 16 to 64 bits`,
    };
  // Python 2 wrote an L after a long integer.
  const extents = field("shape", /\(([\d\s,L]*)\)/).match(/\d+/g) ?? [];
  const isFortranOrder = field("fortran_order", /(True|False)/) === "True";
  return { value: { dtype, shape: extents.map(Number), isBigEndian: descriptor[1] === ">", isFortranOrder } };
}

/** What may be missing is the element type. */
export function parseNpy(file: TensorFile, device: Device): Opened<Tensor> {
  const { text, end } = readHeader(file);
  const header = parseHeader(text);
  if (header.missing !== undefined) return header;
  const { dtype, shape, isBigEndian, isFortranOrder } = header.value;
  const width = elementBytes(dtype);
  const bytes = file.read(end, elementCount(shape) * width, "its data");
  if (isBigEndian && width > 1) bytes[width === 2 ? "swap16" : width === 4 ? "swap32" : "swap64"]();
  if (!isFortranOrder) return { value: Tensor.fromBytes(dtype, shape, bytes, device) };
  return { value: Tensor.fromBytes(dtype, shape.toReversed(), bytes, device).permute([...shape.keys()].reverse()) };
}

/** Reads a NumPy file. An array in Fortran order keeps that order, as a permuted view. */
export function readNpy(path: string, device: Device): Tensor {
  return readTensorFile(path, (file) => required(parseNpy(file, device)));
}

/** Writes a NumPy file, which cannot hold bf16 or the 8-bit floats. */
export function writeNpy(path: string, tensor: Tensor): void {
  const { dtype, shape } = tensor;
  const code = typeCodes[dtype.name];
  if (!code) throw new Refusal(`${path}: .npy has no ${dtype.name}`, { notes: ["a .safetensors file can hold it"] });
  const order = elementBytes(dtype) === 1 ? "|" : "<";
  const tuple = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  const dict = `{'descr': '${order}${code}', 'fortran_order': False, 'shape': (${tuple}), }`;
  // The header ends in a newline, and is padded so that the data starts at a multiple of 64 bytes.
  const start = Buffer.concat([magic, Buffer.of(1, 0, 0, 0)]);
  const length = Math.ceil((start.length + dict.length + 1) / 64) * 64 - start.length;
  start.writeUInt16LE(length, magic.length + 2);
  writeTensorFile(path, [start, Buffer.from(`${dict.padEnd(length - 1)}\n`), tensor.toBytes()]);
}
