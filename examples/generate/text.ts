/** From a model's files and a prompt to its continuation, a token at a time. */
import { cpu, type Device, f32, readSafetensors } from "tilewright";
import type { ModelFiles } from "../support/hub.ts";
import type { Config } from "./config.ts";
import { continuation, decoder, type Weights } from "./llama.ts";

export const smolLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct";

export const chat = (question: string): string => `<|im_start|>user\n${question}<|im_end|>\n<|im_start|>assistant\n`;

/** `text` is empty where a character takes more than one token. */
export interface Piece {
  readonly token: number;
  readonly text: string;
}

/** A cache's length is a multiple of this, so that prompts of like lengths find their kernels compiled. */
const lengthStep = 512;

export async function weightsIn(files: ModelFiles): Promise<Weights> {
  const paths = await files.weightPaths();
  return Object.assign({}, ...paths.map((path) => readSafetensors(path, cpu)));
}

export async function* generate(
  files: ModelFiles,
  prompt: string,
  mostTokens: number,
  device: Device,
): AsyncGenerator<Piece> {
  const [config, tokenizer] = [await files.json<Config>("config.json"), await files.tokenizer()];
  const ids: number[] = tokenizer.encode(prompt).ids;
  const room = config.max_position_embeddings - ids.length;
  if (!Number.isInteger(mostTokens) || mostTokens < 1)
    throw new Error("the count of tokens is a whole number from 1 up");
  if (ids.length === 0) throw new Error("the prompt has no tokens");
  if (mostTokens > room)
    throw new Error(
      `the prompt has ${ids.length} tokens, and the model takes ${config.max_position_embeddings} in all`,
    );

  const weights = await weightsIn(files);
  const length = Math.ceil((ids.length + mostTokens) / lengthStep) * lengthStep;
  const cached = device === cpu ? f32 : Object.values(weights)[0].dtype;
  using model = await decoder(config, weights, { device, length, cached });

  const tokens: number[] = [];
  let shown = 0;
  for (const token of continuation(model, ids)) {
    if ([config.eos_token_id].flat().includes(token)) return;
    tokens.push(token);
    const text = tokenizer.decode(tokens, { clean_up_tokenization_spaces: false }).replace(/\uFFFD+$/, "");
    yield { token, text: text.slice(shown) };
    shown = text.length;
    if (tokens.length === mostTokens) return;
  }
}
