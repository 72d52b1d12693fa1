/** Prints the milliseconds from a folder's `model.onnx` to its first result, once the card's context is made. */
import { join } from "node:path";
import { device, loadModel, readNpy } from "tilewright";

const [folder] = process.argv.slice(2);
const x = readNpy(join(folder, "x.npy"), device("cuda"));
const start = performance.now();
const model = await loadModel(join(folder, "model.onnx"), { device: x.device, fp16: true });
await model.run({ x });
console.log(performance.now() - start);
