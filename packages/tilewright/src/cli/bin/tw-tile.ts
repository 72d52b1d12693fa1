import { Option } from "commander";
import type { FrontEndFlags } from "../commands/stages.ts";
import { archOption, dimensionOption, fastMathOption } from "../flags.ts";
import { createProgram, runToExit } from "./program.ts";

const program = createProgram("tw-tile", "Traces kernels of either language, and prints their block programs.", [
  "tw-tile matmul.ts | tw-cuda --arch sm_90a",
  "tw-tile attention.ts --arch gfx942 --emit tile",
])
  .argument("<file>", "a .ts or .js module that exports kernels; FILE#name picks one")
  .addOption(archOption())
  .addOption(dimensionOption())
  .addOption(fastMathOption())
  .addOption(new Option("--emit <stage>", "print this stage").choices(["tile", "block"]).default("block"))
  .action(async (file: string, flags: FrontEndFlags) =>
    (await import("../commands/stages.ts")).lowerKernels(file, flags),
  );

await runToExit(program);
