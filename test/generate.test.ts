/** The real SmolLM2-135M-Instruct, which is downloaded once. */
import { cpu } from "tilewright";
import { expect, test } from "vitest";
import { frequencies } from "../examples/generate/config.ts";
import { generate, smolLM2 } from "../examples/generate/text.ts";
import { ModelFiles } from "../examples/support/hub.ts";

test("its greedy tokens are those of the transformers library", { timeout: 600_000 }, async ({ skip }) => {
  const files = new ModelFiles(smolLM2);
  await files.path("model.safetensors").catch((error) => {
    if (process.env.CI) throw error;
    console.warn(`Skipping the real SmolLM2: ${error}`);
    return skip();
  });
  const pieces = [];
  for await (const piece of generate(files, "The capital of France is", 8, cpu)) pieces.push(piece);
  // From transformers 5.17 in float32, with do_sample=False.
  expect(pieces.map(({ token }) => token)).toEqual([7042, 30, 7042, 314, 260, 3995, 2240, 281]);
  expect(pieces.map(({ text }) => text).join("")).toBe(" Paris. Paris is the largest city in");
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
