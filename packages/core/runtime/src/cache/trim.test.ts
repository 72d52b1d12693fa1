import { mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readSealed, writeSealed } from "./sealed-entries.ts";

test("past its size, a folder loses the entries that were used longest ago, and no file of anyone else's", async () => {
  const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  onTestFinished(() => void vi.unstubAllEnvs());
  const body = Buffer.alloc(1e5);
  writeFileSync(join(folder, "notes.txt"), body);
  for (const key of ["read", "old", "older"]) writeSealed(folder, [key], body);
  for (const name of readdirSync(folder)) utimesSync(join(folder, name), 1, 1);
  readSealed(folder, ["read"]);

  vi.stubEnv("TILEWRIGHT_CACHE_MB", "0.25");
  writeSealed(folder, ["new"], body);
  await vi.waitFor(() => expect(readdirSync(folder)).toHaveLength(3), 30_000);
  expect(readdirSync(folder)).toContain("notes.txt");
  expect(["read", "old", "older", "new"].filter((key) => readSealed(folder, [key]))).toEqual(["read", "new"]);

  vi.stubEnv("TILEWRIGHT_CACHE_MB", "2 GB");
  expect(() => writeSealed(folder, ["new"], body)).toThrow('a number of megabytes, not "2 GB"');
});
