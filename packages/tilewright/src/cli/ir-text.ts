/** IR text as the commands read it. Input of another kind is refused for what it is, and not at its first token. */
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { Refusal } from "@core/ir";
import { decodeText, readTextFile } from "@core/runtime";

type Level = "block" | "graph";

/** By its first op. The dumps of the lower levels start as block text does. */
export const levelOf = (text: string): Level | undefined =>
  /^(?:\s|\/\/[^\n]*\n)*(block|graph)\.\w/.exec(text)?.[1] as Level | undefined;

const sources: Readonly<Record<Level, string>> = {
  block: "tw-tile prints the block text of a .ts, .mts, .js or .mjs module, and tw-graph that of a model",
  graph: "tw-graph takes an .onnx file, or what --emit graph prints; tw-tile takes kernels",
};

async function standardInput(): Promise<string> {
  if (process.stdin.isTTY) throw new Refusal("there is no input", { notes: ["name a file, or pipe its text in"] });
  return decodeText(await buffer(process.stdin));
}

/** `-` is standard input. With no `level`, any will do. */
export async function readIr(file: string, level?: Level): Promise<{ text: string; name: string }> {
  const [text, shown] = file === "-" ? [await standardInput(), "<stdin>"] : [readTextFile(file), file];
  if (text.trim() === "") throw new Refusal(`${shown} is empty`);
  const found = levelOf(text);
  if (found && found === (level ?? found)) return { text, name: file === "-" ? shown : resolve(file) };
  const reason = found ? `${found} text, not ${level} text` : `not ${level ?? "IR"} text`;
  throw new Refusal(`${shown} is ${reason}`, { notes: [sources[level ?? "block"]] });
}

/** A piece for each outermost op, which ends at a brace in the first column. Blank lines keep its line numbers. */
export function piecesOf(text: string): string[] {
  const pieces = text.trimEnd().split(/(?<=^\}.*\r?\n)/m);
  return pieces.map((piece, at) => pieces.slice(0, at).join("").replace(/[^\n]/g, "") + piece);
}
