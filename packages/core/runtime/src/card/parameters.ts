/** The bytes of a kernel's parameters: one buffer, which every launch refills and the driver copies. */

import type { DType } from "@core/ir";
import type { Driver } from "@native/addon";
import type { Argument } from "../device.ts";
import type { KernelParameter } from "../launch-plan.ts";
import type { Storage } from "../storage.ts";
import type { Tensor } from "../tensor.ts";

type Descriptor = Extract<KernelParameter, { kind: "descriptor" }>;
type MapEncoder = Pick<Driver, "encodeTensorMap" | "encodeIm2colMap">;
type Writer = (value: Argument) => void;

/** The address of a tensor's first element. */
export type Locate = (tensor: Tensor) => number;

/** The driver is given each parameter's own address, so their spacing is ours to choose: a tensor map's size. */
const slotBytes = 128;

export class ParameterBuffer {
  readonly offsets: readonly number[];
  readonly #bytes: Uint8Array;
  readonly #writers: readonly Writer[];

  constructor(parameters: readonly KernelParameter[], driver: MapEncoder, locate: Locate) {
    const buffer = new ArrayBuffer(parameters.length * slotBytes);
    this.offsets = parameters.map((_, position) => position * slotBytes);
    this.#bytes = new Uint8Array(buffer);
    this.#writers = parameters.map((parameter, position): Writer => {
      const slot = new DataView(buffer, this.offsets[position], slotBytes);
      switch (parameter.kind) {
        case "pointer":
          return (tensor) => writeInteger64(slot, locate(tensor as Tensor));
        case "scalar":
          return scalarWriter(parameter.dtype, slot);
        case "descriptor":
          return tensorMapWriter(parameter, new Uint8Array(buffer, slot.byteOffset, slotBytes), driver, locate);
        default:
          return parameter satisfies never;
      }
    });
  }

  fill(values: readonly Argument[]): Uint8Array {
    for (let position = 0; position < this.#writers.length; position++) this.#writers[position](values[position]);
    return this.#bytes;
  }
}

/** As two words, to spare each launch a bigint for each pointer. `setUint32` takes its value modulo 2³². */
function writeInteger64(slot: DataView, value: number): void {
  slot.setUint32(0, value, true);
  slot.setUint32(4, Math.floor(value / 2 ** 32), true);
}

function scalarWriter(dtype: DType, slot: DataView): Writer {
  if (dtype.class !== "float") {
    // The card is little-endian, so a narrower integer is the first bytes of the wide one.
    return (value) =>
      typeof value === "bigint" ? slot.setBigUint64(0, value, true) : writeInteger64(slot, value as number);
  }
  if (dtype.bits === 32) return (value) => slot.setFloat32(0, value as number, true);
  if (dtype.bits === 64) return (value) => slot.setFloat64(0, value as number, true);
  throw new Error(`a kernel cannot take a scalar of ${dtype.name}`);
}

/** A tensor map, and what it describes. Holding the tensor itself would keep its memory from the collector. */
interface Encoded {
  address: number;
  shape: readonly number[];
  strides: readonly number[];
  readonly bytes: Uint8Array;
}

const areEqual = (a: readonly number[], b: readonly number[]): boolean =>
  a === b || a.every((value, axis) => value === b[axis]);

/** One kernel serves each layer of a model in turn, so it keeps the last map of each storage, and a weight's is encoded once. */
function tensorMapWriter(
  { axes, box, swizzleBytes, im2col }: Descriptor,
  map: Uint8Array,
  driver: MapEncoder,
  locate: Locate,
): Writer {
  const extents = new Float64Array(axes.length);
  const byteStrides = new Float64Array(axes.length - 1);
  const boxExtents = Float64Array.from(box);
  const walk = im2col && Float64Array.of(...im2col.lower, ...im2col.upper, ...im2col.steps);
  const known = new WeakMap<Storage, Encoded>();

  return (value) => {
    const tensor = value as Tensor;
    const { storage, shape, strides } = tensor;
    const address = locate(tensor);
    const last = known.get(storage);
    if (last?.address === address && areEqual(last.shape, shape) && areEqual(last.strides, strides)) {
      map.set(last.bytes);
      return;
    }
    const width = tensor.dtype.bits / 8;
    axes.forEach((axis, position) => {
      extents[position] = shape[axis];
      // An axis of length 1 is never stepped along, and may have any stride; the driver wants a multiple of 16.
      if (position > 0) byteStrides[position - 1] = shape[axis] > 1 ? strides[axis] * width : 16;
    });
    if (walk) driver.encodeIm2colMap(map, address, width, extents, byteStrides, boxExtents, swizzleBytes, walk);
    else driver.encodeTensorMap(map, address, width, extents, byteStrides, boxExtents, swizzleBytes);
    if (!last) {
      known.set(storage, { address, shape, strides, bytes: map.slice() });
      return;
    }
    last.address = address;
    last.shape = shape;
    last.strides = strides;
    last.bytes.set(map);
  };
}
