/** AMD's instructions in the simulator. They follow AMD's documents, and import none of the compiler's layouts. */
import type { InstructionSet } from "@backend/cpu";
import { mfma } from "./mfma.ts";

export const hipInstructionSet: InstructionSet = {
  instructions: [mfma],
  // CDNA 3 ISA, "Data Share Operations", for the banks. The vector cache asks the L2 for 64 bytes at a time.
  geometry: { banks: 32, bankBytes: 4, sectorBytes: 64 },
};
