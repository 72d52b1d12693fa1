/** What `examples/generate` takes from a model's files, and how it gets them. The model has no layer, and the hub is a local server. */
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { cpu, f32, Tensor, writeSafetensors } from "tilewright";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { chat } from "../examples/generate/chat.ts";
import { choose } from "../examples/generate/sampling.ts";
import { generate } from "../examples/generate/text.ts";
import { ModelFiles } from "../examples/support/model-files.ts";
import { Workspace } from "./command/workspace.ts";

const workspace = new Workspace();
afterEach(() => void vi.unstubAllEnvs());

const letters = ["a", "b", "c", "d"];
const shifted = (by) => Tensor.from(f32, [4, 4], (at) => Number((at + by) % 4 === Math.floor(at / 4)), cpu);
let models = 0;

/** With its own head the model gives the letter after the last one. With tied weights it repeats it. */
function modelWith({ config = {}, files = {}, hasHead = true }) {
  const folder = `model-${models++}`;
  const sizes = { hidden_size: 4, num_hidden_layers: 0, num_attention_heads: 2, max_position_embeddings: 64 };
  const vocab = Object.fromEntries(letters.map((letter, id) => [letter, id]));
  const stages = { normalizer: null, pre_tokenizer: null, post_processor: null, decoder: { type: "Fuse" } };
  const all = {
    "config.json": { model_type: "llama", hidden_act: "silu", rms_norm_eps: 0, ...sizes, ...config },
    "tokenizer.json": { model: { type: "BPE", vocab, merges: [] }, added_tokens: [], ...stages },
    "tokenizer_config.json": {},
    ...files,
  };
  for (const [name, contents] of Object.entries(all))
    workspace.write(`${folder}/${name}`, typeof contents === "string" ? contents : JSON.stringify(contents));
  writeSafetensors(workspace.path(`${folder}/model.safetensors`), {
    "model.embed_tokens.weight": shifted(0),
    "model.norm.weight": Tensor.full(f32, [4], 1, cpu),
    ...(hasHead && { "lm_head.weight": shifted(1) }),
  });
  return new ModelFiles("unused", workspace.path(folder));
}

async function continued(settings) {
  let text = "";
  for await (const piece of generate(modelWith(settings), "a", { device: cpu, raw: true })) text += piece.text;
  return text;
}

const generation = (settings) => ({ "generation_config.json": { max_new_tokens: 5, ...settings } });

test.each([
  [{ files: generation({}) }, "bcdab"],
  [{ config: { eos_token_id: 0 } }, "bcd"],
  [{ config: { eos_token_id: 1 }, files: generation({ eos_token_id: [0, 3] }) }, "bc"],
  [{ config: { tie_word_embeddings: true }, files: generation({}) }, "aaaaa"],
  [{ files: generation({ do_sample: true, top_k: 1 }) }, "bcdab"],
])("%j continues with %s", async (settings, text) => expect(await continued(settings)).toBe(text));

test("a head that is not tied must be there", () =>
  expect(continued({ config: { tie_word_embeddings: false }, hasHead: false })).rejects.toThrow("no lm_head.weight"));

const template =
  "{{ bos_token }}{{ messages[0].role }}: {{ messages[0].content }}{% if add_generation_prompt %}!{% endif %}";

test.each([
  { "tokenizer_config.json": { bos_token: "<s>", chat_template: template } },
  { "tokenizer_config.json": { bos_token: "<s>", chat_template: [{ name: "default", template }] } },
  { "tokenizer_config.json": { bos_token: { content: "<s>" }, chat_template: "old" }, "chat_template.jinja": template },
])("a question is put by the model's own template: %#", async (files) =>
  expect(await chat(modelWith({ files }), "{{ why }}")).toBe("<s>user: {{ why }}!"),
);

test("a model with no template is not asked as if it had one", () =>
  expect(chat(modelWith({}), "why")).rejects.toThrow("has no chat template: --raw"));

test.each([
  [{}, [10, 20, 30, 40]],
  [{ top_k: 2 }, [0, 0, 43, 57]],
  [{ top_p: 0.75 }, [0, 22, 34, 44]],
  [{ min_p: 0.6 }, [0, 0, 43, 57]],
  [{ temperature: 0.5 }, [3, 14, 30, 53]],
  [{ do_sample: false, repetition_penalty: 2 }, [0, 0, 100, 0]],
])("tokens of the weights 1 to 4 are sampled under %j", (config, shares) => {
  const counts = [0, 0, 0, 0];
  for (let draw = 0; draw < 100; draw++)
    counts[choose([1, 2, 3, 4].map(Math.log), [3], { do_sample: true, ...config }, (draw + 0.5) / 100)]++;
  expect(counts).toEqual(shares);
});

test("a file comes from HF_ENDPOINT with HF_TOKEN into HF_HOME, once, and only if it is whole", async () => {
  const commit = "c".repeat(40);
  const answers = {
    "/api/models/acme/tiny/revision/main": JSON.stringify({ sha: commit }),
    [`/api/models/acme/tiny/tree/${commit}`]: JSON.stringify(
      ["whole", "short"].map((path) => ({ type: "file", path, size: 5 })),
    ),
    [`/acme/tiny/resolve/${commit}/whole`]: "12345",
    [`/acme/tiny/resolve/${commit}/short`]: "123",
  };
  const server = createServer(({ url, headers }, response) =>
    response.writeHead(headers.authorization === "Bearer hf_test" ? 200 : 401).end(answers[url.split("?")[0]]),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("HF_ENDPOINT", `http://127.0.0.1:${server.address().port}/`);
  vi.stubEnv("HF_HOME", workspace.path("home"));
  for (const name of ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN"]) vi.stubEnv(name, undefined);
  const files = new ModelFiles("acme/tiny");
  await expect(files.path("whole")).rejects.toThrow("401");

  vi.stubEnv("HF_TOKEN", "hf_test");
  const snapshot = workspace.path(`home/hub/models--acme--tiny/snapshots/${commit}`);
  await expect(files.path("short")).rejects.toThrow("cut off");
  expect(existsSync(`${snapshot}/short`)).toBe(false);
  const found = () => Promise.all([files.find("whole"), files.find("absent")]);
  expect(await found()).toEqual([`${snapshot}/whole`, undefined]);
  expect(readFileSync(`${snapshot}/whole`, "utf8")).toBe("12345");

  // The server would now refuse.
  vi.stubEnv("HF_TOKEN", undefined);
  expect(await found()).toEqual([`${snapshot}/whole`, undefined]);
});
