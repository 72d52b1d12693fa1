/** Large random tensors that are quick to make: one block, repeated by the device. */
import { decodeElements, encodeElements } from "@core/runtime";
import { cpu, type Device, type DType, f32, Tensor } from "tilewright";

/** A prime, so that no two rows of a matrix start at the same place in the period. */
const period = 262_139;

interface Block {
  readonly bytes: Uint8Array;
  /** As the type has rounded them, and twice over, so that a row may start anywhere in the first half. */
  readonly values: Float64Array;
}

function blockOf(dtype: DType, given: ArrayLike<number>): Block {
  const bytes = encodeElements(dtype, given.length, (at) => given[at]);
  const rounded = decodeElements(dtype, bytes.buffer as ArrayBuffer) as ArrayLike<number>;
  const values = new Float64Array(2 * given.length);
  for (const start of [0, given.length]) values.set(rounded, start);
  return { bytes, values };
}

/** A period of standard normal values. */
export const normalValues = (seed: number): Float32Array => Tensor.random(f32, [period], cpu, { seed }).toArray();

const normalBlocks = new Map<string, Block>();

function normalBlock(dtype: DType, seed: number): Block {
  const key = `${dtype.name} ${seed}`;
  const block = normalBlocks.get(key) ?? blockOf(dtype, normalValues(seed));
  normalBlocks.set(key, block);
  return block;
}

/** The host keeps the block, so a reference reads any row without copying the tensor back. */
export class PeriodicTensor<D extends DType> {
  readonly tensor: Tensor<D>;
  readonly #values: Float64Array;

  /** `source` is a seed for normal values, or the values of one period. */
  constructor(dtype: D, shape: readonly number[], device: Device, source: number | ArrayLike<number>) {
    const { bytes, values } = typeof source === "number" ? normalBlock(dtype, source) : blockOf(dtype, source);
    this.tensor = Tensor.empty(dtype, shape, device);
    this.#values = values;
    const { storage } = this.tensor;
    const total = storage.byteLength;
    device.write(storage, 0, bytes.subarray(0, total));
    for (let done = bytes.length; done < total; done *= 2) {
      device.copy(storage, done, storage, 0, Math.min(done, total - done));
    }
  }

  /** The values along the last axis, at these coordinates of the others. */
  row(...coordinates: readonly number[]): Float64Array {
    const { strides, shape } = this.tensor;
    const start = coordinates.reduce((sum, at, axis) => sum + at * strides[axis], 0) % (this.#values.length / 2);
    return this.#values.subarray(start, start + shape[coordinates.length]);
  }
}

/** A tensor of normal values for each shape, each with values of its own. */
export const random = <D extends DType>(
  dtype: D,
  device: Device,
  ...shapes: (readonly number[])[]
): PeriodicTensor<D>[] => shapes.map((shape, at) => new PeriodicTensor(dtype, shape, device, at + 1));

export function dot(left: Float64Array, right: Float64Array): number {
  let sum = 0;
  for (let at = 0; at < left.length; at++) sum += left[at] * right[at];
  return sum;
}

/** sum += factor · row */
export function addScaled(sum: Float64Array, factor: number, row: Float64Array): void {
  for (let at = 0; at < sum.length; at++) sum[at] += factor * row[at];
}
