/** Sentence embeddings by Xenova/all-MiniLM-L6-v2. */

import { cpu, f32, i64, loadModel, Tensor } from "tilewright";
import { ModelFiles } from "./model-files.ts";

export const longestInput = 256;

export const miniLM = (folder?: string): ModelFiles => new ModelFiles("Xenova/all-MiniLM-L6-v2", folder);

export const modelFile = (name: string, folder?: string): Promise<string> => miniLM(folder).path(name);

/** Gives the model's inputs for some sentences, padded to the longest. */
export async function tokeniser(
  folder?: string,
): Promise<(sentences: readonly string[]) => Record<string, Tensor<typeof i64>>> {
  const tokenizer = await miniLM(folder).tokenizer();
  return (sentences) => {
    const rows: number[][] = sentences.map((sentence) => tokenizer.encode(sentence).ids);
    const length = Math.max(...rows.map((ids) => ids.length));
    if (length > longestInput)
      throw new Error(`a sentence has ${length} tokens, and the model was trained on at most ${longestInput}`);
    const table = (entry: (id: number | undefined) => number): Tensor<typeof i64> =>
      Tensor.from(i64, [rows.length, length], (at) => entry(rows[Math.floor(at / length)][at % length]), cpu);
    return {
      input_ids: table((id) => id ?? 0),
      attention_mask: table((id) => Number(id !== undefined)),
      token_type_ids: table(() => 0),
    };
  };
}

/** For each sentence, the direction of the mean of its tokens' states. */
export function pooled(states: ArrayLike<number>, mask: Tensor<typeof i64>): Float64Array[] {
  const [[count, length], isReal] = [mask.shape, mask.toArray()];
  const width = states.length / mask.size;
  return Array.from({ length: count }, (_, sentence) => {
    const sum = new Float64Array(width);
    for (let token = sentence * length; token < (sentence + 1) * length; token++) {
      if (isReal[token]) for (let d = 0; d < width; d++) sum[d] += states[token * width + d];
    }
    const norm = Math.hypot(...sum);
    return sum.map((value) => value / norm);
  });
}

export async function embedder(folder?: string): Promise<(sentences: readonly string[]) => Promise<Float64Array[]>> {
  const [tokenise, model] = await Promise.all([
    tokeniser(folder),
    modelFile("onnx/model.onnx", folder).then((file) =>
      loadModel(file, { sizes: { sequence_length: { max: longestInput } }, outputTypes: { last_hidden_state: f32 } }),
    ),
  ]);
  return async (sentences) => {
    const inputs = tokenise(sentences);
    const { last_hidden_state } = await model.run(inputs);
    return pooled(last_hidden_state.toArray(), inputs.attention_mask);
  };
}
