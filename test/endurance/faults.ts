/** What a program may do wrong, or leave to the collector. */
import assert from "node:assert/strict";
import { CardDevice, DeviceFault } from "@core/runtime";
import { B, blockKernel, type Device, f32, i32, index, Tensor, u8 } from "tilewright";
import { assertValues } from "../cases/case.ts";
import { collect, increment, mebibyte, slowSum, type Trial } from "./trial.ts";

const outOfMemory = { name: "Refusal", message: /is out of memory/ };

/** Takes all of a card's memory, in ever smaller tensors. */
function exhaust(device: Device): Tensor[] {
  const held: Tensor[] = [];
  for (const mebibytes of [4096, 256, 16, 2])
    assert.throws(() => {
      for (;;) held.push(Tensor.empty(u8, [mebibytes, mebibyte], device));
    }, outOfMemory);
  return held;
}

export const faultTrials: readonly Trial[] = [
  {
    name: "memory: running out is survived",
    run(device) {
      const x = Tensor.full(i32, [1000], 4, device);
      assert.throws(() => Tensor.empty(u8, [2 ** 26, 2 ** 26], device), outOfMemory);
      const held = device instanceof CardDevice ? exhaust(device) : [];
      console.log(`held: ${held.reduce((sum, { size }) => sum + size / mebibyte, 0)} MiB`);
      // The pool now holds the whole card, and must make way for a kernel's code and for a tensor of another size.
      for (const tensor of held) tensor.dispose();
      assertValues(increment({ x, y: Tensor.empty(i32, [1000], device) }).y, () => 5);
      assert.equal(
        Tensor.zeros(u8, [1000 * mebibyte], device)
          .slice(0, 5, 6)
          .toArray()[0],
        0,
      );
    },
  },
  {
    name: "collector: a tensor and a kernel that it takes during their launch stay valid",
    async run(device) {
      const [rows, rounds] = [1024, device instanceof CardDevice ? 4096 : 4];
      const taken = new Set<string>();
      const watch = new FinalizationRegistry((name: string) => taken.add(name));
      const launch = (): Tensor => {
        const [x, own] = [Tensor.full(f32, [rows, 128], 1, device), slowSum.withOptions({})];
        watch.register(x.storage, "tensor");
        watch.register(own.executable({ x, rounds }), "kernel");
        return own({ x, rounds }).y;
      };
      const y = launch();
      const start = performance.now();
      await collect();
      const collected = performance.now();
      assert.deepEqual([...taken].sort(), ["kernel", "tensor"]);
      // This is given the memory of x.
      Tensor.zeros(f32, [rows, 128], device);
      assertValues(y, () => rows * rounds);
      console.log(
        `collected after ${(collected - start) | 0} ms, and done after ${(performance.now() - start) | 0} ms`,
      );
    },
  },
  {
    name: "fault: a bad address names its kernel, and says that the context is lost",
    run(device) {
      // It reads at every 64 MiB of the 8 GiB around its tensor.
      const parameters = { x: B.input(i32, ["N"]), y: B.output(i32, [128]), step: B.scalar(index) };
      const stray = blockKernel("stray", parameters, ({ x, y, step }) => {
        for (const _ of B.grid([1])) {
          const at = B.arange(0, 128);
          B.store(y.add(at), B.load(x.add(at.sub(64).mul(step))));
        }
      });
      const x = Tensor.zeros(i32, [128], device);
      assertValues(increment({ x }).y, () => 1);
      stray({ x, step: 2 ** 24 });
      const isNamed = (error: Error): boolean =>
        error instanceof DeviceFault && /^stray\w* faulted on the card.*context is lost/s.test(error.message);
      assert.throws(() => device.synchronize(), isNamed);
      assert.throws(() => increment({ x }), isNamed);
      x.dispose();
    },
  },
];
