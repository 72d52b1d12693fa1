/** AMD's instructions in the simulator. They follow AMD's documents, and import none of the compiler's layouts. */
import type { InstructionSet } from "@backend/cpu";
import { mfma } from "./mfma.ts";

export const hipInstructionSet: InstructionSet = {
  instructions: [mfma],
  // The LDS's banks, and a line of the MI300's vector L1 cache, from ROCm Compute Profiler's performance model.
  geometry: { banks: 32, bankBytes: 4, sectorBytes: 128 },
};
