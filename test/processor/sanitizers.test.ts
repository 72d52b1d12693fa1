/** The C of random kernels and graphs, under the address and undefined-behaviour sanitizers. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cpu } from "@backend/cpu";
import { expect, onTestFinished, test } from "vitest";

/** Node was not built with it, so it must be loaded first. */
const runtime =
  cpu.target.processor && execFileSync("cc", ["-print-file-name=libasan.so"], { encoding: "utf8" }).trim();

test.skipIf(!process.env.CI && !(runtime && existsSync(runtime)))("the sanitizers find nothing", () => {
  const cache = mkdtempSync(join(tmpdir(), "tilewright-"));
  onTestFinished(() => rmSync(cache, { recursive: true }));
  const fuzzer = fileURLToPath(new URL("../fuzz/run.ts", import.meta.url));
  const { stdout, stderr } = spawnSync(
    process.execPath,
    ["--import", "tsx", fuzzer, "cpu", "--kernels", "12", "--graphs", "6"],
    {
      encoding: "utf8",
      env: {
        ...process.env,
        TILEWRIGHT_CACHE: cache,
        TILEWRIGHT_CC: "cc -fsanitize=address,undefined -fno-sanitize-recover=all",
        LD_PRELOAD: runtime,
        ASAN_OPTIONS: "detect_leaks=0",
      },
    },
  );
  expect(stdout + stderr).toBe("kernels: 12 passed, 0 refused, 0 failed\ngraphs: 6 passed, 0 refused, 0 failed\n");
  const folder = join(cache, "binaries-1");
  const binaries = readdirSync(folder).map((name) => readFileSync(join(folder, name)));
  expect(binaries.filter((binary) => binary.includes("__asan_report")).length).toBeGreaterThan(12);
});
