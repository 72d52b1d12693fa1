/** What the host pays: to compile a kernel, and to launch one. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type CudaDevice, cudaDevice, generateCuda } from "@backend/cuda";
import { alignedVariant, summarizeTimes } from "@core/runtime";
import { f32, kernel, T, Tensor } from "tilewright";
import { matmul } from "../../examples/matmul.ts";
import { alternate, type Benchmark } from "../harness/benchmark.ts";

const median = (samples: readonly number[]): number => summarizeTimes(samples).median;

function withEmptyCache<Result>(work: () => Result): Result {
  const { TILEWRIGHT_CACHE: usual = "" } = process.env;
  const empty = mkdtempSync(join(tmpdir(), "tilewright-"));
  process.env.TILEWRIGHT_CACHE = empty;
  try {
    return work();
  } finally {
    process.env.TILEWRIGHT_CACHE = usual;
    rmSync(empty, { recursive: true });
  }
}

const tile = { bm: 128, bn: 256, bk: 64, warps: 8, stages: 3 };

function timeCompiling(device: CudaDevice): { readonly passes: number; readonly total: number } {
  const start = performance.now();
  const product = matmul({ ...tile, transposeB: true });
  const generated = generateCuda(product.program(device.target), alignedVariant(product.signature), device.target);
  const passes = performance.now() - start;
  device.loadGenerated(generated);
  return { passes, total: performance.now() - start };
}

const compiling: Benchmark = {
  name: "compile matmul, trace to loaded binary",
  async run({ peer, rounds }) {
    const passes: number[] = [];
    const ourSide = (): number[] => {
      const times = withEmptyCache(() => timeCompiling(cudaDevice()));
      passes.push(times.passes);
      return [times.total];
    };
    const theirSide = async (): Promise<number[]> => [await peer.ask("compile", { size: 1024, ...tile })];
    // The first round only warms both processes.
    const samples = await alternate([ourSide, theirSide], 1 + rounds);
    const [ours, theirs, ownPasses] = [...samples, passes].map((side) => median(side.slice(1)));
    const note = `tracing, passes and emission take ${ownPasses.toFixed(0)} ms of ours`;
    return [{ name: this.name, peer: "Triton", ours, theirs, note }];
  },
};

const increment = kernel("increment", { x: T.inout(f32, [1]) }, ({ x }) => {
  for (const [at] of T.grid([1])) x.tile([at], [1]).set(x.tile([at], [1]).add(1));
});

const launching: Benchmark = {
  name: "launch with one pointer",
  async run({ device, peer, rounds }) {
    const launches = 5000;
    const x = Tensor.zeros(f32, [1], device);
    const ourSide = (): number[] => {
      const start = performance.now();
      for (let count = 0; count < launches; count++) increment({ x });
      device.synchronize();
      return [(performance.now() - start) / launches];
    };
    const theirSide = async (): Promise<number[]> => [await peer.ask("launch", { launches })];
    const [ours, theirs] = (await alternate([ourSide, theirSide], 1 + rounds)).map((side) => median(side.slice(1)));
    const [count] = x.toArray();
    if (count !== launches * (1 + rounds)) return [{ name: this.name, failure: `wrong: it counted to ${count}` }];
    return [{ name: this.name, peer: "Triton", ours, theirs }];
  },
};

export const hostBenchmarks: readonly Benchmark[] = [compiling, launching];
