/** Long runs, over which neither the host's memory nor the card's may grow. */
import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { type Device, f32, i32, loadModel, Tensor } from "tilewright";
import * as onnx from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { assertValues } from "../cases/case.ts";
import { collect, increment, mebibyte, type Trial, usedBytes } from "./trial.ts";

/** In MiB. The allocators of the process and of the driver keep some of what they are given back. */
const slack = { heap: 2, process: 32, card: 16 };

/** Does a fifth of the work to warm up, and compares the memory then with that at the end. */
async function assertFlat(device: Device, fifth: () => Promise<void>): Promise<void> {
  const samples: (typeof slack)[] = [];
  while (samples.length < 5) {
    await fifth();
    device.synchronize();
    await collect();
    const { heapUsed, arrayBuffers, rss } = process.memoryUsage();
    samples.push({ heap: heapUsed + arrayBuffers, process: rss, card: usedBytes(device) });
  }
  const grown = (["heap", "process", "card"] as const).filter((kind) => {
    const sizes = samples.map((sample) => sample[kind] / mebibyte);
    console.log(`${kind}: ${sizes.map((size) => size.toFixed(1)).join(", ")} MiB`);
    return sizes[4] - sizes[0] > slack[kind];
  });
  assert.deepEqual(grown, []);
}

export const leakTrials: readonly Trial[] = [
  {
    name: "flat: a million launches, each with a new output",
    async run(device) {
      let x = Tensor.zeros(i32, [256], device);
      await assertFlat(device, async () => {
        for (let launch = 0; launch < 200_000; launch++) {
          const { y } = increment({ x });
          x.dispose();
          x = y;
        }
      });
      assertValues(x, () => 1_000_000);
    },
  },
  {
    name: "flat: a thousand models loaded and run, half of them left to the collector",
    async run(device) {
      const size = 2 ** 14;
      const weights = [onnx.tensor("w", onnx.sample(Array.from({ length: size }, (_, at) => at)))];
      const bytes = onnx.model({ nodes: [onnx.node("y = Add x w")], inputs: [onnx.input("x", f32, [size])], weights });
      const x = Tensor.full(f32, [size], 1, device);
      await assertFlat(device, async () => {
        for (let load = 0; load < 200; load++) {
          const model = await loadModel(bytes, { device });
          const { y } = await model.run({ x });
          assert.equal(y.toArray()[load], load + 1);
          if (load % 2 === 0) for (const owner of [model, y]) owner.dispose();
          // The pool keeps as many blocks as were ever waiting for the collector, so that is kept even.
          await (load % 50 === 49 ? collect() : setImmediate());
        }
      });
    },
  },
];
