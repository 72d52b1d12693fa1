/** A model's function runs again for each shape, and each graph must get the same weights, whatever has become of their tensors since. */

import { refuse } from "@core/ir";
import { Storage, type Tensor } from "@core/runtime";
import { Elements } from "../dialect/types.ts";

interface Taken {
  readonly at: number;
  readonly views: Map<string, Elements>;
}

export class TakenTensors {
  readonly #taken = new WeakMap<Storage, Taken>();

  /** For one run of the function: gives a tensor's elements as they were when it was first given, unless that run has written to it. */
  reader(): (tensor: Tensor) => Elements {
    const startedAt = Storage.clock;
    return (tensor) => {
      const { storage, dtype, shape, strides, offset } = tensor;
      const taken = this.#taken.get(storage) ?? { at: Storage.clock, views: new Map<string, Elements>() };
      this.#taken.set(storage, taken);
      const key = `${dtype.name} ${shape} ${strides} ${offset}`;
      const earlier = taken.views.get(key);
      if (storage.writtenAt <= startedAt) {
        if (earlier) return earlier;
        if (storage.writtenAt > taken.at)
          refuse(
            `this ${tensor} is part of a tensor that has changed since the model took its weights from it`,
            "give the whole tensor to graph.constant, and slice the result",
          );
      }
      const bytes = tensor.toBytes();
      // The same `Elements` are the same weight on the device.
      const elements = earlier && Buffer.compare(earlier.bytes, bytes) === 0 ? earlier : new Elements(dtype, bytes);
      taken.views.set(key, elements);
      return elements;
    };
  }
}
