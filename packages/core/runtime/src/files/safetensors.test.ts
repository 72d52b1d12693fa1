import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { bf16, f8e4m3, f8e5m2, Refusal } from "@core/ir";
import { afterAll, expect, test, vi } from "vitest";
import { MemoryDevice } from "../memory-device.fixture.ts";
import { Tensor } from "../tensor.ts";
import { readSafetensors, writeSafetensors } from "./safetensors.ts";

const host = new MemoryDevice();
const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
afterAll(() => rmSync(folder, { recursive: true }));
const path = join(folder, "x.safetensors");
const original = readFileSync(fixture("pair.safetensors"));

test("a file of the reference library is read, and written back byte for byte", () => {
  const { mask, weight } = readSafetensors(fixture("pair.safetensors"), host);
  expect([`${weight}`, ...weight.toArray()]).toEqual(["f16[2, 3]", 1, -2, 3, 4, 5, -6]);
  expect([`${mask}`, ...mask.toArray()]).toEqual(["bool[3]", 1, 0, 1]);
  writeSafetensors(path, { mask, weight });
  expect(readFileSync(path)).toEqual(original);
});

test("a view is written in row-major order, under any name", () => {
  writeSafetensors(path, { "größe.0": Tensor.from(bf16, [2, 2], [1, 2, 3, 4], host).transposed });
  expect([...readSafetensors(path, host)["größe.0"].toArray()]).toEqual([1, 3, 2, 4]);
});

test("the 8-bit floats have the format's names for them", () => {
  writeSafetensors(path, { a: Tensor.from(f8e4m3, [2], [448, -1], host), b: Tensor.from(f8e5m2, [1], [0.5], host) });
  expect(readFileSync(path, "latin1")).toMatch(/"F8_E4M3".*"F8_E5M2".*\x7e\xb8\x38$/);
  expect([...readSafetensors(path, host).a.toArray()]).toEqual([448, -1]);
});

test("a tensor of a type that we lack leaves the rest readable, and is not lost in a copy", () => {
  using warn = vi.spyOn(process, "emitWarning").mockReturnValue();
  writeFileSync(path, original.toString("latin1").replace("F16", "C64"), "latin1");
  const tensors = readSafetensors(path, host);
  expect(Object.values(tensors).map((tensor) => [...tensor.toArray()])).toEqual([[1, 0, 1]]);
  const cause = "weight has the element type C64, which is not supported";
  expect(() => tensors.weight).toThrow(cause);
  expect(() => writeSafetensors(path, tensors)).toThrow(cause);
  expect(warn.mock.calls).toEqual([[expect.stringContaining(cause), { code: "TILEWRIGHT_UNREAD_TENSOR" }]]);
});

function readShards(index) {
  writeFileSync(join(folder, "one.safetensors"), original);
  writeSafetensors(join(folder, "two.safetensors"), { bias: Tensor.from(bf16, [1], [7], host) });
  writeFileSync(join(folder, "model.safetensors.index.json"), `\ufeff${JSON.stringify(index)}`);
  return readSafetensors(join(folder, "model.safetensors.index.json"), host);
}

test("an index gives the tensors of its shards", () => {
  const tensors = readShards({ metadata: {}, weight_map: { mask: "one.safetensors", bias: "two.safetensors" } });
  expect(Object.entries(tensors).map(([name, tensor]) => `${name} ${tensor.toArray()}`)).toEqual([
    "mask 1,0,1",
    "bias 7",
  ]);
});

test.each([
  [{ weight_map: { bias: "one.safetensors" } }, "one.safetensors: it has no tensor named bias"],
  [{ weight_map: { bias: "three.safetensors" } }, "three.safetensors: no such file"],
  [{ weight_map: { bias: "../two.safetensors" } }, "at weight_map.bias, it leaves the folder"],
  [{ model_type: "llama" }, "this is not an index of shards"],
])("the index %j is refused", (index, reason) => expect(() => readShards(index)).toThrow(reason));

test.each([
  ["[2,3]", "[2,4]", "weight is f16[2, 4], which takes 16 bytes, but it has 12"],
  ["[2,3]", "[-23]", "its header is wrong at weight.shape.0"],
  ["[2,3]", "[2,3}", "its header is not JSON"],
  ['{"weight', '["weight', "this is not a .safetensors file"],
])("with %s changed to %s, it is refused", (from, to, reason) => {
  writeFileSync(path, original.toString("latin1").replace(from, to), "latin1");
  expect(() => readSafetensors(path, host)).toThrow(reason);
});

test("a file that is cut off anywhere is refused", () => {
  for (let length = 0; length < original.length; length++) {
    writeFileSync(path, original.subarray(0, length));
    expect(() => readSafetensors(path, host)).toThrow(Refusal);
  }
});
