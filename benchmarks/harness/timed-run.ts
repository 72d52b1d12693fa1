/** Times benchmarks and their peers, on one card. */
import { type CudaDevice, cudaDevice } from "@backend/cuda";
import { cacheFlusher, flushBytes } from "../../packages/tilewright/src/flush.ts";
import { Peer } from "../peers/peer.ts";
import { format, headingsOf, type Results } from "../report/results.ts";
import { failureOf, type Row } from "../report/rows.ts";
import { formatRow } from "../report/table.ts";
import type { Bench, Benchmark } from "./benchmark.ts";
import { CompilingDevice } from "./compiling-device.ts";

export interface Plan extends Pick<Bench, "rounds" | "optionSets"> {
  readonly benchmarks: readonly Benchmark[];
  /** What an earlier process found. */
  readonly earlier: readonly Row[];
  /** Gets the results so far, after each benchmark. */
  save(results: Results): void;
}

/** Fills both sides' caches, on every core. What fails here fails again in its turn, and is reported then. */
async function compileAhead({ benchmarks, optionSets }: Plan, { device, peer }: Bench): Promise<void> {
  const compiler = new CompilingDevice(device.target);
  await Promise.allSettled([
    peer.ask("warm", { workloads: benchmarks.flatMap(({ workload }) => workload ?? []) }),
    ...benchmarks.flatMap(({ compile }) => optionSets.map((options) => compile?.(compiler, options))),
  ]);
}

/** After a kernel has faulted, its process can do nothing more on the card. */
async function hasFaulted(device: CudaDevice, peer: Peer): Promise<boolean> {
  const waits = [async () => device.synchronize(), () => peer.ask("warm", { workloads: [] })];
  return (await Promise.allSettled(waits.map((wait) => wait()))).some(({ status }) => status === "rejected");
}

/** Stops early if either side faults. The benchmark that did so has its row, and those after it have none. */
export async function timedRun(plan: Plan): Promise<Results> {
  // The driver's own cache of compiled code would flatter both sides' compile times.
  process.env.CUDA_CACHE_DISABLE = "1";
  const peer = new Peer();
  try {
    const device = cudaDevice();
    const bench = { ...plan, device, peer, flush: cacheFlusher(device) };
    const [versions] = await Promise.all([peer.ask("start", { flushBytes }), compileAhead(plan, bench)]);
    const rows = [...plan.earlier];
    const results: Results = { format, card: device.info.name, versions, rows };
    console.log(headingsOf(results).join("\n"));
    for (const benchmark of plan.benchmarks) {
      const { name, group } = benchmark;
      const found = await benchmark.run(bench).catch((error: unknown): Row[] => {
        console.error(error);
        return [failureOf({ name }, error)];
      });
      const placed = found.map((row) => ({ ...row, group, target: device.target.name }));
      for (const row of placed) console.log(formatRow(row));
      rows.push(...placed);
      plan.save(results);
      if (found.some((row) => "failure" in row) && (await hasFaulted(device, peer))) break;
      // The peer needs room too.
      if (device.memory.reservedBytes > device.info.memoryBytes / 4) device.memory.trim();
    }
    return results;
  } finally {
    peer.close();
  }
}
