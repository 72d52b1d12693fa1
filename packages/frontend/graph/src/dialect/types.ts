import { createHash } from "node:crypto";
import {
  type DType,
  type Parser,
  type Scalar,
  ShapedType,
  Term,
  type TermSyntax,
  typeText,
  u8,
  type Value,
} from "@core/ir";
import { bytesFor, decodeElements, encodeElements, type Values } from "@core/runtime";
import type { Shape } from "../sizes/shape.ts";
import { productOf, type Size } from "../sizes/size.ts";

/** A whole tensor, as an immutable value. Its elements are numbered row by row, and that number is their *position*. */
export class ArrayType extends ShapedType {
  readonly element: DType;
  readonly shape: Shape;
  readonly size: Size;

  constructor(element: DType, shape: Shape) {
    super();
    this.element = element;
    this.shape = shape;
    this.size = productOf(shape);
  }

  withElement(element: DType): ArrayType {
    return new ArrayType(element, this.shape);
  }

  protected print(): string {
    return `array<${[...this.shape, this.element.name].join("x")}>`;
  }
}

export function arrayType({ type }: Value): ArrayType {
  if (!(type instanceof ArrayType)) throw new TypeError(`expected an array, not ${typeText(type)}`);
  return type;
}

/** Constants up to this size are told apart by their contents. Hashing a model's weights would take too long. */
const mostHashedBytes = 64 * 1024;
let largeConstants = 0;

/** The elements of a constant, as little-endian bytes. They may be a part of a file's, and are never changed. */
export class Elements extends Term {
  readonly dtype: DType;
  readonly bytes: Uint8Array;
  #key: string | undefined;
  #asBytes: Elements | undefined;

  constructor(dtype: DType, bytes: Uint8Array) {
    super();
    this.dtype = dtype;
    this.bytes = bytes;
  }

  static from(dtype: DType, values: ArrayLike<Scalar | boolean>): Elements {
    return new Elements(
      dtype,
      encodeElements(dtype, values.length, (at) => values[at]),
    );
  }

  /** Packed elements count up to the end of their last byte. */
  get length(): number {
    return (this.bytes.length * 8) / this.dtype.bits;
  }

  /** The test ends at the first byte that differs. */
  get isUniform(): boolean {
    const [{ bytes }, width] = [this, this.dtype.bits / 8];
    if (width < 1) return bytes.length === 0;
    return bytes.length <= width || Buffer.compare(bytes.subarray(width), bytes.subarray(0, -width)) === 0;
  }

  /** The same each time, and so under one key. */
  get asBytes(): Elements {
    this.#asBytes ??= new Elements(u8, this.bytes);
    return this.#asBytes;
  }

  /** Equal only for equal elements. */
  get key(): string {
    this.#key ??=
      this.bytes.length > mostHashedBytes
        ? `#${largeConstants++}`
        : createHash("sha256").update(this.dtype.name).update(this.bytes).digest("base64");
    return this.#key;
  }

  /** A decoded copy of the first `count`. */
  values(count: number = this.length): Values {
    const bytes = new Uint8Array(this.bytes.subarray(0, bytesFor(this.dtype, count)));
    return decodeElements(this.dtype, bytes.buffer, Math.min(count, this.length));
  }

  protected print(): string {
    const { buffer, byteOffset, length } = this.bytes;
    return `elements<${this.dtype.name}, "${Buffer.from(buffer, byteOffset, length).toString("base64")}">`;
  }
}

function parseElements(parser: Parser): Elements {
  const dtype = parser.dtype();
  parser.expect(",");
  return new Elements(
    dtype,
    Buffer.from(parser.token(/"[A-Za-z0-9+/=]*"/y, "bytes in base 64").slice(1, -1), "base64"),
  );
}

export const graphTerms: Readonly<Record<string, TermSyntax>> = {
  elements: parseElements,
  omitted: (parser) => parser.fail("this graph was printed without its weights, and so cannot be read back"),
  array(parser) {
    const shape =
      parser
        .match(/(?:\d{1,10}x)+/y)
        ?.split("x")
        .slice(0, -1)
        .map(Number) ?? [];
    return new ArrayType(parser.dtype(), shape);
  },
};

export const sizeOfArray = (value: Value): Size => arrayType(value).size;
