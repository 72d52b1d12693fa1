/**
 * Streams a Llama-family model's answer to a question, greedily:
 *
 *   tsx examples/generate/main.ts [--model REPOSITORY | --folder DIR] [--device NAME] [--tokens N] [--raw] "Why is the sky blue?"
 *
 * The question is put as SmolLM2 expects a chat. With `--raw`, the text is continued as it is.
 */
import { parseArgs } from "node:util";
import { device } from "tilewright";
import { ModelFiles } from "../support/hub.ts";
import { chat, generate, smolLM2 } from "./text.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    model: { type: "string", default: smolLM2 },
    folder: { type: "string" },
    device: { type: "string", default: "auto" },
    tokens: { type: "string", default: "200" },
    raw: { type: "boolean" },
  },
});
const text = positionals.join(" ") || "Why is the sky blue?";
const files = new ModelFiles(values.model, values.folder);

for await (const piece of generate(files, values.raw ? text : chat(text), Number(values.tokens), device(values.device)))
  process.stdout.write(piece.text);
process.stdout.write("\n");
