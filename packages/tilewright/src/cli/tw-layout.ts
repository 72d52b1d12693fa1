/** The grammar of `tw-layout`. As in `tilewright`, each command is imported when it runs. */
import { Command, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import type { ConvertFlags } from "./commands/convert-layout.ts";
import type { ShowFlags } from "./commands/show-layout.ts";
import { runToExit } from "./exit-status.ts";
import { extents } from "./flags.ts";

const program = new Command("tw-layout")
  .description("Shows which thread holds which element of a tile, and what it costs to change that.")
  .version(manifest.version)
  .showHelpAfterError("(add --help for the usage)")
  .exitOverride();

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
    (await import("./commands/show-layout.ts")).showLayout(text, flags),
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
    (await import("./commands/convert-layout.ts")).convertLayout(from, to, flags),
  );

await runToExit(program);
