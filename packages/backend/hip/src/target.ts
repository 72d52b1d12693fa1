import { architectureOf, plainIfNamedSo, type Target } from "@dialect/gpu-layout";
import {
  type Architecture,
  architectureNamed,
  architectures,
  simdsPerMultiprocessor,
} from "./hardware/architecture.ts";
import { mmaInstructionsOf } from "./instructions/matrix.ts";
import { selectionsFor } from "./instructions/selection.ts";

const mostThreads = 1024;

/** No copy is asynchronous, so they go through registers. */
function describe(architecture: Architecture, name: string): Target {
  const { waveSize, registers, multiprocessors, banks, chiplets } = architecture;
  return {
    ...{ name, waveSize, multiprocessors, banks, chiplets },
    sharedBytes: architecture.ldsBytesPerGroup,
    largestCluster: 1,
    hasAsyncTensorCores: false,
    hasCopyEngine: false,
    limits: {
      sharedBytesPerSm: architecture.ldsBytesPerMultiprocessor,
      registersPerSm: simdsPerMultiprocessor * waveSize * registers.file,
      registersPerThread: registers.most,
      warpsPerSm: simdsPerMultiprocessor * architecture.wavesPerSimd,
      warpsPerBlock: mostThreads / waveSize,
      blocksPerSm: architecture.barriers,
    },
    assembly: "amdgcn",
    mmaInstructions: mmaInstructionsOf(architecture),
    matrixMoves: [],
    selections: selectionsFor(architecture),
  };
}

const targets = new Map<string, Target>();

export const hipTargetNames: readonly string[] = architectures.map(({ name }) => name);

export const isHipTarget = (name: string): boolean => hipTargetNames.includes(architectureOf(name));

/** Always the same object. */
export function hipTarget(name: string): Target {
  const target = targets.get(name) ?? plainIfNamedSo(describe(architectureNamed(name), name));
  targets.set(name, target);
  return target;
}
