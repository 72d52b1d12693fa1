import { plainIfNamedSo, type Target } from "@dialect/gpu-layout";
import { architectureNamed, type Feature } from "./architectures.ts";
import { cpAsync, tensorMemoryAccelerator } from "./instructions/copies.ts";
import { fp8, halves, int8, matrixMoves, mmaSync, sparseForm, tf32, turingMmas, wgmma } from "./instructions/matrix.ts";
import { GridDependencySync } from "./instructions/ops.ts";
import { scaledKindNames, scaledMmaSync } from "./instructions/scaled.ts";
import { selections } from "./instructions/selection.ts";
import { scaledTcgen05, tcgen05, tcgen05Forms, tensorMemory } from "./instructions/tcgen05.ts";

/** From Ampere on, the system keeps this much of each block's shared memory for itself. */
const reservedSharedBytes = 1024;

function describe(name: string): Target {
  const { features, sharedKibPerSm, warpsPerSm, blocksPerSm, multiprocessors } = architectureNamed(name);
  const has = (feature: Feature): boolean => features.includes(feature);
  const factors = [halves, tf32, int8, ...(has("mma.sync of fp8") ? [fp8] : [])];
  // For a card with tcgen05, ptxas widens the fp8 of a sparse mma.sync to f16, in eight conversions an instruction, and spills.
  const sparse = factors.filter((each) => each !== tf32 && !(each === fp8 && has("tcgen05")));
  const inTensorMemory = factors.filter((each) => has(each === int8 ? "tcgen05 of int8" : "tcgen05"));
  const sharedBytesPerSm = sharedKibPerSm * 1024;
  return plainIfNamedSo({
    name,
    waveSize: 32,
    multiprocessors,
    // CUDA C++ Programming Guide, "Thread Block Clusters": the largest size that is portable.
    largestCluster: has("TMA") ? 8 : 1,
    hasAsyncTensorCores: has("wgmma") || has("tcgen05"),
    // NVIDIA H100 datasheet: 989 TFLOP/s in dense bf16, and 67 in f32.
    ...(has("wgmma") && { tensorCoreLead: 989 / 67 }),
    ...((has("tcgen05") || has("mma.sync with block scales")) && { hasScaledProducts: true }),
    ...(has("tcgen05") && { hasTensorMemory: true }),
    hasCopyEngine: has("TMA"),
    // CUDA Driver API, cuTensorMapEncodeIm2col, and PTX ISA, "im2col mode": the ranges for a tensor of four axes. Only Hopper's has been tried.
    ...(has("wgmma") && { unfoldingLimits: { stride: 8, corner: 127, offset: 255 } }),
    hasMulticast: has("multicast"),
    sharedBytes: sharedBytesPerSm - (has("cp.async") ? reservedSharedBytes : 0),
    limits: {
      sharedBytesPerSm,
      registersPerSm: 65536,
      registersPerThread: 255,
      warpsPerSm,
      warpsPerBlock: 32,
      blocksPerSm,
    },
    assembly: "ptx",
    tensorMemory: has("tcgen05") ? tensorMemory : undefined,
    mmaInstructions: [
      ...inTensorMemory.flatMap((each) => tcgen05Forms.map((form) => tcgen05(each, form))),
      ...(has("wgmma") ? factors.map(wgmma) : []),
      ...(has("mma.sync") ? factors.map(mmaSync) : turingMmas),
      ...(has("wgmma") ? sparse.map(wgmma).map(sparseForm) : []),
      ...(has("mma.sync") ? sparse.map(mmaSync).map(sparseForm) : []),
      ...(has("tcgen05") ? scaledKindNames.map(scaledTcgen05) : []),
      ...(has("mma.sync with block scales") ? scaledKindNames.map(scaledMmaSync) : []),
    ],
    matrixMoves: matrixMoves(has("stmatrix")),
    hasSlowShuffles: true,
    threadCopies: has("cp.async") ? cpAsync : undefined,
    selections,
    // PTX ISA, "red": a vector has up to 16 bytes, and every target has pairs of f16.
    longestAtomicSum: ({ name, bits }) => (has("red of vectors") && bits < 64 ? 128 / bits : name === "f16" ? 2 : 1),
    bulkCopies: has("TMA") ? tensorMemoryAccelerator : undefined,
    awaitPriorLaunch: has("programmatic dependent launch")
      ? (builder, signalsFirst) => builder.create(GridDependencySync, { signalsFirst: signalsFirst || undefined })
      : undefined,
  });
}

const targets = new Map<string, Target>();

/** Always the same object. */
export function cudaTarget(name: string): Target {
  const target = targets.get(name) ?? describe(name);
  targets.set(name, target);
  return target;
}
