/** What a command leaves for another program to read: on standard output, or in a file. */
import { Console } from "node:console";
import { writeFile } from "node:fs/promises";
import { Refusal } from "@core/ir";

export const printResult = (text: string): void => void process.stdout.write(`${text.trimEnd()}\n`);

/** Node's own message names the file and the cause. */
export const writeResult = (path: string, content: string | Uint8Array): Promise<void> =>
  writeFile(path, content).catch(({ message }: Error) => {
    throw new Refusal(message);
  });

/** From here on, what a user's module logs as it is loaded and traced goes to standard error. */
export function divertConsole(): void {
  globalThis.console = new Console(process.stderr);
}
