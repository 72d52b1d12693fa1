/** What a command leaves for another program to read: on standard output, or in a file. */
import { Console } from "node:console";
import { writeFile } from "node:fs/promises";
import { Refusal } from "@core/ir";
import { refuseToReplaceInput } from "./inputs-read.ts";

export const printResult = (text: string): void => void process.stdout.write(`${text.trimEnd()}\n`);

export async function writeResult(path: string, content: string | Uint8Array): Promise<void> {
  refuseToReplaceInput(path);
  // Node's own message names the file and the cause.
  await writeFile(path, content).catch(({ message }: Error) => {
    throw new Refusal(message);
  });
}

/** From here on, what a user's module logs as it is loaded and traced goes to standard error. */
export function divertConsole(): void {
  globalThis.console = new Console(process.stderr);
}
