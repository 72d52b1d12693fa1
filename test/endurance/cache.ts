/** The cache on disk, from one process to the next. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CardDevice } from "@core/runtime";
import { type Device, i32, kernel, T } from "tilewright";
import type { Trial } from "./trial.ts";

function printStored(constant: number, device: Device): void {
  const store = kernel("store_constant", { y: T.output(i32, [1]) }, ({ y }) => {
    for (const _ of T.grid([1])) y.set(constant);
  });
  console.log(`${store({}, device).y.toArray()}`);
}

export const cacheTrials: readonly Trial[] = [
  {
    name: "cache: a changed constant is compiled anew, and an unchanged one is not",
    run(device) {
      if (process.env.TRIAL_CONSTANT) return printStored(Number(process.env.TRIAL_CONSTANT), device);
      const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
      const [first, second, third] = ["11", "12", "12"].map((constant) => {
        const env = { ...process.env, TILEWRIGHT_CACHE: folder, TRIAL_CONSTANT: constant };
        assert.equal(`${execFileSync(process.execPath, process.argv.slice(1), { env })}`.trim(), constant);
        // An entry that is written again is a new file under the old name.
        return readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, `${name}`)).ino);
      });
      rmSync(folder, { recursive: true });
      // Its source, and its binary.
      assert.equal(second.length - first.length, device instanceof CardDevice || device.target.processor ? 2 : 0);
      assert.deepEqual(third, second);
    },
  },
];
