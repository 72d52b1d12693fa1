/** Worker threads each open the device for themselves, and share only the card and the cache on disk. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { Worker, workerData } from "node:worker_threads";
import { device as deviceNamed, f32, graphModel, i32, Tensor, u8 } from "tilewright";
import { assertValues } from "../cases/case.ts";
import { increment, mebibyte, type Trial, usedBytes } from "./trial.ts";

interface Job {
  readonly deviceName: string;
  readonly first: number;
  /** Such a worker is ended from outside, in the middle of its launches. */
  readonly endless?: Int32Array;
}

const abandonedBytes = 256 * mebibyte;

async function work({ deviceName, first, endless }: Job): Promise<Tensor> {
  const device = deviceNamed(deviceName);
  const abandoned = Tensor.empty(u8, [abandonedBytes], device);
  const declared = { x: { dtype: f32, shape: [8, 8] } };
  const model = graphModel("square", declared, ({ x }) => ({ y: x.matmul(x).add(first) }), { device });
  let x = Tensor.full(i32, [1000], first, device);
  for (let round = 1; round <= 50 || endless; round++) {
    for (let launch = 0; launch < 20; launch++) x = increment({ x }).y;
    const { y } = await model.run({ x: Tensor.full(f32, [8, 8], round % 100, device) });
    assertValues(y, () => 8 * (round % 100) ** 2 + first);
    assertValues(x, () => first + 20 * round);
    if (endless) Atomics.notify(endless.fill(round), 0);
  }
  return abandoned;
}

export const workInThread = (): Promise<unknown> => work(workerData);

const start = (job: Job): Worker => new Worker(process.argv[1], { workerData: job, execArgv: [] });

export const threadTrials: readonly Trial[] = [
  {
    name: "threads: four workers run beside the main thread, and leave no memory behind",
    async run(device) {
      const deviceName = device.name;
      const own = await work({ deviceName, first: 0 });
      const before = usedBytes(device);
      const ends = [1, 2, 3, 4].map((first) => once(start({ deviceName, first }), "exit"));
      (await work({ deviceName, first: 5 })).dispose();
      assert.deepEqual((await Promise.all(ends)).flat(), [0, 0, 0, 0]);
      const grown = usedBytes(device) - before;
      console.log(`card: ${(grown / mebibyte).toFixed(1)} MiB more, of which the main thread's pool holds 256`);
      assert(grown < 2 * own.size);
    },
  },
  {
    name: "threads: a worker that is terminated leaves the device to the others",
    async run(device) {
      const endless = new Int32Array(new SharedArrayBuffer(4));
      const worker = start({ deviceName: device.name, first: 1, endless });
      assert.notEqual(Atomics.wait(endless, 0, 0, 120_000), "timed-out");
      await worker.terminate();
      await work({ deviceName: device.name, first: 2 });
    },
  },
];
