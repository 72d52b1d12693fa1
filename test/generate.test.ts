/** The real SmolLM2-135M-Instruct, which is downloaded once. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Planner } from "@frontend/graph";
import { bf16, cpu, f16, f32, readSafetensors, reference, Tensor, writeSafetensors } from "tilewright";
import { expect, test, vi } from "vitest";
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

/** Two layers, with two heads of queries for each of keys. */
function smallLlama(dtype, width, device = cpu) {
  const shapes = { "model.embed_tokens": [80, width], "model.norm": [width] };
  const layer = {
    input_layernorm: [width],
    "self_attn.q_proj": [width, width],
    "self_attn.k_proj": [width / 2, width],
    "self_attn.v_proj": [width / 2, width],
    "self_attn.o_proj": [width, width],
    post_attention_layernorm: [width],
    "mlp.gate_proj": [96, width],
    "mlp.up_proj": [96, width],
    "mlp.down_proj": [width, 96],
  };
  for (const at of [0, 1]) for (const name in layer) shapes[`model.layers.${at}.${name}`] = layer[name];
  const weights = Object.entries(shapes).map(([name, shape], seed) => {
    const random = Tensor.random(f32, shape, cpu, { seed }).toArray();
    return [`${name}.weight`, Tensor.from(dtype, shape, (at) => random[at] / 4 + Number(shape.length === 1), cpu)];
  });
  const sizes = { hidden_size: width, num_hidden_layers: 2, num_attention_heads: 4, num_key_value_heads: 2 };
  const config = { model_type: "llama", hidden_act: "silu", rms_norm_eps: 1e-5, ...sizes };
  return decoder(config, Object.fromEntries(weights), { device, length: 40, cached: dtype });
}

test.for([
  { dtype: f32, atol: 1e-4 },
  { dtype: bf16, atol: 0.1 },
])("a prompt in one run gives the scores and the cache that its steps do, in $dtype.name", async ({ dtype, atol }) => {
  using model = await smallLlama(dtype, 64);
  const tokens = Array.from({ length: 40 }, (_, at) => (at * 17 + 3) % 50);
  const stepped = tokens.map((token, at) => {
    model.step(token, at);
    return model.logits.toArray().slice();
  });
  const expectScores = (at) => assertValues(model.logits, (_, n) => stepped[at][n], { rtol: 0, atol });
  for (const count of [7, 1, 39, 2, 40]) {
    const next = await model.start(tokens.slice(0, count));
    expectScores(count - 1);
    expect(model.logits.toArray()[next]).toBe(Math.max(...model.logits.toArray()));
    if (count === tokens.length) continue;
    model.step(tokens[count], count);
    expectScores(count);
  }
  await expect(model.start([...tokens, 0])).rejects.toThrow("is at most 40");
  await expect(model.start([])).rejects.toThrow("no tokens");
});

test("prompts of several lengths are one compilation, which has no weights but the step's", async ({
  onTestFinished,
}) => {
  const draw = vi.spyOn(Planner.prototype, "draw");
  onTestFinished(() => draw.mockRestore());
  // A matrix of up to 8,192 elements would be widened when the step is compiled, and a processor packs a prompt's weights.
  using model = await smallLlama(bf16, 128, reference);
  for (const count of [5, 2, 9]) await model.start(Array(count).fill(1));
  expect(draw).toHaveBeenCalledTimes(2);
  const [step, prompt] = draw.mock.results.map(({ value: { weights, prelude, steps } }) => {
    const read = new Set([...prelude, ...steps].flatMap(({ reads }) => reads));
    return weights.filter(({ buffer }) => read.has(buffer)).map(({ recipe }) => recipe);
  });
  expect(prompt.filter((recipe) => !step.includes(recipe))).toEqual([]);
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
