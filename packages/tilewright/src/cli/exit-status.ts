/** How every command ends. */
import { type Command, CommanderError } from "commander";

export const [failed, wrongUsage] = [1, 2];

/** Runs a program that has `exitOverride` set, and turns what it throws into a message and an exit status. */
export async function runToExit(program: Command): Promise<void> {
  // Both a kernel's locations and the stack of a fault of ours are read from frames, which must name source lines.
  process.setSourceMapsEnabled(true);

  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : wrongUsage;
    } else {
      const [{ Refusal }, { SimulationFault }] = await Promise.all([import("@core/ir"), import("@backend/cpu")]);
      // These two speak of the user's lines already. For anything else, the stack is the best clue there is.
      console.error(error instanceof Refusal || error instanceof SimulationFault ? `error: ${error.message}` : error);
      process.exitCode = failed;
    }
  }
}
