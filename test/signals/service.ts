/**
 * A program that compiles, for signals to be sent to. It prints "ready" when its last step is under way.
 *
 *   service.ts VENDOR STEP…
 */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { nvrtc } from "@backend/cuda";
import { hiprtc } from "@backend/hip";
import { required } from "@core/runtime";

const [vendor, ...names]: string[] = isMainThread ? process.argv.slice(2) : workerData;
const compiler = required((vendor === "cuda" ? nvrtc : hiprtc).open());
const options = [vendor === "cuda" ? "--gpu-architecture=sm_80" : "--offload-arch=gfx942"];

/** Each level doubles the work. */
const source = (levels: number): string => `
  template <int n> __attribute__((device, always_inline)) inline void f(volatile float* x) { f<n - 1>(x); f<n - 1>(x + 1); }
  template <> __attribute__((device, always_inline)) inline void f<0>(volatile float* x) { x[0] = x[1] / x[2]; }
  extern "C" __attribute__((global)) void probe(float* x) { f<${levels}>(x); }`;
const [quick, slow] = [source(1), source(16)];

/** The signals that are blocked, ignored and caught. */
const dispositions = (): string => `${readFileSync("/proc/self/status", "utf8").match(/^Sig(Blk|Ign|Cgt).*/gm)}`;

async function inWorker(...steps: string[]): Promise<Worker> {
  const worker = new Worker(process.argv[1], { workerData: [vendor, ...steps] });
  await once(worker, "message");
  await setTimeout(20);
  return worker;
}

const ready = (): void => (isMainThread ? console.log("ready") : parentPort?.postMessage("ready"));

const steps: Readonly<Record<string, () => unknown>> = {
  compile: () => compiler.compile(quick, options),
  "compile-several": () => Promise.all([1, 2, 3, 4, 5].map(() => compiler.compileAsync(quick, options))),
  "compile-in-worker": async () => (await inWorker("compile")).terminate(),
  "abandon-in-worker": async () => (await inWorker("start")).terminate(),
  "interrupt-worker": async () => (await inWorker("repeat")).terminate(),
  repeat() {
    ready();
    for (;;) compiler.compile(quick, options);
  },
  block() {
    ready();
    compiler.compile(slow, options);
  },
  "block-worker": () => inWorker("block"),
  start() {
    for (let count = 0; count < 6; count++) void compiler.compileAsync(slow, options);
    return setTimeout(100);
  },
  listen() {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2"]) process.on(signal, () => process.exit(7));
  },
  async "listen-meanwhile"() {
    const compiled = steps["compile-several"]();
    await setTimeout(10);
    steps.listen();
    await compiled;
  },
  async "watch-dispositions"() {
    const seen = new Set([dispositions()]);
    let isDone = false;
    void compiler.compileAsync(source(6), options).finally(() => {
      isDone = true;
    });
    while (!isDone) seen.add(await setTimeout(0).then(dispositions));
    if (seen.size > 1) throw new Error([...seen].join("\n"));
  },
};

for (const name of names) await steps[name]();
ready();
setInterval(() => {}, 1000);
