import { Option } from "commander";
import type { FrontEndFlags } from "../commands/stages.ts";
import {
  archOption,
  bfloatOption,
  dimensionOption,
  fastMathOption,
  halfOption,
  inputOption,
  tf32Option,
} from "../flags.ts";
import { createProgram, runToExit } from "./program.ts";

const program = createProgram("tw-graph", "Fuses a model, and prints the block program of each distinct kernel.", [
  "tw-graph model.onnx --dim batch=1 --fp16 | tw-cuda --arch sm_90a --report",
  "tw-graph model.onnx --dim batch=1 --emit graph",
])
  .argument("[file]", "an .onnx model, its folder in ONNX's test layout, or graph text; - is standard input", "-")
  .addOption(archOption())
  .addOption(dimensionOption())
  .addOption(inputOption())
  .addOption(fastMathOption())
  .addOption(halfOption())
  .addOption(bfloatOption())
  .addOption(tf32Option())
  .addOption(new Option("--emit <stage>", "print this stage").choices(["graph", "block"]).default("block"))
  .action(async (file: string, flags: FrontEndFlags) =>
    (await import("../commands/stages.ts")).lowerGraph(file, flags),
  );

await runToExit(program);
