/** A model's files: what is wrong with one that is no model, and which others a model may read. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { Refusal } from "@core/ir";
import { readTensorFile, refusePlaceholder, type StartRead } from "@core/runtime";
import { decodeModel, type OnnxModel } from "./model.ts";
import type { ExternalReader } from "./tensor.ts";
import { WireError } from "./wire.ts";

const download = "download the file again, and compare its size with the original's";

/** What people have in hand when they think that they have a model, by how it starts. */
const lookalikes: readonly (readonly [start: RegExp, what: string, advice: string])[] = [
  [/^PK\cC\cD/, "a zip archive, such as a PyTorch checkpoint, not an ONNX model", "unpack it, or export it to ONNX"],
  [/^GGUF/, "a GGUF file, not an ONNX model", "export the model to ONNX"],
  [/^.{4}\0{4}\{"/s, "a safetensors file, which has weights but no graph", "export the model to ONNX"],
];

function refuseLookalike(bytes: Uint8Array): void {
  refusePlaceholder(bytes);
  const head = Buffer.from(bytes.subarray(0, 16)).toString("latin1");
  const [, what, advice] = lookalikes.find(([start]) => start.test(head)) ?? [];
  if (what && advice) throw new Refusal(`this is ${what}`, { notes: [advice] });
}

/** Runs `decode`, and refuses what is not Protocol Buffers. */
export function decoding<Result>(what: string, decode: () => Result): Result {
  try {
    return decode();
  } catch (error) {
    if (!(error instanceof WireError)) throw error;
    const reason = error.cutOff ? `the file is cut off: it ends in the middle of the ${what}` : "the file is damaged";
    throw new Refusal(reason, { notes: [download] });
  }
}

export function modelIn(bytes: Uint8Array, external: ExternalReader): OnnxModel {
  if (bytes.length === 0) throw new Refusal("the file is empty", { notes: [download] });
  refuseLookalike(bytes);
  try {
    const model = decoding("model", () => decodeModel(bytes, external));
    if (model) return model;
    throw new Refusal("the file has no graph: it is cut off, or is not an ONNX model", { notes: [download] });
  } catch (error) {
    // Writers start with field 1, the version of the format, which is a small number.
    const startsOtherwise = bytes[0] !== 0x08 || bytes[1] >= 0x80;
    throw error instanceof Refusal && startsOtherwise ? new Refusal("this is not an ONNX model") : error;
  }
}

function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return !isAbsolute(way) && way.split(sep)[0] !== "..";
}

/** The folder of blobs that a file is in, itself or under the first two digits of its hash. */
const blobStoreOf = (file: string): string | undefined =>
  /^(.*[\\/]blobs)(?:[\\/][0-9a-f]{2})?$/.exec(dirname(file))?.[1];

/**
 * Whether a file is kept with the model, although it lies outside the model's folder. In Hugging Face's cache that folder is
 * in CACHE/REPOSITORY/snapshots, and holds links to the blobs of the repository or of the whole cache.
 */
function isKeptWith(folder: string, modelPath: string | undefined, file: string): boolean {
  const model = modelPath && realpathSync(modelPath);
  if (model && dirname(file) === dirname(model)) return true;
  const repository = /^(.*)[\\/]snapshots[\\/]/.exec(folder)?.[1];
  const stores = repository ? [repository, dirname(repository)].map((owner) => join(owner, "blobs")) : [];
  const store = blobStoreOf(file);
  return store !== undefined && [...stores, model && blobStoreOf(model)].includes(store);
}

/** Reads only from inside `folder`, and through those of its links that lead to what is kept with the model. */
export const externalReader =
  (folder: string | undefined, modelPath?: string, start?: StartRead): ExternalReader =>
  (location, offset, length) => {
    const subject = `its external data ${JSON.stringify(location)}`;
    if (folder === undefined) {
      throw new Refusal(`${subject} cannot be found, since the model came from no folder`, {
        notes: ["load the model by its path, or state its folder"],
      });
    }
    const path = join(folder, location);
    const outside = (how: string): Refusal =>
      new Refusal(`${subject} ${how} outside the model's folder`, { notes: ["put the data file beside the model"] });
    if (isAbsolute(location) || !isInside(folder, path)) throw outside("lies");
    if (!existsSync(path) || !statSync(path).isFile()) {
      throw new Refusal(`${subject} is missing`, {
        notes: [`the model keeps weights there: put that file in ${folder}`],
      });
    }
    const [real, realFolder] = [path, folder].map((each) => realpathSync(each));
    if (!isInside(realFolder, real) && !isKeptWith(realFolder, modelPath, real)) throw outside("is a link to a file");
    return readTensorFile(path, (file) => {
      // A small tensor is not worth another thread, and a model may have thousands, each in a file of its own.
      const isLarge = length >= 2 ** 20 && offset + length <= file.byteLength;
      return start && isLarge ? start(path, offset, length) : file.read(offset, length, "the tensor");
    });
  };
