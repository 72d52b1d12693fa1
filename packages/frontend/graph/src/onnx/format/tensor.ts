/** ONNX's element types, and the forms in which a file holds a tensor. */

import { type DType, dtypes, isDTypeName, Refusal } from "@core/ir";
import { bytesFor, elementCount, formatShape } from "@core/runtime";
import { concerning } from "../../concerning.ts";
import { Elements } from "../../dialect/types.ts";
import type { Message } from "./wire.ts";

/** By `TensorProto.DataType`. Those that we have go by our names. */
const typeNames = [
  ...["undefined", "f32", "u8", "i8", "u16", "i16", "i32", "i64", "string", "bool", "f16", "f64", "u32", "u64"],
  ...["complex64", "complex128", "bf16", "f8e4m3", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "u4", "i4"],
  ...["f4e2m1", "f8e8m0", "u2", "i2", "float6e2m3", "float6e3m2"],
];

export function knownDtype(code: number | undefined): DType | undefined {
  const name = typeNames[code ?? 0];
  return name && isDTypeName(name) ? dtypes[name] : undefined;
}

export function dtypeOf(code: number): DType {
  const dtype = knownDtype(code);
  if (dtype) return dtype;
  throw new Refusal(`the element type ${typeNames[code] ?? `number ${code}`} is not supported`);
}

/** Reads a part of a file that a model names. */
export type ExternalReader = (location: string, offset: number, length: number) => Uint8Array;

/** A `TensorProto`. */
export class StoredTensor {
  readonly name: string;
  readonly shape: readonly number[];
  readonly #message: Message;
  readonly #external: ExternalReader;
  #elements: Elements | undefined;

  constructor(message: Message, external: ExternalReader) {
    this.name = message.text(8);
    this.shape = message.integers(1).map(Number);
    this.#message = message;
    this.#external = external;
  }

  /** The same each time. */
  get elements(): Elements {
    this.#elements ??= concerning(`tensor ${JSON.stringify(this.name)}`, () => {
      const dtype = dtypeOf(this.#message.integer(2));
      if (this.shape.some((extent) => extent < 0)) throw new Refusal(`${formatShape(this.shape)} is not a shape`);
      const needed = bytesFor(dtype, elementCount(this.shape));
      const bytes = this.#bytes(dtype, needed);
      if (bytes.length === needed) return new Elements(dtype, bytes);
      throw new Refusal(`${dtype.name}${formatShape(this.shape)} takes ${needed} bytes, but it has ${bytes.length}`);
    });
    return this.#elements;
  }

  #bytes(dtype: DType, needed: number): Uint8Array {
    const message = this.#message;
    if (message.integer(14) === 1) {
      const entries = new Map(message.messages(13).map((entry) => [entry.text(1), entry.text(2)]));
      const [offset, length] = [entries.get("offset") ?? 0, entries.get("length") ?? needed].map(Number);
      if (!(Number.isSafeInteger(offset) && offset >= 0 && length === needed)) {
        throw new Refusal(`its external data should be ${needed} bytes, not ${length} from offset ${offset}`);
      }
      return this.#external(entries.get("location") ?? "", offset, length);
    }
    const raw = message.bytes(9);
    if (raw) return raw;
    if (dtype === dtypes.f32) return message.packed(4);
    if (dtype === dtypes.f64) return message.packed(10);
    // Any other is a list of integers, which for a narrow float are its bits, and for packed elements their bytes.
    const field = dtype === dtypes.i64 ? 7 : dtype === dtypes.u32 || dtype === dtypes.u64 ? 11 : 5;
    const words = new Uint8Array(BigInt64Array.from(message.integers(field)).buffer);
    return words.filter((_, at) => at % 8 < dtype.bits / 8);
  }
}
