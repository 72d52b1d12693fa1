/** A model's copies, through the addon to a stand-in for the HIP runtime. It runs no kernel, so the models here need none. */
import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import { hipDevice, whyNoHiprtc } from "@backend/hip";
import type { GraphModel } from "@frontend/graph";
import { cpu, f32, graphModel, i32, Tensor } from "tilewright";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { inProject, Workspace } from "../command/workspace.ts";
import { standInFor } from "./stand-in.ts";

const { library, install, callsOf } = standInFor(new Workspace());
const [small, large] = [16, 2 ** 18 + 1];

const echo = () =>
  graphModel("echo", { x: { dtype: i32, shape: ["N"] } }, ({ x }) => ({ y: x }), { device: hipDevice() });
const filled = (length: number, value: number) => ({ x: new Int32Array(length).fill(value) });
const valuesIn = (array: Int32Array): number[] => [...new Set(array)];

function untilCollected(check: () => void): Promise<void> {
  setFlagsFromString("--expose-gc");
  return vi.waitFor(() => {
    runInNewContext("gc()");
    check();
  }, 30_000);
}

describe.skipIf(whyNoHiprtc())("with a stand-in for the HIP runtime", () => {
  beforeAll(install);
  afterAll(() => void vi.unstubAllEnvs());

  test("small arrays are copied on the kernels' stream, and only an event is polled", async () => {
    using model = echo();
    await model.run(filled(small, 1));
    const calls = await callsOf(async () =>
      expect(valuesIn((await model.run(filled(small, 2))).y.toArray())).toEqual([2]),
    );
    expect(calls).toEqual([
      ...["hipMemcpyHtoDAsync 64 streamA", "hipMemcpyDtoHAsync 64 streamA"],
      ...["hipEventRecord eventB streamA", "hipEventQuery eventB"],
    ]);
  });

  test("a run that outlasts the polling is waited for", async () => {
    using model = echo();
    await model.run(filled(small, 1));
    vi.stubEnv("STAND_IN_BUSY", "1");
    const calls = await callsOf(() => model.run(filled(small, 2))).finally(() =>
      vi.stubEnv("STAND_IN_BUSY", undefined),
    );
    expect(calls.slice(-2)).toEqual(["hipEventRecord eventB streamA", "hipEventSynchronize eventB"]);
  });

  test("large ones cross on streams of their own, and are not copied again", async () => {
    const length = 2 * large;
    using model = echo();
    (await model.run(filled(length, 1))).y.dispose();
    const calls = await callsOf(async () =>
      expect(valuesIn((await model.run(filled(length, 2))).y.toArray())).toEqual([2]),
    );
    const bytes = 4 * length;
    expect(calls).toEqual([
      ...[
        `hipMemcpyHtoDAsync ${bytes} streamA`,
        "hipEventRecord eventB streamA",
        "hipStreamWaitEvent streamC eventB 0",
      ],
      ...[`hipMemcpyDtoDAsync ${bytes} streamC`, `hipMemcpyDtoDAsync ${bytes} streamC`],
      ...[
        "hipEventRecord eventB streamC",
        "hipStreamWaitEvent streamD eventB 0",
        `hipMemcpyDtoHAsync ${bytes} streamD`,
      ],
      ...["hipEventRecord eventE streamC", "hipEventRecord eventF streamA", "hipEventRecord eventG streamD"],
      ...["hipEventQuery eventE", "hipEventQuery eventF", "hipEventQuery eventG"],
    ]);
  });

  test("an array outlasts its tensor, later runs and its model, and its memory is freed when it is collected", async () => {
    const device = hipDevice();
    await untilCollected(() => expect(device.pinnedBytes).toBe(0));
    const model = echo();
    const read = async (value: number) => {
      using y = (await model.run(filled(large, value))).y;
      return y.toArray();
    };
    const arrays = [await read(1)];
    for (let value = 2; value < 6; value++) await read(value);
    model.dispose();
    await untilCollected(() => expect(device.pinnedBytes).toBe(2 ** 21));
    expect(arrays.splice(0).map(valuesIn)).toEqual([[1]]);
    await untilCollected(() => expect(device.pinnedBytes).toBe(0));
  });

  test("results that are kept stay right past the limit, and pinned memory stays within it", async () => {
    using model = echo();
    const { x } = filled(2 ** 23 + 1, 0);
    const arrays = [];
    for (let value = 0; value < 8; value++) arrays.push((await model.run({ x: x.fill(value) })).y.toArray());
    expect(arrays.map((array) => [array[0], array.at(-1)])).toEqual(arrays.map((_, value) => [value, value]));
    expect(hipDevice().pinnedBytes).toBe(512 * 2 ** 20);
  });

  test("a run that is refused at its call leaves no pinned memory behind", async () => {
    const device = hipDevice();
    await untilCollected(() => expect(device.pinnedBytes).toBe(0));
    const model = echo();
    await model.run(filled(small, 1));
    vi.spyOn(cpu, "allocate").mockImplementationOnce(() => expect.fail("no room"));
    await expect(model.run(filled(small, 2))).rejects.toThrow("no room");
    model.dispose();
    await vi.waitFor(() => expect(device.pinnedBytes).toBe(0), 30_000);
  });

  test("a failed check rejects its own run of those that overlap, and no stream is waited for", async () => {
    const device = hipDevice();
    const table = Tensor.zeros(f32, [3], cpu);
    using model = graphModel(
      "lookup",
      { x: { dtype: i32, shape: [small] } },
      ({ x }, graph) => ({ y: graph.constant(table).gather(0, x) }),
      { device },
    );
    await model.run(filled(small, 0));
    const inner = model as unknown as GraphModel;
    const { log } = (await inner.instanceFor({ x: Tensor.zeros(i32, [small], cpu) })).kit;
    const calls = await callsOf(async () => {
      const runs = [false, true, false, true].map((fails) => {
        const run = model.run(filled(small, 0));
        // As its kernel would.
        if (fails && log) device.fill(log.words.storage, 0, 1, 1);
        return run;
      });
      const outcomes = (await Promise.allSettled(runs)).map(({ status }) => status);
      expect(outcomes).toEqual(["fulfilled", "rejected", "fulfilled", "rejected"]);
    });
    expect(calls.filter((call) => call.startsWith("hipStreamSynchronize"))).toEqual([]);
  });

  test("a pinned block guards its ends, and a worker thread may end while it has a loan", async () => {
    const source = `
      const { parentPort, workerData: [addon, runtime] } = require("node:worker_threads");
      const driver = require(addon).openDriver("hip", [runtime], 0);
      const share = driver.allocatePinned(4096);
      const failureOf = (work) => { try { work() } catch ({ message }) { return message } };
      driver.writePinned(share, Uint8Array.of(7));
      const past = failureOf(() => driver.lendPinned(share, 4097));
      globalThis.loan = new Uint8Array(driver.lendPinned(share, 1));
      driver.releasePinned(share);
      parentPort.postMessage([past, failureOf(() => driver.readPinned(share, loan)), loan[0], driver.pinnedBytes()]);`;
    const worker = new Worker(source, {
      eval: true,
      workerData: [inProject("native/build/Release/tilewright.node"), library],
    });
    expect(await Promise.all([once(worker, "message"), once(worker, "exit")])).toEqual([
      [[expect.stringContaining("pass the end"), expect.stringContaining("has been released"), 7, 4096]],
      [0],
    ]);
  });
});
