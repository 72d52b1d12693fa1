import { Option } from "commander";
import type { ConvertFlags } from "../commands/convert-layout.ts";
import type { ShowFlags } from "../commands/show-layout.ts";
import { extents } from "../flags.ts";
import { createProgram, runToExit } from "./program.ts";

const program = createProgram(
  "tw-layout",
  "Shows which thread holds which element of a tile, and what it costs to change that.",
  ["tw-layout show 'layout<[2, 6], register = [3 * [0, 2]], lane = [[0, 1], [1, 0]]>'"],
);

const layout = "layout<…>, or an attribute from a Triton dump";
const shapeOption = (): Option =>
  new Option("--shape <extents>", "the tile's, such as 64x64; Triton's attributes need it").argParser(extents);

program
  .command("show")
  .description("draw who holds each element")
  .argument("<layout>", layout)
  .addOption(shapeOption())
  .option("--svg", "draw it as SVG")
  .addOption(new Option("--json", "print its bases as JSON").conflicts("svg"))
  .action(async (text: string, flags: ShowFlags) =>
    (await import("../commands/show-layout.ts")).showLayout(text, flags),
  );

program
  .command("convert")
  .description("say which route a conversion takes, and what it costs")
  .argument("<from>", layout)
  .argument("<to>", "likewise")
  .addOption(shapeOption())
  .option("--element <type>", "the type of the tile's elements", "f16")
  .option("--target <arch>", "count on this target's matrix loads and stores, as well as on vectors")
  .action(async (from: string, to: string, flags: ConvertFlags) =>
    (await import("../commands/convert-layout.ts")).convertLayout(from, to, flags),
  );

await runToExit(program);
