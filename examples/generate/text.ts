/** From a model's files and a prompt to its continuation, a token at a time. */
import { cpu, type Device, f32, readSafetensors } from "tilewright";
import type { ModelFiles } from "../support/model-files.ts";
import { chat } from "./chat.ts";
import type { Config } from "./config.ts";
import { decoder } from "./llama.ts";
import { choose, type GenerationConfig, isGreedy } from "./sampling.ts";

export const smolLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct";

export interface GenerateOptions {
  readonly device: Device;
  /** By default the model's own limit, or else 200. */
  readonly mostTokens?: number;
  /** Continues the text as it is, instead of asking it as a question. */
  readonly raw?: boolean;
  /** Takes the likeliest token, even where the model asks to be sampled. */
  readonly greedy?: boolean;
}

/** `text` is empty where a character takes more than one token. */
export interface Piece {
  readonly token: number;
  readonly text: string;
}

/** A cache's length is a multiple of this, so that prompts of like lengths find their kernels compiled. */
const lengthStep = 512;

async function generationConfigOf(files: ModelFiles, { eos_token_id }: Config): Promise<GenerationConfig> {
  const name = "generation_config.json";
  return { eos_token_id, ...((await files.find(name)) && (await files.json<GenerationConfig>(name))) };
}

export async function* generate(files: ModelFiles, text: string, options: GenerateOptions): AsyncGenerator<Piece> {
  const [config, tokenizer] = [await files.json<Config>("config.json"), await files.tokenizer()];
  const generation = { ...(await generationConfigOf(files, config)), ...(options.greedy && { do_sample: false }) };
  const { device, raw = false, mostTokens: stated } = options;
  const ids: number[] = tokenizer.encode(raw ? text : await chat(files, text), { add_special_tokens: raw }).ids;
  const room = config.max_position_embeddings - ids.length;
  const mostTokens = stated ?? Math.min(generation.max_new_tokens ?? 200, Math.max(room, 1));
  if (!Number.isInteger(mostTokens) || mostTokens < 1)
    throw new Error("the count of tokens is a whole number from 1 up");
  if (ids.length === 0) throw new Error("the prompt has no tokens");
  if (mostTokens > room)
    throw new Error(
      `the prompt has ${ids.length} tokens, and the model takes ${config.max_position_embeddings} in all`,
    );

  const weights = readSafetensors(await files.weights(), cpu);
  const length = Math.ceil((ids.length + mostTokens) / lengthStep) * lengthStep;
  const cached = device === cpu ? f32 : Object.values(weights)[0].dtype;
  using model = await decoder(config, weights, { device, length, cached });

  const tokens: number[] = [];
  let shown = 0;
  for (let likeliest = await model.start(ids); ; ) {
    const token = isGreedy(generation)
      ? likeliest
      : choose(model.logits.toArray() as Float32Array, [...ids, ...tokens], generation, Math.random());
    if ([generation.eos_token_id].flat().includes(token)) return;
    tokens.push(token);
    const answer = tokenizer.decode(tokens, { clean_up_tokenization_spaces: false }).replace(/\uFFFD+$/, "");
    yield { token, text: answer.slice(shown) };
    shown = answer.length;
    if (tokens.length === mostTokens) return;
    likeliest = model.step(token, ids.length + tokens.length - 1);
  }
}
