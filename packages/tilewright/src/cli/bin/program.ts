/** How every command starts and ends. Each imports the compiler only when it runs, so that `--help` is quick. */
import { Command, CommanderError } from "commander";
import { version } from "../../manifest.ts";

export const [failed, wrongUsage] = [1, 2];

const examplesText = (lines: readonly string[]): string =>
  `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  ${line}`).join("\n")}`;

export const createProgram = (name: string, description: string, examples: readonly string[]): Command =>
  new Command(name)
    .description(description)
    .version(version)
    .addHelpText("after", examplesText(examples))
    .showHelpAfterError("(add --help for the usage)")
    .exitOverride();

/** Runs a program, and turns what it throws into a message and an exit status. */
export async function runToExit(program: Command): Promise<void> {
  // Both a kernel's locations and the stack of a fault of ours are read from frames, which must name source lines.
  process.setSourceMapsEnabled(true);
  // A reader that has had enough, such as `head`, is no error.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
    process.exit();
  });

  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : wrongUsage;
    } else {
      const [{ Refusal }, { DeviceFault }, { SimulationFault }] = await Promise.all([
        import("@core/ir"),
        import("@core/runtime"),
        import("@backend/cpu"),
      ]);
      // These speak in the user's terms already. For anything else, the stack is the best clue there is.
      const isExplained = [Refusal, DeviceFault, SimulationFault].some((kind) => error instanceof kind);
      console.error(isExplained ? `error: ${(error as Error).message}` : error);
      process.exitCode = failed;
    }
  }
}
