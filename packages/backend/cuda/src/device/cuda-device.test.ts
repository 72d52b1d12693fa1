import { f16, f32, u8 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { cudaDevice, whyNoCuda } from "./open.ts";

const valuesOf = (tensor: Tensor): unknown[] => [...tensor.toArray()];

describe.skipIf(whyNoCuda())("on a card", () => {
  test("a view goes through the card with its strides", () => {
    const view = Tensor.from(f16, [2, 3], [1, 2, 3, 4, 5, 6], cudaDevice()).slice(1, 1).transposed;
    const copy = view.to(cudaDevice(), { keepStrides: true });
    expect([copy.strides, copy.offset, valuesOf(copy)]).toEqual([[1, 3], 1, [2, 5, 3, 6]]);
  });

  test("running out of memory is survived", () => {
    expect(() => Tensor.empty(u8, [2 ** 21, 2 ** 21], cudaDevice())).toThrow("cuda is out of memory");
    expect(valuesOf(Tensor.zeros(f32, [2], cudaDevice()))).toEqual([0, 0]);
  });

  test("captured work runs only when it is replayed, even if its input has been disposed", () => {
    const device = cudaDevice();
    const [from, to] = [Tensor.full(u8, [2], 7, device), Tensor.zeros(u8, [2], device)];
    const graph = device.capture(() => device.copy(to.storage, 0, from.storage, 0, 2));
    from.dispose();
    Tensor.full(u8, [2], 9, device);
    expect(valuesOf(to)).toEqual([0, 0]);
    graph.replay();
    expect(valuesOf(to)).toEqual([7, 7]);
  });

  test("a read in a capture is refused, and the device goes on", () => {
    const tensor = Tensor.full(u8, [1], 3, cudaDevice());
    expect(() => cudaDevice().capture(() => tensor.toArray())).toThrow("while a graph is being captured");
    expect(valuesOf(tensor)).toEqual([3]);
  });

  test("a capture may begin while other threads wait for the device", async () => {
    const device = cudaDevice();
    const tensor = Tensor.full(u8, [2 ** 28], 1, device);
    // These are more than Node has threads for, so some would start during the capture's pause.
    const waits = Array.from({ length: 64 }, () => device.idle());
    const graph = device.capture(() => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
      device.fill(tensor.storage, tensor.size - 1, 1, 2);
    });
    await Promise.all(waits);
    graph.replay();
    expect(valuesOf(tensor.slice(0, tensor.size - 2))).toEqual([1, 2]);
  });

  test("a fork runs after the work before it, and before the work that waits for it", async () => {
    const device = cudaDevice();
    const tensor = Tensor.empty(u8, [2 ** 28], device);
    device.fill(tensor.storage, 0, tensor.size, 1);
    device.wait(device.fork(device.createStream(), () => device.fill(tensor.storage, tensor.size - 2, 2, 2)));
    device.fill(tensor.storage, tensor.size - 1, 1, 3);
    await device.idle();
    expect(valuesOf(tensor.slice(0, tensor.size - 3))).toEqual([1, 2, 3]);
  });
});
