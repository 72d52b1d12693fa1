/** AMD's instructions in the simulator. They follow AMD's documents, and import none of the compiler's layouts. */
import type { InstructionSet } from "@backend/cpu";
import type { TargetInfo } from "@core/runtime";
import { architectureNamed, isRdna } from "../hardware/architecture.ts";
import { bufferLoad } from "./buffer-load.ts";
import { laneMoves } from "./lane-moves.ts";
import { geometryOf } from "./lds.ts";
import { multiply } from "./multiply.ts";

export function hipInstructionSet({ name }: TargetInfo): InstructionSet {
  const architecture = architectureNamed(name);
  return {
    instructions: [multiply(architecture.family), bufferLoad, ...laneMoves(isRdna(architecture))],
    geometry: geometryOf(architecture.family),
  };
}
