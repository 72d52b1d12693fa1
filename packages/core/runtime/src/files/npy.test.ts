import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { bf16, Refusal } from "@core/ir";
import { afterAll, expect, test } from "vitest";
import { MemoryDevice } from "../memory-device.fixture.ts";
import { Tensor } from "../tensor.ts";
import { readNpy, writeNpy } from "./npy.ts";

const host = new MemoryDevice();
const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
afterAll(() => rmSync(folder, { recursive: true }));
const path = join(folder, "x.npy");

const matrix = [1, -2, 3, 4, 5, -6];

test.each([
  ["version1.npy", "f16[2, 3]", matrix],
  ["version2.npy", "f16[2, 3]", matrix],
  ["version3.npy", "f16[2, 3]", matrix],
  ["big-endian.npy", "f64[2, 3]", matrix],
  ["fortran.npy", "i32[2, 3, 2]", [...Array(12).keys()]],
  ["scalar.npy", "i64[]", [2n ** 60n + 1n]],
  ["bool.npy", "bool[3]", [1, 0, 1]],
  ["empty.npy", "f32[0, 3]", []],
])("NumPy's %s is read", (name, type, values) => {
  const tensor = readNpy(fixture(name), host);
  expect([`${tensor}`, [...tensor.toArray()]]).toEqual([type, values]);
});

test.each(["version1.npy", "scalar.npy", "bool.npy", "empty.npy"])("%s is written as NumPy wrote it", (name) => {
  writeNpy(path, readNpy(fixture(name), host));
  expect(readFileSync(path)).toEqual(readFileSync(fixture(name)));
});

test.each([
  ["complex.npy", "complex.npy: its element type '<c8' is not supported"],
  ["records.npy", "it holds records"],
  ["pair.safetensors", "this is not a .npy file"],
  ["absent.npy", "absent.npy: no such file or directory"],
])("%s is refused", (name, reason) => expect(() => readNpy(fixture(name), host)).toThrow(reason));

test("a file that is cut off anywhere is refused", () => {
  const whole = readFileSync(fixture("version1.npy"));
  for (let length = 0; length < whole.length; length++) {
    writeFileSync(path, whole.subarray(0, length));
    expect(() => readNpy(path, host)).toThrow(Refusal);
  }
  expect(() => readNpy(path, host)).toThrow("the file is cut off: its data should end at byte 140, but it has 139");
});

test("bf16 has no place in the format", () => {
  expect(() => writeNpy(path, Tensor.zeros(bf16, [1], host))).toThrow(".npy has no bf16");
});
