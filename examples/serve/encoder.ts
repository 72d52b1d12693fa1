/** The model, and a graph that pools its states where they lie, so that only a vector for each text comes back. */
import { type Device, device, f32, graphModel, i64, loadModel, Tensor } from "tilewright";
import { longestInput, miniLM } from "../support/embedder.ts";

export const mostRows = 64;

export interface Encoder {
  readonly device: Device;
  /** Throws a `RangeError` for a text that is too long. */
  tokenise(text: string): number[];
  embed(rows: number[][]): Promise<number[][]>;
  /** Compiles for every batch, so that no request waits for that. It runs the largest, which only a card does quickly. */
  warmUp(): Promise<void>;
  dispose(): void;
}

export async function loadEncoder(options: { readonly device?: string; readonly folder?: string }): Promise<Encoder> {
  const [files, card] = [miniLM(options.folder), device(options.device)];
  const tokenizer = await files.tokenizer();
  const sizes = { batch_size: { min: 1, max: mostRows }, sequence_length: { min: 1, max: longestInput } };
  const model = await loadModel(await files.path("onnx/model.onnx"), { device: card, fp16: true, sizes });
  const pooling = graphModel(
    "pool",
    {
      states: { dtype: f32, shape: ["batch_size", "sequence_length", "width"] },
      mask: { dtype: i64, shape: ["batch_size", "sequence_length"] },
    },
    ({ states, mask }) => {
      const sum = states.mul(mask.to(f32).expand(2)).sum(1);
      return { vectors: sum.div(sum.mul(sum).sum(2).sqrt()) };
    },
    { device: card, sizes },
  );

  return {
    device: card,
    tokenise(text) {
      const { ids } = tokenizer.encode(text);
      if (ids.length <= longestInput) return ids;
      throw new RangeError(`a text has ${ids.length} tokens, and may have ${longestInput}`);
    },
    async embed(rows) {
      const [count, length] = [rows.length, Math.max(...rows.map((ids) => ids.length))];
      const idAt = (at: number): number | undefined => rows[Math.floor(at / length)][at % length];
      using input_ids = Tensor.from(i64, [count, length], (at) => idAt(at) ?? 0, card);
      using attention_mask = Tensor.from(i64, [count, length], (at) => Number(idAt(at) !== undefined), card);
      using token_type_ids = Tensor.zeros(i64, [count, length], card);
      using states = (await model.run({ input_ids, attention_mask, token_type_ids })).last_hidden_state;
      using vectors = (await pooling.run({ states, mask: attention_mask })).vectors;
      const [values, width] = [vectors.toArray(), states.shape[2]];
      return rows.map((_, row) => [...values.subarray(row * width, (row + 1) * width)]);
    },
    async warmUp() {
      using ones = Tensor.full(i64, [mostRows, longestInput], 1, card);
      const inputs = { input_ids: ones, attention_mask: ones, token_type_ids: ones };
      await model.warmUp(inputs);
      using states = (await model.run(inputs)).last_hidden_state;
      await pooling.warmUp({ states, mask: ones });
    },
    dispose() {
      model.dispose();
      pooling.dispose();
    },
  };
}
