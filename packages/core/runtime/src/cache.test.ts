import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { BinaryCache } from "./cache.ts";

const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
afterAll(() => rmSync(folder, { recursive: true }));

const key = { source: "kernel", options: ["-a", "-b"], target: "sm_80", compiler: "cc 1.0" };
const compiled = { binary: Uint8Array.of(0, 1, 255), assembly: "ret; // µ", log: "fine" };

test("an entry is found by its key, and by no other", () => {
  new BinaryCache(join(folder, "keys")).put(key, compiled);
  const cache = new BinaryCache(join(folder, "keys"));
  expect(cache.get(key)).toEqual(compiled);
  for (const change of [{ source: "kernel " }, { options: ["-a,-b"] }, { target: "sm_86" }, { compiler: "cc 1.1" }]) {
    expect(cache.get({ ...key, ...change })).toBeUndefined();
  }
});

test("an entry that is cut off or changed anywhere is a miss, and is then replaced", () => {
  const cache = new BinaryCache(join(folder, "damage"));
  cache.put(key, compiled);
  const path = join(cache.directory, readdirSync(cache.directory)[0]);
  const entry = readFileSync(path);
  for (let at = 0; at < entry.length; at++) {
    for (const damaged of [entry.subarray(0, at), entry.with(at, entry[at] ^ 1)]) {
      writeFileSync(path, damaged);
      expect(cache.get(key)).toBeUndefined();
    }
  }
  cache.put(key, compiled);
  expect(cache.get(key)).toEqual(compiled);
  expect(readdirSync(cache.directory)).toHaveLength(1);
});

test("a folder that cannot be written is survived", () => {
  // Permissions would not stop root, but a file in the folder's place does.
  writeFileSync(join(folder, "file"), "");
  const cache = new BinaryCache(join(folder, "file"));
  cache.put(key, compiled);
  expect(cache.get(key)).toBeUndefined();
});
