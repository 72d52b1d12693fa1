import { type Device, type DType, Tensor } from "tilewright";

/** A prime, so that no two rows of a matrix start at the same place in the period. */
const period = 262_139;

/**
 * A large tensor of random normal values that is quick to make: one block, repeated by the device. The host keeps the
 * block, so a reference reads any row without copying the tensor back.
 */
export class PeriodicTensor<D extends DType> {
  readonly tensor: Tensor<D>;
  /** Two periods, so that a row may start anywhere in the first. */
  readonly #values = new Float64Array(2 * period);

  constructor(dtype: D, shape: readonly number[], device: Device, seed: number) {
    this.tensor = Tensor.empty(dtype, shape, device);
    const block = Tensor.random(dtype, [period], device, { seed });
    const values = Float64Array.from(block.toArray() as ArrayLike<number>);
    this.#values.set(values);
    this.#values.set(values, period);

    const { storage } = this.tensor;
    const [total, blockBytes] = [this.tensor.size, period].map((count) => (count * dtype.bits) / 8);
    device.copy(storage, 0, block.storage, 0, Math.min(blockBytes, total));
    for (let done = blockBytes; done < total; done *= 2) {
      device.copy(storage, done, storage, 0, Math.min(done, total - done));
    }
    block.dispose();
  }

  /** The values along the last axis, at these coordinates of the others. */
  row(...coordinates: readonly number[]): Float64Array {
    const { strides, shape } = this.tensor;
    const start = coordinates.reduce((sum, at, axis) => sum + at * strides[axis], 0) % period;
    return this.#values.subarray(start, start + shape[coordinates.length]);
  }
}

export function dot(left: Float64Array, right: Float64Array): number {
  let sum = 0;
  for (let at = 0; at < left.length; at++) sum += left[at] * right[at];
  return sum;
}
