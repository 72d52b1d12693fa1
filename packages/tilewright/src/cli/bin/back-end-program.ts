/** The grammar that `tw-cuda` and `tw-hip` share. */
import type { Command } from "commander";
import type { BackEndFlags } from "../commands/stages.ts";
import { createProgram } from "./program.ts";

interface Vendor {
  readonly name: string;
  readonly language: string;
  readonly compiler: string;
  readonly binary: string;
  /** The one in the examples. */
  readonly arch: string;
}

export const backEndProgram = ({ name, language, compiler, binary, arch }: Vendor): Command =>
  createProgram(`tw-${name}`, `Lowers the text of block programs, and prints their ${language}.`, [
    `tw-tile matmul.ts --arch ${arch} | tw-${name} --arch ${arch}`,
    `tw-graph model.onnx --dim batch=1 --arch ${arch} | tw-${name} --arch ${arch} --report`,
  ])
    .argument("[file]", "as tw-tile and tw-graph print it; - is standard input", "-")
    .requiredOption("--arch <arch>", `such as ${arch}`)
    .option("--report", `compile with ${compiler}, and print the report instead`)
    .option("--output <file>", `compile with ${compiler}, and write the ${binary} instead`)
    .action(async (file: string, flags: BackEndFlags) =>
      (await import("../commands/stages.ts")).generateSource(name, file, flags),
    );
