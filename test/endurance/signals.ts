/** A service that has compiled and launched can be stopped. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Device, i32, Tensor } from "tilewright";
import { assertValues } from "../cases/case.ts";
import { increment, type Trial } from "./trial.ts";

function serve(device: Device, hasHandler: boolean): void {
  if (hasHandler) for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(7));
  const launch = (): void => assertValues(increment({ x: Tensor.full(i32, [1000], 4, device) }).y, () => 5);
  launch();
  setInterval(launch, 1);
  console.log("ready");
}

export const signalTrials: readonly Trial[] = [
  {
    name: "signals: SIGINT and SIGTERM end a process that has compiled and launched, or reach its handler",
    async run(device) {
      if (process.env.TRIAL_HANDLER) return serve(device, process.env.TRIAL_HANDLER === "true");
      for (const signal of ["SIGINT", "SIGTERM"] as const)
        for (const hasHandler of [false, true]) {
          const cache = mkdtempSync(join(tmpdir(), "tilewright-"));
          const env = { ...process.env, TILEWRIGHT_CACHE: cache, TRIAL_HANDLER: `${hasHandler}` };
          const service = spawn(process.execPath, process.argv.slice(1), { env, stdio: ["ignore", "pipe", "inherit"] });
          const ended = once(service, "exit").then(([status, killer]) => killer ?? status);
          await Promise.race([once(service.stdout, "data"), ended]);
          service.kill(signal);
          const ending = await Promise.race([ended, setTimeout(1000, "still running")]);
          service.kill("SIGKILL");
          rmSync(cache, { recursive: true });
          assert.equal(ending, hasHandler ? 7 : signal);
        }
    },
  },
];
