/** How many blocks a multiprocessor holds at once. */
import type { Operation } from "@core/ir";
import { roundUp } from "../layout/extent.ts";
import type { Target } from "../target/target.ts";
import { planSharedMemory } from "./shared-memory.ts";

export function blocksByMemory(kernel: Operation, target: Target): number {
  const { sharedBytesPerSm } = target.limits;
  const reserved = sharedBytesPerSm - target.sharedBytes;
  return Math.floor(sharedBytesPerSm / (planSharedMemory(kernel, target).bytes + reserved));
}

/** What each thread of so many warps can have. They are dealt to four schedulers, each with a quarter of the registers, in steps of 8. */
export function registersEach(warps: number, { limits, waveSize }: Target): number {
  const share = Math.floor(limits.registersPerSm / (roundUp(warps, 4) * waveSize) / 8) * 8;
  return Math.min(share, limits.registersPerThread);
}
