/**
 * What NVIDIA's instructions do, for the simulator. All of it comes from the PTX ISA manual and the driver API, and none
 * from the layouts that the compiler gives these instructions: a mistake that the two shared would pass every test.
 */
import type { InstructionSet } from "@backend/cpu";
import type { TargetInfo } from "@core/runtime";
import { thread } from "@dialect/gpu-layout";
import { coordinationInstructions } from "./coordination.ts";
import { cpAsyncArrive, cpAsyncInstructions } from "./cp-async.ts";
import { maskOr } from "./logic.ts";
import { ldmatrix, stmatrix } from "./matrix-moves.ts";
import { checkTransfersLanded, mbarrierInstructions } from "./mbarrier.ts";
import { mma } from "./mma.ts";
import { checkTensorMap } from "./tensor-map.ts";
import { checkStoresLeft, tmaInstructions } from "./tma.ts";
import { checkGroupsAgreed } from "./warp-groups.ts";
import { checkProductsFinished, wgmmaInstructions } from "./wgmma.ts";

const ampere: InstructionSet = {
  instructions: [...cpAsyncInstructions, ldmatrix, mma, maskOr],
  geometry: { banks: 32, bankBytes: 4, sectorBytes: 32 },
};

const hopper: InstructionSet = {
  ...ampere,
  instructions: [
    ...ampere.instructions,
    stmatrix,
    cpAsyncArrive,
    ...wgmmaInstructions,
    ...tmaInstructions,
    ...mbarrierInstructions,
    ...coordinationInstructions,
  ],
  checkDescriptor: (op, tensor) => op.is(thread.Descriptor) && checkTensorMap(op, tensor),
  endBlock(block) {
    checkGroupsAgreed(block);
    checkProductsFinished(block);
    checkTransfersLanded(block);
    checkStoresLeft(block);
  },
};

/** Every target but `sm_90a` is compiled for with Ampere's instructions, so any other there is refused. */
export const cudaInstructionSet = ({ name }: TargetInfo): InstructionSet => (name === "sm_90a" ? hopper : ampere);
