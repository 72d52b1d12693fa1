/**
 * What a service sees of MiniLM with a free batch and length, from the caller's arrays to the caller's arrays, beside ONNX
 * Runtime's CUDA provider. README.md says how to use it.
 */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setImmediate, setTimeout } from "node:timers/promises";
import { cudaDevice } from "@backend/cuda";
import { summarizeTimes } from "@core/runtime";
import { cpu, f32, loadModel, type Model, readNpy, Tensor } from "tilewright";
import { alternate } from "../harness/benchmark.ts";
import { modelTolerance, relativeError } from "../harness/relative-error.ts";
import { Peer } from "../peers/peer.ts";
import { formatRow, heading } from "../report/table.ts";

type Sizes = readonly [batch: number, length: number];

const device = cudaDevice();
const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
const largest: Sizes = [64, 512];

/** As `request` in service_peer.py makes it. Each sequence but the first ends in some padding. */
function requestOf([batch, length]: Sizes) {
  const [ids, mask] = [0, 1].map(() => new BigInt64Array(batch * length));
  for (let at = 0; at < ids.length; at++) {
    ids[at] = BigInt(5 + ((at * 7919) % 30000));
    mask[at] = BigInt(at % length < Math.max(1, length - (Math.floor(at / length) % 4)));
  }
  return { input_ids: { shape: [batch, length], data: ids }, attention_mask: { shape: [batch, length], data: mask } };
}

async function timed(model: Model, sizes: Sizes): Promise<number> {
  const request = requestOf(sizes);
  await setImmediate();
  const start = performance.now();
  const { y } = await model.run(request);
  y.toArray();
  return performance.now() - start;
}

async function timedInTurn(model: Model, all: readonly Sizes[]): Promise<number[]> {
  const times: number[] = [];
  for (const sizes of all) times.push(await timed(model, sizes));
  return times;
}

/** A model with nothing cached, and the count of the requests that have waited for its compiler. */
async function coldModel(): Promise<{ model: Model; waits(): number }> {
  process.env.TILEWRIGHT_CACHE = mkdtempSync(join(folder, "cache-"));
  let waits = 0;
  const onProgress = (compiled: number): unknown => compiled === 0 && waits++;
  return { model: await loadModel(join(folder, "model.onnx"), { device, fp16: true, onProgress }), waits: () => waits };
}

let seed = 1;
function upTo(greatest: number): number {
  seed = (seed * 48271) % (2 ** 31 - 1);
  return 1 + (seed % greatest);
}
const randomSizes = (count: number): Sizes[] =>
  Array.from({ length: count }, () => [upTo(largest[0]), upTo(largest[1])]);

async function memoryInUse(): Promise<string> {
  gc?.();
  await setTimeout(50);
  const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(0)} MiB`;
  return `heap ${mebibytes(process.memoryUsage().heapUsed)}, pinned ${mebibytes(device.pinnedBytes)}, free on the card ${mebibytes(device.freeBytes)}`;
}

async function fromEmptyCache(): Promise<void> {
  const { model, waits } = await coldModel();
  const requests = randomSizes(1000).map(requestOf);
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  for (const request of requests) {
    await setImmediate();
    (await model.run(request)).y.dispose();
  }
  delays.disable();
  console.log(
    `of 1,000 random requests, ${waits()} waited for a compile; the event loop stalled up to ${(delays.max / 1e6).toFixed(1)} ms`,
  );
  console.log(`after 1,000 shapes: ${await memoryInUse()}`);
  for (const sizes of randomSizes(1000)) (await model.run(requestOf(sizes))).y.dispose();
  console.log(`after 2,000 shapes: ${await memoryInUse()}`);
  model.dispose();
}

async function afterWarmUp(peer: Peer): Promise<void> {
  const { model, waits } = await coldModel();
  const start = performance.now();
  await model.warmUp(requestOf(largest));
  const [seconds, before] = [(performance.now() - start) / 1000, waits()];

  for (const [batch, length] of [
    [3, 45],
    [64, 128],
  ]) {
    await peer.ask("answer", { batch, length, path: join(folder, "y.npy") });
    const { y } = await model.run(requestOf([batch, length]));
    const error = relativeError(Tensor.from(f32, y.shape, y.toArray(), cpu), readNpy(join(folder, "y.npy"), cpu));
    if (!(error <= modelTolerance)) throw new Error(`wrong: the relative error is ${error.toPrecision(2)}`);
  }
  const twenty = (shift: number): Sizes[] => Array.from({ length: 20 }, (_, at) => [1 + (at % 4), 17 + 9 * at + shift]);
  const unmet = "a shape not met before";
  let round = 0;
  const races: Record<string, () => Sizes[]> = {
    [unmet]: () => twenty(1 + (round++ >> 1)),
    "twenty known shapes in turn": () => [...twenty(0), ...twenty(0), ...twenty(0)],
    "1x128": () => Array(40).fill([1, 128]),
    "64x128": () => Array(20).fill([64, 128]),
  };
  console.log(heading);
  for (const [name, next] of Object.entries(races)) {
    // Each side meets a known shape before it is timed.
    if (name !== unmet) await Promise.all([peer.ask("serve", { shapes: next() }), timedInTurn(model, next())]);
    const ways: Record<string, number[]> = {};
    const theirTurn = async (): Promise<number[]> => {
      for (const [way, times] of Object.entries(await peer.ask("serve", { shapes: next() })))
        ways[way] = [...(ways[way] ?? []), ...times];
      return [];
    };
    const [, ours] = await alternate([theirTurn, () => timedInTurn(model, next())], 5);
    const medians = Object.entries(ways).map(([way, times]) => ({ way, median: summarizeTimes(times).median }));
    const [best] = medians.sort((a, b) => a.median - b.median);
    console.log(formatRow({ name, peer: best.way, ours: summarizeTimes(ours).median, theirs: best.median }));
  }
  for (const sizes of randomSizes(1000)) (await model.run(requestOf(sizes))).y.dispose();
  console.log(`the warm-up took ${seconds.toFixed(1)} s, and ${waits() - before} requests waited after it`);
  model.dispose();
}

const peer = new Peer("service_peer.py");
try {
  console.log(device.info.name, await peer.ask("open", { folder }));
  await fromEmptyCache();
  await afterWarmUp(peer);
} finally {
  peer.close();
  rmSync(folder, { recursive: true });
}
