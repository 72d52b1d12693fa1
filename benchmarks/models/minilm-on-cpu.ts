import { cpu, loadModel } from "tilewright";
import { modelFile, tokeniser } from "../../examples/support/embedder.ts";

const inputs = (await tokeniser())(["bread ".repeat(126)]);
const model = await loadModel(await modelFile("onnx/model.onnx"), { device: cpu });
const { median } = cpu.time(await model.prepare(inputs));
console.log(`MiniLM on ${inputs.input_ids.size} tokens, on the cpu: ${(median / 1000).toFixed(2)} s`);
