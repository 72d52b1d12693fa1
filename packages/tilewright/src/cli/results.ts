/** Standard output, where another program reads it. */
import { Console } from "node:console";

export const printResult = (text: string): void => void process.stdout.write(`${text.trimEnd()}\n`);

/** From here on, what a user's module logs as it is loaded and traced goes to standard error. */
export function divertConsole(): void {
  globalThis.console = new Console(process.stderr);
}
