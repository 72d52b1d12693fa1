/** How elements lie in memory, and how JavaScript values become elements and back. */

import { isArrayBuffer, isTypedArray } from "node:util/types";
import {
  type DType,
  type floatFormats,
  formatOf,
  integerLimits,
  isBigInteger,
  isFloat,
  Refusal,
  type Scalar,
} from "@core/ir";
import { hostBytes } from "./storage.ts";

/** The narrow floats are stored as their bits, and `bool` as a byte. Elements of under 8 bits have a byte each once they are unpacked. */
const storedAs = {
  bool: Uint8Array,
  i2: Int8Array,
  u2: Uint8Array,
  i4: Int8Array,
  u4: Uint8Array,
  i8: Int8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
  f4e2m1: Uint8Array,
  f8e8m0: Uint8Array,
  f8e4m3: Uint8Array,
  f8e5m2: Uint8Array,
  f8e4m3fnuz: Uint8Array,
  f8e5m2fnuz: Uint8Array,
  f16: Uint16Array,
  bf16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
} as const;

type StoredName = keyof typeof storedAs;
type EncodedName = keyof typeof floatFormats;

export type StoredElements = (typeof storedAs)[StoredName]["prototype"];

/** Elements as values: the stored array, but a `Float32Array` for the floats that JavaScript lacks. */
export type Values<D extends DType = DType> = ValuesOf<D["name"]>;
type ValuesOf<Name> = Name extends EncodedName
  ? Float32Array
  : Name extends StoredName
    ? (typeof storedAs)[Name]["prototype"]
    : never;

function arrayType(dtype: DType): new (buffer: ArrayBuffer, offset: number, length: number) => StoredElements {
  if (dtype.name === "index") throw new Refusal("a tensor cannot hold index; use i32 or i64");
  return storedAs[dtype.name];
}

export function elementBytes(dtype: DType): number {
  return dtype.bits / 8;
}

/** The last byte of packed elements may have bits to spare. */
export const bytesFor = (dtype: DType, count: number): number => Math.ceil((count * dtype.bits) / 8);

/** Takes a byte for each element. */
function packed(codes: Uint8Array, dtype: DType): Uint8Array {
  const [bytes, perByte] = [hostBytes(bytesFor(dtype, codes.length)), 8 / dtype.bits];
  for (let at = 0; at < codes.length; at++)
    bytes[Math.floor(at / perByte)] |= (codes[at] & (2 ** dtype.bits - 1)) << ((at % perByte) * dtype.bits);
  return bytes;
}

function unpacked(bytes: Uint8Array, { bits, class: kind }: DType, count: number): ArrayBuffer {
  const [codes, perByte] = [hostBytes(count), 8 / bits];
  for (let at = 0; at < count; at++) {
    const highest = bytes[Math.floor(at / perByte)] << (32 - bits - (at % perByte) * bits);
    codes[at] = kind === "signed" ? highest >> (32 - bits) : highest >>> (32 - bits);
  }
  return codes.buffer;
}

export function storedElements(
  dtype: DType,
  buffer: ArrayBuffer,
  start = 0,
  byteLength: number = buffer.byteLength,
): StoredElements {
  return new (arrayType(dtype))(buffer, start, Math.floor(byteLength / bytesFor(dtype, 1)));
}

/**
 * Makes the function that turns a caller's value into a `Scalar` of `dtype`, or into undefined if the type cannot hold
 * it. Floats are rounded, and integers must be exact.
 */
export function scalarConverter(dtype: DType): (value: unknown) => Scalar | undefined {
  if (isFloat(dtype)) {
    const round = formatOf(dtype)?.round ?? (dtype.bits === 32 ? Math.fround : Number);
    return (value) => (typeof value === "number" ? round(value) : undefined);
  }
  const [least, greatest] =
    dtype.name === "index" ? [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER] : integerLimits(dtype);
  const [low, high] = [Number(least), Number(greatest)];
  // An integer is never −0, which rounding a small negative number gives.
  const convert = isBigInteger(dtype) ? BigInt : (value: Scalar | boolean): number => Number(value) + 0;
  return (value) => {
    const fits =
      typeof value === "number"
        ? Number.isSafeInteger(value) && value >= low && value <= high
        : typeof value === "bigint"
          ? value >= least && value <= greatest
          : typeof value === "boolean" && dtype.class === "bool";
    return fits ? convert(value as Scalar | boolean) : undefined;
  };
}

/** The bytes of `count` elements, of which `valueAt` gives each in turn. */
export function encodeElements(dtype: DType, count: number, valueAt: (index: number) => Scalar | boolean): Uint8Array {
  const bytes = hostBytes(count * bytesFor(dtype, 1));
  const elements: { [index: number]: Scalar } = storedElements(dtype, bytes.buffer);
  const format = formatOf(dtype);
  const convert = format
    ? (value: unknown) => (typeof value === "number" ? format.encode(value) : undefined)
    : scalarConverter(dtype);
  for (let index = 0; index < count; index++) {
    const value = valueAt(index);
    const element = convert(value);
    if (element === undefined)
      throw new Refusal(
        `element ${index} is ${typeof value === "string" ? JSON.stringify(value) : value}, which ${dtype.name} cannot hold`,
      );
    elements[index] = element;
  }
  return dtype.bits < 8 ? packed(bytes, dtype) : bytes;
}

/** The bytes of a typed array that is stored as `dtype` is, where they lie. The bytes of a `bool` would need checking. */
function bytesInPlace(dtype: DType, values: ArrayLike<unknown>): Uint8Array | undefined {
  if (!isTypedArray(values) || formatOf(dtype) || dtype.class === "bool" || dtype.bits < 8) return undefined;
  const isAlike = values[Symbol.toStringTag] === arrayType(dtype).name && isArrayBuffer(values.buffer);
  return isAlike && values.length > 0 ? new Uint8Array(values.buffer, values.byteOffset, values.byteLength) : undefined;
}

/** Numbers of 32 bits as i64, such as a tokeniser's, with no bigint for each. Nothing, if a value is of another kind. */
function widenedIntegers(values: ArrayLike<unknown>): Uint8Array | undefined {
  const bytes = hostBytes(values.length * BigInt64Array.BYTES_PER_ELEMENT);
  const words = new Int32Array(bytes.buffer);
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (typeof value !== "number" || (value | 0) !== value) return undefined;
    words[2 * index] = value;
    words[2 * index + 1] = value >> 31;
  }
  return bytes;
}

/** The bytes of these elements, in an `ArrayBuffer` that may be the array's own. */
export const encodeArray = (dtype: DType, values: ArrayLike<Scalar | boolean>): Uint8Array =>
  bytesInPlace(dtype, values) ??
  (dtype.name === "i64" ? widenedIntegers(values) : undefined) ??
  encodeElements(dtype, values.length, (index) => values[index]);

/** Only packed elements need their `count`. */
export function decodeElements<D extends DType>(
  dtype: D,
  stored: ArrayBuffer,
  count: number = (stored.byteLength * 8) / dtype.bits,
): Values<D> {
  const buffer = dtype.bits < 8 ? unpacked(new Uint8Array(stored), dtype, count) : stored;
  const format = formatOf(dtype);
  if (!format) return storedElements(dtype, buffer) as Values<D>;
  const bits = dtype.bits <= 8 ? new Uint8Array(buffer) : new Uint16Array(buffer);
  const values = new Float32Array(hostBytes(bits.length * Float32Array.BYTES_PER_ELEMENT).buffer);
  for (let index = 0; index < bits.length; index++) values[index] = format.decode(bits[index]);
  return values as Values<D>;
}
