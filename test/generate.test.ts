/** The real SmolLM2-135M-Instruct, which is downloaded once. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cpu, f16, f32, readSafetensors, Tensor, writeSafetensors } from "tilewright";
import { expect, test } from "vitest";
import { frequencies } from "../examples/generate/config.ts";
import { decoder } from "../examples/generate/llama.ts";
import { generate, smolLM2 } from "../examples/generate/text.ts";
import { ModelFiles } from "../examples/support/model-files.ts";
import { assertValues, reader, sumOver } from "./cases/case.ts";

test("its greedy tokens are those of the transformers library", { timeout: 600_000 }, async ({ skip }) => {
  const files = new ModelFiles(smolLM2);
  await files.path("model.safetensors").catch((error) => {
    if (process.env.CI) throw error;
    console.warn(`Skipping the real SmolLM2: ${error}`);
    return skip();
  });
  const pieces = [];
  for await (const piece of generate(files, "The capital of France is", { device: cpu, raw: true, mostTokens: 8 }))
    pieces.push(piece);
  // From transformers 5.17 in float32, with do_sample=False.
  expect(pieces.map(({ token }) => token)).toEqual([7042, 30, 7042, 314, 260, 3995, 2240, 281]);
  expect(pieces.map(({ text }) => text).join("")).toBe(" Paris. Paris is the largest city in");
});

test.for([f16, f32])("a folder of shards in $name, with a head of its own", async (dtype, { onTestFinished }) => {
  const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const files = new ModelFiles("unused", folder);
  await expect(files.weights()).rejects.toThrow("has no model.safetensors");

  const [width, tokens] = [12, 5];
  const [table, head] = [1, 2].map((seed) => Tensor.random(dtype, [tokens, width], cpu, { seed }));
  const shards = {
    "model.embed_tokens.weight": table,
    "model.norm.weight": Tensor.full(dtype, [width], 2, cpu),
    "lm_head.weight": head,
  };
  for (const [name, tensor] of Object.entries(shards)) writeSafetensors(join(folder, name), { [name]: tensor });
  const weight_map = Object.fromEntries(Object.keys(shards).map((name) => [name, name]));
  writeFileSync(join(folder, "model.safetensors.index.json"), JSON.stringify({ weight_map }));

  const sizes = { hidden_size: width, num_hidden_layers: 0, num_attention_heads: 2, head_dim: null };
  const config = { model_type: "llama", hidden_act: "silu", rms_norm_eps: 0, max_position_embeddings: 4, ...sizes };
  using model = await decoder(config, readSafetensors(await files.weights(), cpu), {
    device: cpu,
    length: 4,
    cached: dtype,
  });
  model.step(3, 0);
  const [x, w] = [table, head].map(reader);
  const scale = 2 / Math.sqrt(sumOver(width, (k) => x(3, k) ** 2) / width);
  assertValues(model.logits, (_, n) => scale * sumOver(width, (k) => x(3, k) * w(n, k)), { rtol: 1e-5, atol: 1e-5 });
});

test("Llama 3's rotary scaling keeps the fast pairs, slows the slow ones, and blends between", () => {
  const found = frequencies({ rope_theta: 500000, rope_scaling: { rope_type: "llama3", factor: 32 } }, 64);
  // The library's `inv_freq` for Llama-3.2-1B.
  for (const [pair, expected] of Object.entries({
    1: 0.6636013,
    14: 0.003211446,
    15: 0.001290548,
    17: 9.708286e-5,
    31: 9.418306e-8,
  }))
    expect(found[pair] / expected).toBeCloseTo(1, 5);
});
