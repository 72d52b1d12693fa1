/**
 * What NVIDIA's instructions do, for the simulator. All of it comes from the PTX ISA manual and the driver API, and none
 * from the layouts that the compiler gives these instructions: a mistake that the two shared would pass every test.
 */
import type { InstructionSet } from "@backend/cpu";
import type { TargetInfo } from "@core/runtime";
import { thread } from "@dialect/gpu-layout";
import { architectureNamed, type Feature } from "../architectures.ts";
import { scaledMma } from "./block-scales.ts";
import { coordinationInstructions } from "./coordination.ts";
import { cpAsyncArrive, cpAsyncInstructions } from "./cp-async.ts";
import { maskOr } from "./logic.ts";
import { describe } from "./matrix-descriptor.ts";
import { ldmatrix, stmatrix } from "./matrix-moves.ts";
import { checkTransfersLanded, mbarrierInstructions } from "./mbarrier.ts";
import { mma, turingMma } from "./mma.ts";
import { checkTensorMemoryFreed, tensorMemoryInstructions } from "./tcgen05-moves.ts";
import { tcgen05Products } from "./tcgen05-products.ts";
import { checkTensorMap } from "./tensor-map.ts";
import { checkStoresLeft, tmaInstructions } from "./tma.ts";
import { checkGroupsAgreed } from "./warp-groups.ts";
import { checkProductsFinished, wgmmaInstructions } from "./wgmma.ts";

const instructionsOf: Readonly<Partial<Record<Feature, InstructionSet["instructions"]>>> = {
  "mma.sync": [mma],
  "mma.sync with block scales": [scaledMma],
  "cp.async": cpAsyncInstructions,
  wgmma: [describe, ...wgmmaInstructions],
  tcgen05: [describe, ...tensorMemoryInstructions, ...tcgen05Products],
  TMA: [cpAsyncArrive, ...tmaInstructions, ...mbarrierInstructions, ...coordinationInstructions],
  stmatrix: [stmatrix],
};

/** An instruction that the target lacks is refused. */
export function cudaInstructionSet({ name }: TargetInfo): InstructionSet {
  const { features } = architectureNamed(name);
  const own = features.flatMap((feature) => instructionsOf[feature] ?? []);
  return {
    instructions: [ldmatrix, maskOr, ...(features.includes("mma.sync") ? [] : [turingMma]), ...own],
    geometry: { banks: 32, bankBytes: 4, sectorBytes: 32 },
    checkDescriptor: (op, tensor) => op.is(thread.Descriptor) && checkTensorMap(op, tensor),
    endBlock(block) {
      checkGroupsAgreed(block);
      checkProductsFinished(block);
      checkTransfersLanded(block);
      checkStoresLeft(block);
      checkTensorMemoryFreed(block);
    },
  };
}
