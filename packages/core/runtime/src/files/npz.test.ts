import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Refusal } from "@core/ir";
import { afterAll, expect, test, vi } from "vitest";
import { MemoryDevice } from "../memory-device.fixture.ts";
import { readNpy } from "./npy.ts";
import { readNpz } from "./npz.ts";
import { readSafetensors } from "./safetensors.ts";

const host = new MemoryDevice();
const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
afterAll(() => rmSync(folder, { recursive: true }));
const path = join(folder, "x.npz");

test.each(["stored.npz", "deflated.npz"])("NumPy's %s is read, but for its strings", (name) => {
  using warn = vi.spyOn(process, "emitWarning").mockReturnValue();
  const arrays = readNpz(fixture(name), host);
  expect(Object.entries(arrays).map(([key, tensor]) => `${key} ${tensor} ${tensor.toArray()}`)).toEqual([
    "größe f16[2, 3] 1,-2,3,4,5,-6",
    "columns i32[2, 3] 1,-2,3,4,5,-6",
  ]);
  expect(() => arrays.labels).toThrow(`${name}: labels: its element type '<U3' is not supported`);
  expect(warn).toHaveBeenCalledOnce();
});

test("a file that is cut off, or has a wrong element, is refused", () => {
  const whole = readFileSync(fixture("unnamed.npz"));
  const cut = Array.from(whole, (_, length) => whole.subarray(0, length));
  for (const bytes of [...cut, whole.with(whole.indexOf("PK\x01\x02") - 1, 0)]) {
    writeFileSync(path, bytes);
    expect(() => readNpz(path, host)).toThrow(Refusal);
  }
});

test.each([readNpy, readNpz, readSafetensors])("%o names a Git LFS pointer", (read) => {
  writeFileSync(path, "version https://git-lfs.github.com/spec/v1\r\noid sha256:4d7a\r\nsize 12345\r\n");
  expect(() => read(path, host)).toThrow("x.npz: this is a Git LFS pointer");
});
