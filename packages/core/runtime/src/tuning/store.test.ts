import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { bucketOf, TuningStore } from "./store.ts";

const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
afterAll(() => rmSync(folder, { recursive: true }));

const facts = { unitAxis: 1, alignment: 16, wide: false };
const key = { kernel: "../matmul", source: "text", card: "H100", bucket: { M: 1024 }, facts: [facts] };
const entry = { configuration: { bm: 128, persistent: true }, milliseconds: 0.25 };

test("a result is found by its key, and by no other", () => {
  expect(new TuningStore(folder).put(key, entry)).toBe(true);
  const store = new TuningStore(folder);
  expect(store.get(key)).toMatchObject(entry);
  const changes = [
    { source: "new" },
    { card: "A100" },
    { bucket: { M: 2048 } },
    { facts: [{ ...facts, alignment: 2 }] },
  ];
  expect(changes.map((change) => store.get({ ...key, ...change }))).toEqual(changes.map(() => undefined));
});

test("one that is cut off, malformed or of another version is a miss", () => {
  const store = new TuningStore(folder);
  store.put(key, entry);
  const text = readFileSync(store.pathOf(key), "utf8");
  for (const damaged of [
    text.slice(0, 40),
    text.replace("128", "[]"),
    text.replace('"version": 1', '"version": 2'),
    "null",
  ]) {
    writeFileSync(store.pathOf(key), damaged);
    expect(store.get(key)).toBeUndefined();
  }
});

test("a cache that cannot be written says so", () => {
  writeFileSync(join(folder, "file"), "");
  expect(new TuningStore(join(folder, "file")).put(key, entry)).toBe(false);
});

test("a bucket reaches up to a power of two", () => {
  expect([0, 1, 2, 3, 1024, 1025].map(bucketOf)).toEqual([0, 1, 2, 4, 1024, 2048]);
});
