/** The real all-MiniLM-L6-v2, which is downloaded once, against ONNX Runtime. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import * as ort from "onnxruntime-node";
import { loadModel } from "tilewright";
import { expect, onTestFinished, test } from "vitest";
import { embedder, modelFile, pooled, tokeniser } from "../examples/support/embedder.ts";
import { inProject } from "./command/workspace.ts";

const sentences = ["How do I bake bread?", "Knead the dough, then let it rise for an hour.", "The train is late."];
const cosine = (a: Float64Array, b: Float64Array): number => a.reduce((sum, value, at) => sum + value * b[at], 0);

/** `examples/serve` is told to stop between the head of the request and its body. */
async function servedAndStopped(texts: readonly string[]) {
  const command = ["--import", "tsx", "examples/serve/main.ts", "--port", "0", "--device", "cpu"];
  const service = spawn(process.execPath, command, { cwd: inProject("."), stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void service.kill("SIGKILL"));
  const exit = once(service, "exit");
  const [url] = /http\S+/.exec(String(await once(service.stdout, "data")));
  const body = JSON.stringify({ texts });
  const asking = request(url, { method: "POST", headers: { expect: "100-continue", "content-length": body.length } });
  await once(asking, "continue");
  service.kill("SIGTERM");
  const [response] = await once(asking.end(body), "response");
  const { vectors } = await json(response);
  expect(await exit).toEqual([0, null]);
  return vectors;
}

test("its embeddings are ONNX Runtime's, and put like beside like", async ({ skip }) => {
  const file = await modelFile("onnx/model.onnx").catch((error) => {
    if (process.env.CI) throw error;
    console.warn(`Skipping the real MiniLM: ${error}`);
    return skip();
  });
  const inputs = (await tokeniser())(sentences);
  const feeds = Object.entries(inputs).map(([name, tensor]) => [
    name,
    new ort.Tensor("int64", tensor.toArray(), tensor.shape),
  ]);
  const { last_hidden_state } = await (await ort.InferenceSession.create(file)).run(Object.fromEntries(feeds));
  const theirs = pooled(last_hidden_state.data as Float32Array, inputs.attention_mask);
  const ours = await (await embedder())(sentences);
  expect(Math.min(...ours.map((vector, at) => cosine(vector, theirs[at])))).toBeGreaterThan(0.9999);
  expect(cosine(ours[0], ours[1])).toBeGreaterThan(cosine(ours[0], ours[2]) + 0.2);

  const [lines] = /^const model = await loadModel.*?(?=^```)/ms.exec(readFileSync(inProject("README.md"), "utf8"));
  const readme = new Function(
    "loadModel",
    ...Object.keys(inputs),
    `return (async () => { ${lines} return last_hidden_state; })()`,
  );
  const states = await readme((_, options) => loadModel(file, options), ...Object.values(inputs));
  expect(cosine(pooled(states.toArray(), inputs.attention_mask)[0], theirs[0])).toBeGreaterThan(0.999);

  const served = await servedAndStopped(sentences);
  expect(Math.min(...theirs.map((vector, at) => cosine(vector, served[at])))).toBeGreaterThan(0.999);
  expect(Math.hypot(...served[0])).toBeCloseTo(1, 4);
});
