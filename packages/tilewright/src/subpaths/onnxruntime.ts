/** ONNX Runtime's JavaScript API. Importing this makes Tilewright the back end of every session that the process creates. */
import * as onnxRuntime from "onnxruntime-common";
import { registerWith } from "../onnxruntime/backend.ts";
import { otherCopies } from "../onnxruntime/copies.ts";

export * from "onnxruntime-common";
export { configure } from "../onnxruntime/configuration.ts";

for (const copy of [onnxRuntime, ...otherCopies()]) registerWith(copy);
