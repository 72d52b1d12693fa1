/** The way from a call to the HIP runtime, against a stand-in for it that records what it is asked. No kernel runs. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import { hipDevice, hiprtc, whyNoHip, whyNoHiprtc } from "@backend/hip";
import { type PooledStorage, required } from "@core/runtime";
import { f16, f32, graphModel, i64, kernel, T, Tensor, u8 } from "tilewright";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { matmul } from "../../examples/matmul.ts";
import { doubling, inProject, scaleModule, Workspace } from "../command/workspace.ts";
import { standInFor } from "./stand-in.ts";

const workspace = new Workspace({ "scale.ts": scaleModule(doubling) });
const { library, install, callsOf } = standInFor(workspace);

const addressOf = ({ storage, byteOffset }: Tensor): number => (storage as PooledStorage).address + byteOffset;
const launches = (calls: readonly string[]): string[] =>
  calls.filter((call) => call.startsWith("hipModuleLaunchKernel"));

/** A block for each element of its input. */
const perElement = (name: string) =>
  kernel(name, { x: T.input(u8, ["N"]), y: T.output(u8, ["N"]) }, ({ x, y }, { N }) => {
    for (const [at] of T.grid([N], { warps: 4 })) T.copy(x.tile([at], [1]), y.tile([at], [1]));
  });

describe.skipIf(whyNoHiprtc() || existsSync("/dev/kfd"))("with the real HIP runtime and no card", () => {
  test("--device hip says so in one line", () => {
    const stderr = expect.stringMatching(/^error: .* no AMD GPU.*\n$/);
    expect(workspace.run("verify scale.ts --device hip")).toEqual({ status: 1, stdout: "", stderr });
  });

  test("the runtime has every function that the addon asks for, and itself finds no card", () => {
    const own = join(dirname(required(hiprtc.open()).path()), "libstdc++.so.6");
    const { stderr } = workspace.run("verify scale.ts --device hip", existsSync(own) ? { LD_PRELOAD: own } : {});
    expect(stderr).toBe("error: the HIP runtime finds no AMD GPU\n");
  });
});

describe.skipIf(whyNoHiprtc())("with a stand-in for the HIP runtime", () => {
  beforeAll(install);
  afterAll(() => void vi.unstubAllEnvs());

  test("a card's properties choose its target, and it gets a stream of its own", async () => {
    expect(await callsOf(hipDevice)).toEqual([
      "hipGetDevicePropertiesR0600 0",
      "hipStreamCreateWithFlags streamA non-blocking",
    ]);
    const { name, info, target } = hipDevice();
    expect(info).toEqual({
      name: "Stand-in",
      architecture: "gfx942",
      multiprocessors: 228,
      memoryBytes: 2 ** 31,
      cacheBytes: 2 ** 22,
    });
    expect([name, target]).toMatchObject(["hip", { name: "gfx942", multiprocessors: 228, chiplets: 6 }]);
    expect(whyNoHip(1)).toBe("there is no GPU 1: the HIP runtime finds 1");
  });

  test("bytes go to the card, within it and back, and the host waits for its own", async () => {
    const device = hipDevice();
    const calls = await callsOf(() => {
      const [from, to] = [Tensor.from(u8, [4], [1, 2, 3, 4], device), Tensor.empty(u8, [5], device)];
      device.fill(to.storage, 0, 5, 9);
      device.copy(to.storage, 2, from.storage, 1, 2);
      expect([...to.toArray()]).toEqual([9, 9, 2, 3, 9]);
    });
    expect(calls).toEqual([
      ...["hipMemcpyHtoDAsync 4 streamA", "hipStreamSynchronize streamA"],
      ...["hipMemsetD8Async 9 5 streamA", "hipMemcpyDtoDAsync 2 streamA"],
      ...["hipMemcpyDtoHAsync 5 streamA", "hipStreamSynchronize streamA"],
    ]);
    expect(() => Tensor.empty(u8, [2 ** 20, 2 ** 20], device)).toThrow("hip is out of memory");
  });

  test("a kernel is loaded once, and launched with its arguments in the order of its source", async () => {
    const add = kernel(
      "add",
      { x: T.input(i64, ["N"]), step: T.scalar(i64), y: T.output(i64, ["N"]) },
      ({ x, step, y }, { N }) => {
        for (const [at] of T.grid([N.ceilDiv(128)], { warps: 2 }))
          y.tile([at], [128]).set(x.tile([at], [128]).add(step));
      },
    );
    const [x, y] = [Tensor.empty(i64, [302], hipDevice()).slice(0, 2), Tensor.empty(i64, [300], hipDevice())];
    vi.stubEnv("STAND_IN_PARAMETERS", "8884");
    const calls = await callsOf(() => [-5n, 2n ** 40n].map((step) => add({ x, step, y })));
    vi.stubEnv("STAND_IN_PARAMETERS", "");
    expect(calls).toEqual([
      "hipModuleLoadData code-object",
      "hipModuleGetFunction moduleA add_kernel",
      "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor add_kernel 128 0",
      ...[-5, 2 ** 40].map(
        (step) =>
          `hipModuleLaunchKernel add_kernel 3x1x1 128x1x1 0 streamB ${addressOf(x)} ${step} ${addressOf(y)} 300`,
      ),
    ]);
  });

  test("a persistent kernel gets its LDS, and as many blocks as the card holds", async () => {
    const [a, b] = [
      [4096, 64],
      [64, 4096],
    ].map((shape) => Tensor.empty(f16, shape, hipDevice()));
    expect(launches(await callsOf(() => matmul()({ a, b })))).toEqual([
      `hipModuleLaunchKernel matmul_kernel ${2 * 228}x1x1 512x1x1 ${48 * 1024} streamB`,
    ]);
  });

  test("a grid of 2³² threads is refused, and a failure names the call and the error", () => {
    const x = Tensor.empty(u8, [2 ** 24], hipDevice());
    expect(() => perElement("wide")({ x })).toThrow("a grid has at most 16777215");
    expect(() => perElement("absent")({ x })).toThrow(
      "hipModuleGetFunction failed: named symbol not found (hipErrorNotFound)",
    );
  });

  test("idle memory makes way for a kernel's code, and with none idle the kernel is refused until there is", () => {
    const device = hipDevice();
    const [x, y] = [1, 2].map(() => Tensor.empty(u8, [1], device));
    device.memory.trim();
    const held = [];
    while (device.freeBytes > 0) held.push(Tensor.empty(u8, [2 ** Math.floor(Math.log2(device.freeBytes))], device));
    const late = perElement("late");
    expect(() => late({ x, y })).toThrow(/^the card is out of memory: hipModuleLoadData failed/);
    for (const tensor of held) tensor.dispose();
    expect(() => late({ x, y })).not.toThrow();
  });

  test("what a worker thread allocates is freed when it ends", async () => {
    const before = hipDevice().freeBytes;
    const source = `
      const { parentPort, workerData: [addon, runtime] } = require("node:worker_threads");
      globalThis.driver = require(addon).openDriver("hip", [runtime], 0);
      driver.allocate(4096);
      parentPort.postMessage(driver.freeBytes());`;
    const workerData = [inProject("native/build/Release/tilewright.node"), library];
    const worker = new Worker(source, { eval: true, workerData });
    const [[during]] = await Promise.all([once(worker, "message"), once(worker, "exit")]);
    expect([during, hipDevice().freeBytes]).toEqual([before - 4096, before]);
  });

  test("a fork is ordered by events, and times are read from events", async () => {
    const device = hipDevice();
    const { storage } = Tensor.empty(u8, [1], device);
    const work = (): void => device.fill(storage, 0, 1, 7);
    const stream = device.createStream();
    expect(await callsOf(() => device.wait(device.fork(stream, work)))).toEqual([
      ...["hipEventRecord eventA streamB", "hipStreamWaitEvent streamC eventA 0", "hipMemsetD8Async 7 1 streamC"],
      ...["hipEventRecord eventD streamC", "hipStreamWaitEvent streamB eventD 0"],
    ]);
    const timed = await callsOf(() => expect(device.time(work, { runs: 1, warmups: 0 }).median).toBe(1.5));
    expect(timed.filter((call) => !call.includes("Synchronize"))).toEqual([
      ...["hipEventRecord eventA streamB", "hipMemsetD8Async 7 1 streamB", "hipEventRecord eventC streamB"],
      "hipEventElapsedTime eventA eventC",
    ]);
  });

  test("a model is captured as one graph, and then replayed", async () => {
    const device = hipDevice();
    using model = graphModel(
      "square",
      { x: { dtype: f32, shape: [64, 64] } },
      ({ x }) => ({ y: x.matmul(x).matmul(x) }),
      { device },
    );
    const [x, y] = [1, 2].map(() => Tensor.zeros(f32, [64, 64], device));
    const calls = await callsOf(async () => {
      for (let run = 0; run < 4; run++) await model.run({ x }, { outputs: { y } });
    });
    const captured = calls.slice(calls.findIndex((call) => call.startsWith("hipStreamBeginCapture")));
    expect(captured.join("\n")).toMatch(
      /^hipStreamBeginCapture (\w+) relaxed\n(?:hipModuleLaunchKernel .* \1\n){2}hipStreamEndCapture \1 (\w+)\nhipGraphInstantiateWithFlags (\w+) \2 0\nhipGraphDestroy \2\nhipGraphLaunch \3 \1\n/,
    );
    expect(launches(captured)).toHaveLength(2);
    expect(captured.filter((call) => call.startsWith("hipGraphLaunch")).length).toBeGreaterThan(1);
  });

  test("no thread waits for a stream while it is being captured", async () => {
    const device = hipDevice();
    const calls = await callsOf(async () => {
      const waits = Array.from({ length: 64 }, () => device.idle());
      device.capture(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50));
      await Promise.all(waits);
    });
    expect(calls[calls.findIndex((call) => call.startsWith("hipStreamBeginCapture")) + 1]).toMatch(/EndCapture/);
  });

  test("a card that is no target is named in one line", () => {
    const { status, stderr } = workspace.run("verify scale.ts --device hip", { STAND_IN_ARCH: "gfx906:xnack-" });
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/^error: Stand-in is a gfx906, and the AMD targets are .*\n$/),
    ]);
  });

  test("auto passes over a card that is no target, and each call leaves the thread's device as it was", async () => {
    const env = { STAND_IN_ARCH: "gfx906 gfx942", CUDA_VISIBLE_DEVICES: "" };
    const calls = await callsOf(() => expect(workspace.run("doctor", env).stdout).toMatch(/^auto +hip:1$/m));
    expect(calls.slice(2, 5)).toEqual([
      "hipSetDevice 1",
      "hipStreamCreateWithFlags streamA non-blocking",
      "hipSetDevice 0",
    ]);
  });

  test("a card whose products are wrong gets the plain kernels", () => {
    const { stdout, stderr } = workspace.run("doctor", { TILEWRIGHT_SELF_TEST: "1" });
    expect(stdout).toContain("ready: Stand-in, as gfx942-plain,");
    expect(stderr).toMatch(/failed its self-test.*\nas gfx942, in the product of f16, c\[0, 0\] is /);
  });

  test("the self-test describes the card, and fails on one that computes nothing", () => {
    const { status, stdout } = workspace.run("doctor --self-test widens --device hip");
    expect(status).toBe(1);
    expect(stdout).toContain("ready: Stand-in, as gfx942, with 228 multiprocessors");
    expect(stdout).toMatch(
      /self-test on hip\nFAIL types: every code of f8e4m3 .* are wrong.*\n0 passed, \d+ failed\n$/s,
    );
  });
});
