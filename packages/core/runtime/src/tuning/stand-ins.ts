import type { Tensor } from "../tensor.ts";

const twinOf = (tensor: Tensor): Tensor => tensor.to(tensor.device, { keepStrides: true });

/**
 * Private copies of the tensors that a kernel changes, so that tuning never touches the caller's, however it ends. They
 * keep the strides and the alignment, and so choose the same variant.
 */
export class StandIns implements Disposable {
  readonly #pairs: { readonly start: Tensor; readonly working: Tensor }[] = [];

  /** For a tensor that is read and written: each run starts from its present values. */
  keeping(tensor: Tensor): Tensor {
    return this.#add(twinOf(tensor));
  }

  /** For a tensor that is only written: each run starts from all ones, a NaN, so that what it leaves out shows. */
  blank(tensor: Tensor): Tensor {
    const start = twinOf(tensor);
    start.device.fill(start.storage, 0, start.storage.byteLength, 0xff);
    return this.#add(start);
  }

  reset(): void {
    for (const { start, working } of this.#pairs) {
      working.device.copy(working.storage, 0, start.storage, 0, start.storage.byteLength);
    }
  }

  [Symbol.dispose](): void {
    for (const tensor of this.#pairs.flatMap(({ start, working }) => [start, working])) tensor.dispose();
  }

  #add(start: Tensor): Tensor {
    const working = twinOf(start);
    this.#pairs.push({ start, working });
    return working;
  }
}
