/**
 * Streams a Llama-family model's answer to a question:
 *
 *   tsx examples/generate/main.ts [--model REPOSITORY | --folder DIR] [--device NAME] [--tokens N] [--raw] [--greedy] "Why is the sky blue?"
 *
 * The question is put by the model's chat template. With `--raw`, the text is continued as it is. The model's
 * `generation_config.json` says which tokens end the answer, and whether they are sampled, which `--greedy` overrules.
 */
import { parseArgs } from "node:util";
import { device } from "tilewright";
import { ModelFiles } from "../support/model-files.ts";
import { generate, smolLM2 } from "./text.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    model: { type: "string", default: smolLM2 },
    folder: { type: "string" },
    device: { type: "string", default: "auto" },
    tokens: { type: "string" },
    raw: { type: "boolean" },
    greedy: { type: "boolean" },
  },
});
const text = positionals.join(" ") || "Why is the sky blue?";
const files = new ModelFiles(values.model, values.folder);
const mostTokens = values.tokens === undefined ? undefined : Number(values.tokens);

for await (const piece of generate(files, text, { ...values, mostTokens, device: device(values.device) }))
  process.stdout.write(piece.text);
process.stdout.write("\n");
