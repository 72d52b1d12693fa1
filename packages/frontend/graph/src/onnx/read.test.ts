import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { f16, f32, f64, i8, i64, Refusal } from "@core/ir";
import { readingInParallel } from "@core/runtime";
import { afterAll, describe, expect, test } from "vitest";
import { Constant } from "../dialect/ops.ts";
import { Elements } from "../dialect/types.ts";
import { type Fields, input, message, model, node, run, type Sample, sample, tensor } from "./encoder.fixture.ts";
import { parseOnnx, readOnnx } from "./read.ts";
import { readOnnxDataSets } from "./test-folder.ts";

const root = mkdtempSync(join(tmpdir(), "tilewright-onnx-"));
afterAll(() => rmSync(root, { recursive: true }));

function folderOf(files: Readonly<Record<string, Uint8Array | string>>): string {
  const folder = mkdtempSync(join(root, "case-"));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

const weight = sample([1, 2]);
const x = sample([10, 20], [1, 2]);
const sum = [sample([11, 22], [1, 2])];
const adding = (storage?: Fields): Uint8Array =>
  model({
    nodes: [node("y = Add x w")],
    inputs: [input("x", f32, ["batch", 2])],
    weights: [tensor("w", weight, storage)],
  });
const lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n";

test("a model says what it takes and gives, and an input with an initialiser is a weight", () => {
  const inputs = [input("x", f32, ["batch", undefined, 2]), input("w", f32, [2])];
  const source = parseOnnx(model({ nodes: [node("y = Add x w")], inputs, weights: [tensor("w", weight)] }));
  expect(source.inputs).toEqual([{ name: "x", dtype: f32, shape: ["batch", undefined, 2] }]);
  expect(source.outputs).toEqual(["y"]);
});

test("a weight is a part of the file's bytes, and the same for every shape", () => {
  const bytes = adding();
  const source = parseOnnx(bytes);
  const [first, second] = [1, 5].map(
    (batch) => source.specialise([{ shape: [batch, 2], elements: () => expect.unreachable() }]).findAll(Constant)[0],
  );
  expect(first.elements).toBe(second.elements);
  expect(first.elements.bytes.buffer).toBe(bytes.buffer);
});

test.for<[string, Sample, Fields]>([
  ["floats, one by one", weight, { 4: [1, 2] }],
  ["floats, packed", weight, { 4: Elements.from(f32, [1, 2]).bytes }],
  ["doubles", sample([0.1, 2], [2], f64), { 10: Elements.from(f64, [0.1, 2]).bytes }],
  ["the bits of f16", sample([1, -2], [2], f16), { 5: [0x3c00n, 0xc000n] }],
  ["narrow integers", sample([-128, 7], [2], i8), { 5: [-128n, 7n] }],
  ["integers of 64 bits", sample([2n ** 62n + 1n, -1n], [2], i64), { 7: [2n ** 62n + 1n, -1n] }],
])("a tensor may be a list of %s", ([, expected, storage]) => {
  expect(run(parseOnnx(model({ nodes: [], weights: [tensor("y", expected, storage)] })), [])).toEqual([expected]);
});

describe("a file that is no model", () => {
  test.for<[Uint8Array | string, string]>([
    ["", "the file is empty"],
    ["\n<!DOCTYPE html>\n<html></html>", "this is a web page"],
    [lfsPointer, "this is a Git LFS pointer"],
    ["PK\x03\x04archive/data.pkl", "this is a zip archive"],
    ["Entry not found", "this is not an ONNX model"],
    [adding().subarray(0, 40), "the file is cut off"],
    [new Uint8Array([8, 7, 0, 0]), "the file is damaged"],
    [adding({ 9: new Uint8Array(7) }), 'tensor "w": f32[2] takes 8 bytes, but it has 7'],
    [adding({ 2: 14n }), 'tensor "w": the element type complex64 is not supported'],
    [model({ nodes: [] }, 6), "opset 6 is not supported, only 7 to 29"],
    [model({ nodes: [] }, 30), "opset 30 is not supported"],
  ])("is named: %1", async ([contents, cause]) => {
    const path = join(folderOf({ "model.onnx": contents }), "model.onnx");
    await expect(readOnnx(path)).rejects.toThrow(`${path}: ${cause}`);
  });

  test("or is missing", async () => {
    await expect(readOnnx(join(root, "none.onnx"))).rejects.toThrow("none.onnx: no such file");
  });

  test("because it is cut off, wherever that is, is refused", () => {
    const bytes = adding();
    for (let length = 1; length < bytes.length; length++) {
      expect(() => parseOnnx(bytes.subarray(0, length))).toThrow(/cut off/);
    }
  });

  test("because of one wrong byte is refused or runs, and never crashes", () => {
    const bytes = adding();
    const outcomes = [...bytes.keys()].flatMap((at) =>
      [0, 1, 0x7f, 0xff].map((byte) => {
        try {
          const source = parseOnnx(bytes.with(at, byte));
          return (
            run(
              source,
              source.inputs.map(({ dtype }) => sample([1, 0], [1, 2], dtype)),
            ) && "ran"
          );
        } catch (error) {
          return error instanceof Refusal ? "refused" : error;
        }
      }),
    );
    expect(new Set(outcomes)).toEqual(new Set(["ran", "refused"]));
  });
});

test("all that is unsupported is in one message, with names escaped", () => {
  const nodes = [
    node("a = MaxRoiPool x"),
    node("b = MaxRoiPool a"),
    node("c = com.microsoft.MoE b"),
    node("d\n = Relu c", { leak: 0.1 }),
    node("y = constructor c"),
  ];
  expect(() => parseOnnx(model({ nodes }))).toThrow(
    [
      "model: unsupported operators: MaxRoiPool, com.microsoft.MoE, Relu with the attribute leak, constructor",
      '  note: MaxRoiPool: node "the a" and 1 more',
      '  note: com.microsoft.MoE: node "the c"',
      '  note: Relu with the attribute leak: node "the d\\n"',
    ].join("\n"),
  );
});

describe("external data", () => {
  const data = Elements.from(f32, [9, 1, 2]).bytes;
  const referringTo = (location: string): Uint8Array =>
    adding({ 13: [message({ 1: "location", 2: location }), message({ 1: "offset", 2: "4" })], 14: 1n });

  test("is read from inside the model's folder", async () => {
    const folder = folderOf({ "model.onnx": referringTo("weights/data"), "weights/data": data });
    expect(run(await readOnnx(join(folder, "model.onnx")), [x])).toEqual(sum);
    expect(run(parseOnnx(referringTo("weights/data"), { folder }), [x])).toEqual(sum);
    expect(() => parseOnnx(referringTo("weights/data"))).toThrow("the model came from no folder");
  });

  test("comes whole when it is large enough to be read in pieces", async () => {
    const weights = Float32Array.from({ length: 5 * 2 ** 20 }, (_, at) => at);
    const path = join(folderOf({ large: new Uint8Array(weights.buffer) }), "large");
    const bytes = await readingInParallel((start) => start(path, 4, weights.byteLength - 4));
    expect(Buffer.compare(bytes, new Uint8Array(weights.buffer, 4))).toBe(0);
  });

  test("may be linked as in Hugging Face's cache, but to nowhere else", async () => {
    const folder = folderOf({ "blobs/1": referringTo("data"), "blobs/2": data, "main/copy.onnx": referringTo("data") });
    symlinkSync("../blobs/1", join(folder, "main/model.onnx"));
    symlinkSync("../blobs/2", join(folder, "main/data"));
    expect(run(await readOnnx(join(folder, "main/model.onnx")), [x])).toEqual(sum);
    await expect(readOnnx(join(folder, "main/copy.onnx"))).rejects.toThrow(
      "is a link to a file outside the model's folder",
    );
  });

  test.for([
    ["hub/blobs/ab/1", "hub/blobs/cd/2", true],
    ["hub/models--a--b/blobs/1", "hub/blobs/cd/2", true],
    ["hub/blobs/ab/1", "hub/models--a--b/blobs/2", true],
    ["hub/blobs/ab/1", "hub/token", false],
    ["hub/blobs/ab/1", "elsewhere/blobs/cd/2", false],
  ])("of a snapshot's model in %0 may be in %1: %2", async ([modelBlob, dataBlob, isRead]) => {
    const snapshot = "hub/models--a--b/snapshots/123/onnx";
    const folder = folderOf({ [modelBlob]: referringTo("data"), [dataBlob]: data, [`${snapshot}/other`]: "" });
    symlinkSync(join(folder, modelBlob), join(folder, snapshot, "model.onnx"));
    symlinkSync(join(folder, dataBlob), join(folder, snapshot, "data"));
    const reading = readOnnx(join(folder, snapshot, "model.onnx"));
    if (isRead) expect(run(await reading, [x])).toEqual(sum);
    else await expect(reading).rejects.toThrow("is a link to a file outside the model's folder");
  });

  test.for([
    ["../data", 'tensor "w": its external data "../data" lies outside the model\'s folder'],
    [join(root, "data"), "lies outside the model's folder"],
    ["gone", 'its external data "gone" is missing'],
    ["short", "short: the file is cut off"],
    ["pointer", "pointer: this is a Git LFS pointer"],
  ])("that cannot be had is named: %1", async ([location, cause]) => {
    const folder = folderOf({
      data,
      "in/model.onnx": referringTo(location),
      "in/short": data.subarray(4),
      "in/pointer": lfsPointer,
    });
    await expect(readOnnx(join(folder, "in/model.onnx"))).rejects.toThrow(cause);
  });
});

test("a test folder's tensors come in the order of their numbers", () => {
  const names = Array.from({ length: 11 }, (_, at) => `input_${at}`);
  const folder = folderOf(
    Object.fromEntries([...names, "output_0"].map((name) => [`test_data_set_0/${name}.pb`, tensor(name, weight)])),
  );
  const [{ inputs, outputs }] = readOnnxDataSets(folder);
  expect(inputs.map(({ name }) => name)).toEqual(names);
  expect([outputs[0].shape, ...outputs[0].elements.values()]).toEqual([[2], 1, 2]);
  expect(() => readOnnxDataSets(root)).toThrow("has no test_data_set_0");
});
