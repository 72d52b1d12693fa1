/** ONNX's layout for tests: `model.onnx`, beside `test_data_set_N/input_K.pb` and `output_K.pb`. */
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { Refusal } from "@core/ir";
import { readTensorFile } from "@core/runtime";
import type { Elements } from "../dialect/types.ts";
import { decoding, externalReader } from "./format/files.ts";
import { StoredTensor } from "./format/tensor.ts";
import { Message } from "./format/wire.ts";

export interface OnnxTensor {
  /** It may be empty. */
  readonly name: string;
  readonly shape: readonly number[];
  readonly elements: Elements;
}

export interface OnnxDataSet {
  readonly name: string;
  /** In the order of the model's. */
  readonly inputs: readonly OnnxTensor[];
  readonly outputs: readonly OnnxTensor[];
}

/** A file that holds one `TensorProto`. */
export const readOnnxTensor = (path: string): OnnxTensor =>
  readTensorFile(path, (file) =>
    decoding("tensor", () => {
      const message = new Message(file.read(0, file.byteLength, "the tensor"));
      const { name, shape, elements } = new StoredTensor(message, externalReader(dirname(path), path));
      return { name, shape, elements };
    }),
  );

const numbered = (folder: string, pattern: RegExp): string[] =>
  (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => pattern.test(name))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));

export function readOnnxDataSets(folder: string): OnnxDataSet[] {
  const names = numbered(folder, /^test_data_set_\d+$/);
  if (names.length === 0) throw new Refusal(`${folder} has no test_data_set_0 with stored inputs and outputs`);
  return names.map((name) => {
    const read = (pattern: RegExp): OnnxTensor[] =>
      numbered(join(folder, name), pattern).map((file) => readOnnxTensor(join(folder, name, file)));
    return { name, inputs: read(/^input_\d+\.pb$/), outputs: read(/^output_\d+\.pb$/) };
  });
}
