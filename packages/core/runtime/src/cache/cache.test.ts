import { fork } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { BinaryCache } from "./cache.ts";
import { contested, entryOf } from "./cache-writer.fixture.ts";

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

test("a read-only folder still gives what it has", () => {
  const cache = new BinaryCache(join(folder, "read-only"));
  cache.put(key, compiled);
  chmodSync(folder, 0o755);
  chmodSync(cache.directory, 0o555);
  const own = process.geteuid();
  if (own === 0) process.seteuid(65534);
  try {
    cache.put(contested, compiled);
    expect([cache.get(key), cache.get(contested)]).toEqual([compiled, undefined]);
  } finally {
    process.seteuid(own);
    chmodSync(cache.directory, 0o755);
  }
});

async function startWriter(name, byte) {
  const script = new URL("cache-writer.fixture.ts", import.meta.url);
  const writer = fork(script, [join(folder, name), `${byte}`], { execArgv: ["--import", "tsx"] });
  onTestFinished(() => void writer.kill("SIGKILL"));
  await once(writer, "message");
  return writer;
}

/** Which writer's entry the cache holds, which must be whole. */
function writerOf(cache) {
  const { binary, log } = cache.get(contested);
  expect(Buffer.compare(binary, entryOf(Number(log)).binary)).toBe(0);
  return log;
}

test("while processes write one entry over and over, a reader always finds it whole", async () => {
  const cache = new BinaryCache(join(folder, "rivals"));
  await Promise.all([1, 2].map((byte) => startWriter("rivals", byte)));
  for (let changes = 0, last = ""; changes < 20; await setImmediate()) {
    const writer = writerOf(cache);
    if (writer !== last) changes++;
    last = writer;
  }
});

test("a writer that is killed in the middle leaves the entry as it was", async () => {
  const cache = new BinaryCache(join(folder, "killed"));
  const hasDraft = () => readdirSync(cache.directory).length > 1;
  do {
    const writer = await startWriter("killed", 1);
    while (!hasDraft());
    writer.kill("SIGKILL");
    await once(writer, "exit");
  } while (!hasDraft());
  expect(writerOf(cache)).toBe("1");
  cache.put(contested, entryOf(2));
  expect(writerOf(cache)).toBe("2");
});
