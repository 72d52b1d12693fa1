/** JavaScript's own arrays as the inputs of a run. The model says their element type. */
import { isTypedArray } from "node:util/types";
import { type DType, isFloat, Refusal, type Scalar } from "@core/ir";
import { type Device, elementCount, encodeArray, HostDevice, HostStorage, Tensor } from "@core/runtime";
import { concerning } from "../concerning.ts";
import type { InputInfo } from "../plan/source.ts";

type Element = Scalar | boolean;
type Nested = Element | readonly Nested[];

/** A tensor, elements in row-major order with their shape, or arrays in arrays. A flat array has one axis, and a number none. */
export type RunInput =
  Tensor | { readonly shape: readonly number[]; readonly data: ArrayLike<Element> } | ArrayLike<Element> | Nested;

/** Where arrays become tensors, and where the model runs. */
export type Homes = Readonly<Record<"host" | "device", Device>>;

interface Shaped {
  readonly shape: readonly number[];
  readonly data: ArrayLike<Element>;
  /** One of the arrays that the elements were given in. */
  readonly source: unknown;
}

const isList = (value: unknown): value is ArrayLike<unknown> => Array.isArray(value) || isTypedArray(value);
const isElement = (value: unknown): value is Element => ["number", "bigint", "boolean"].includes(typeof value);

/** More than any tensor has, so an array that holds itself ends here. */
const deepest = 64;

/** `flatMap` takes several times as long. */
function joined(rows: readonly ArrayLike<unknown>[], length: number): unknown[] {
  const items = new Array<unknown>(rows.length * length);
  for (const [at, row] of rows.entries())
    for (let column = 0; column < length; column++) items[at * length + column] = row[column];
  return items;
}

function flatten(nested: unknown): Shaped {
  const shape: number[] = [];
  let [level, source] = [[nested], nested];
  while (isList(level[0]) && shape.length < deepest) {
    const { length } = level[0];
    if (!level.every((row): row is ArrayLike<unknown> => isList(row) && row.length === length))
      throw new Refusal(`its arrays differ in length along axis ${shape.length}`, {
        notes: ["pad them to one length"],
      });
    shape.push(length);
    source = level[0];
    level = joined(level, length);
  }
  return { shape, data: level as Element[], source };
}

function shapedOf(given: unknown): Shaped | undefined {
  if (isTypedArray(given)) return { shape: [given.length], data: given, source: given };
  if (isList(given) || isElement(given)) return flatten(given);
  const { shape, data } = (given ?? {}) as Partial<Shaped>;
  return Array.isArray(shape) && isList(data) ? { shape, data, source: data } : undefined;
}

function tensorOf({ shape, data, source }: Shaped, dtype: DType, { host, device }: Homes): Tensor {
  // Other runtimes take such an array for the bits.
  if (isFloat(dtype) && dtype.bits < 32 && (source instanceof Uint16Array || source instanceof Uint8Array))
    throw new Refusal(`a ${source.constructor.name} may hold the values of ${dtype.name} or its bits`, {
      notes: ["give values in a Float32Array, and bits to Tensor.fromBytes"],
    });
  // A run on the host itself reads its inputs after it has returned.
  if (!(host instanceof HostDevice) || host === device || data.length !== elementCount(shape))
    return Tensor.from(dtype, shape, data, host);
  // This may be the caller's own memory. A run never writes to it, and has taken its elements before it returns.
  const { buffer, byteOffset } = encodeArray(dtype, data);
  const storage = new HostStorage(host, buffer.byteLength, buffer as ArrayBuffer);
  return new Tensor(storage, dtype, shape, undefined, (byteOffset * 8) / dtype.bits);
}

/** A tensor, if the input is given as an array. All else is left for `checkInputs` to judge. */
export function asTensor(given: unknown, { name, dtype }: InputInfo, model: string, homes: Homes): unknown {
  if (given instanceof Tensor) return given;
  return concerning(`the input ${JSON.stringify(name)} of ${model}`, () => {
    const shaped = shapedOf(given);
    return shaped ? tensorOf(shaped, dtype, homes) : given;
  });
}
