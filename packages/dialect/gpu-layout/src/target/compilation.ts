import type { Pass } from "@core/ir";
import type { Variant } from "@core/runtime";
import type { ProgramOp } from "../ir/block/program.ts";
import type { Target } from "./target.ts";

/** What the passes over one program share. */
export interface Compilation {
  readonly target: Target;
  readonly variant: Variant;
}

export type ProgramPass = Pass<Compilation, ProgramOp>;
