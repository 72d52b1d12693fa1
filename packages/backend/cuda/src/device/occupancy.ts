import { roundUp, type Target } from "@dialect/gpu-layout";

/** What one block asks of a multiprocessor. */
export interface BlockDemand {
  readonly threads: number;
  /** For each thread. */
  readonly registers: number;
  readonly sharedBytes: number;
}

// The grains in which a multiprocessor hands itself out, as the toolkit's cuda_occupancy.h gives them.
const partitions = 4;
const registerGrain = 256;

/** How many blocks one multiprocessor holds at once: the driver's answer, with no card to ask. */
export function blocksPerSm(
  demand: BlockDemand,
  { waveSize, sharedBytes, limits }: Pick<Target, "waveSize" | "sharedBytes" | "limits">,
): number {
  const warps = Math.ceil(demand.threads / waveSize);
  // All of a warp's registers come from one partition's file.
  const warpRegisters = roundUp(demand.registers * waveSize, registerGrain);
  const warpsByRegisters = Math.floor(limits.registersPerSm / partitions / warpRegisters) * partitions;
  // Turing reserves nothing of a block's shared memory, and has the coarser grain.
  const reserved = limits.sharedBytesPerSm - sharedBytes;
  const bySharedMemory = limits.sharedBytesPerSm / roundUp(demand.sharedBytes + reserved, reserved > 0 ? 128 : 256);
  return Math.floor(Math.min(limits.blocksPerSm, limits.warpsPerSm / warps, warpsByRegisters / warps, bySharedMemory));
}
