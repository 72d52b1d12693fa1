/** The model, and a graph that pools its states where they lie, so that only a vector for each text comes back. */
import { device, f32, graphModel, i64, loadModel, Tensor } from "tilewright";
import { longestInput, miniLM } from "../support/embedder.ts";

export const mostRows = 64;

export interface Encoder {
  /** Throws a `RangeError` for a text that is too long. */
  tokenise(text: string): number[];
  embed(rows: number[][]): Promise<number[][]>;
  dispose(): void;
}

/** Each shape is compiled, so there should be few. */
const padded = (extent: number, least: number): number => Math.max(least, 2 ** Math.ceil(Math.log2(extent)));

export async function loadEncoder(options: { readonly device?: string; readonly folder?: string }): Promise<Encoder> {
  const [files, card] = [miniLM(options.folder), device(options.device)];
  const tokenizer = await files.tokenizer();
  const model = await loadModel(await files.path("onnx/model.onnx"), { device: card, fp16: true });
  const pooling = graphModel(
    "pool",
    { states: { dtype: f32, shape: ["B", "S", "D"] }, mask: { dtype: i64, shape: ["B", "S"] } },
    ({ states, mask }) => {
      const sum = states.mul(mask.to(f32).expand(2)).sum(1);
      return { vectors: sum.div(sum.mul(sum).sum(2).sqrt()) };
    },
    { device: card },
  );

  return {
    tokenise(text) {
      const { ids } = tokenizer.encode(text);
      if (ids.length <= longestInput) return ids;
      throw new RangeError(`a text has ${ids.length} tokens, and may have ${longestInput}`);
    },
    async embed(rows) {
      const [count, length] = [padded(rows.length, 1), padded(Math.max(...rows.map((ids) => ids.length)), 16)];
      // The last row fills the batch, since a row of no tokens has no mean.
      const idAt = (at: number): number | undefined =>
        rows[Math.min(Math.floor(at / length), rows.length - 1)][at % length];
      using input_ids = Tensor.from(i64, [count, length], (at) => idAt(at) ?? 0, card);
      using attention_mask = Tensor.from(i64, [count, length], (at) => Number(idAt(at) !== undefined), card);
      using token_type_ids = Tensor.zeros(i64, [count, length], card);
      using states = (await model.run({ input_ids, attention_mask, token_type_ids })).last_hidden_state;
      using vectors = (await pooling.run({ states, mask: attention_mask })).vectors;
      const [values, width] = [vectors.toArray(), states.shape[2]];
      return rows.map((_, row) => [...values.subarray(row * width, (row + 1) * width)]);
    },
    dispose() {
      model.dispose();
      pooling.dispose();
    },
  };
}
