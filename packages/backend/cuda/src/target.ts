import { Refusal } from "@core/ir";
import type { Target } from "@dialect/gpu-layout";
import { cpAsync, tensorMemoryAccelerator } from "./instructions/copies.ts";
import { fp8, halves, int8, matrixMoves, mmaSync, tf32, wgmma } from "./instructions/matrix.ts";
import { GridDependencySync } from "./instructions/ops.ts";
import { selections } from "./instructions/selection.ts";

interface Architecture {
  readonly sharedKibPerSm: number;
  readonly warpsPerSm: number;
  readonly blocksPerSm: number;
  /** Of the A100, RTX 3090, Jetson AGX Orin, RTX 4090, H100 SXM, B200 and RTX 5090. A device knows its own. */
  readonly multiprocessors: number;
}

/** CUDA C++ Programming Guide, "Technical Specifications per Compute Capability". */
const architectures: Readonly<Record<string, Architecture>> = {
  sm_80: { sharedKibPerSm: 164, warpsPerSm: 64, blocksPerSm: 32, multiprocessors: 108 },
  sm_86: { sharedKibPerSm: 100, warpsPerSm: 48, blocksPerSm: 16, multiprocessors: 82 },
  sm_87: { sharedKibPerSm: 164, warpsPerSm: 48, blocksPerSm: 16, multiprocessors: 16 },
  sm_89: { sharedKibPerSm: 100, warpsPerSm: 48, blocksPerSm: 24, multiprocessors: 128 },
  sm_90a: { sharedKibPerSm: 228, warpsPerSm: 64, blocksPerSm: 32, multiprocessors: 132 },
  sm_100: { sharedKibPerSm: 228, warpsPerSm: 64, blocksPerSm: 32, multiprocessors: 148 },
  sm_120: { sharedKibPerSm: 100, warpsPerSm: 48, blocksPerSm: 24, multiprocessors: 170 },
};

/** The system keeps this much of each block's shared memory for itself. */
export const reservedSharedBytes = 1024;

function describe(name: string, { sharedKibPerSm, warpsPerSm, blocksPerSm, multiprocessors }: Architecture): Target {
  const isHopper = name === "sm_90a";
  const generation = Number.parseInt(name.slice("sm_".length), 10);
  // PTX ISA, "Target ISA Notes" of mma.
  const factors = [halves, tf32, int8, ...(generation >= 89 ? [fp8] : [])];
  const sharedBytesPerSm = sharedKibPerSm * 1024;
  return {
    name,
    waveSize: 32,
    multiprocessors,
    // CUDA C++ Programming Guide, "Thread Block Clusters": the largest size that is portable.
    largestCluster: isHopper ? 8 : 1,
    hasAsyncTensorCores: isHopper,
    // NVIDIA H100 datasheet: 989 TFLOP/s in dense bf16, and 67 in f32.
    ...(isHopper && { tensorCoreLead: 989 / 67 }),
    hasCopyEngine: isHopper,
    sharedBytes: sharedBytesPerSm - reservedSharedBytes,
    limits: {
      sharedBytesPerSm,
      registersPerSm: 65536,
      registersPerThread: 255,
      warpsPerSm,
      warpsPerBlock: 32,
      blocksPerSm,
    },
    mmaInstructions: [...(isHopper ? factors.map(wgmma) : []), ...factors.map(mmaSync)],
    matrixMoves: matrixMoves(isHopper),
    // PTX ISA, "red": vectors of up to 16 bytes and pairs of bf16 need sm_90, and every target has pairs of f16.
    longestAtomicSum: ({ name, bits }) => (generation >= 90 && bits < 64 ? 128 / bits : name === "f16" ? 2 : 1),
    threadCopies: cpAsync,
    selections,
    bulkCopies: isHopper ? tensorMemoryAccelerator : undefined,
    awaitPriorLaunch: isHopper ? (builder) => builder.create(GridDependencySync, {}) : undefined,
  };
}

const targets = new Map(Object.entries(architectures).map(([name, limits]) => [name, describe(name, limits)]));

export const cudaTargetNames: readonly string[] = [...targets.keys()];

export function cudaTarget(name: string): Target {
  const target = targets.get(name);
  if (target) return target;
  throw new Refusal(`there is no NVIDIA target ${JSON.stringify(name)}`, {
    notes: [`the targets are ${cudaTargetNames.join(", ")}`],
  });
}
