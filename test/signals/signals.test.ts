/** Signals act as they would with no vendor's compiler in the process. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { whyNoNvrtc } from "@backend/cuda";
import { whyNoHiprtc } from "@backend/hip";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bundle } from "../../packages/tilewright/bundling.ts";
import { inProject, Workspace } from "../command/workspace.ts";

const workspace = new Workspace();
beforeAll(() => bundle({ service: inProject("test/signals/service.ts") }, workspace.path("")));

/** The signal or the status with which the service ends, within a second of the signal. */
async function ending(vendor, steps, signal) {
  const args = [workspace.path("service.mjs"), vendor, ...steps.split(" ")];
  // hipRTC's temporary files outlast a process that is killed.
  const env = { ...process.env, TMPDIR: workspace.path("") };
  const service = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void service.kill("SIGKILL"));
  const ended = once(service, "exit").then(([status, killer]) => killer ?? status);
  await Promise.race([once(service.stdout, "data"), ended]);
  // A synchronous compile begins only after it has been announced.
  await setTimeout(50);
  service.kill(signal);
  return Promise.race([ended, setTimeout(1000, "still running")]);
}

const withBoth = (steps) => steps.flatMap((each) => ["SIGINT", "SIGTERM"].map((signal) => [signal, each]));

for (const [vendor, missing] of [
  ["cuda", whyNoNvrtc()],
  ["hip", whyNoHiprtc()],
])
  describe.skipIf(missing)(vendor, () => {
    test.each(withBoth(["compile", "compile-several", "compile-in-worker", "block", "start", "block-worker"]))(
      "%s ends a process after the step %s",
      async (signal, steps) => expect(await ending(vendor, steps, signal)).toBe(signal),
    );

    test.each([
      ...withBoth(["listen compile", "listen-meanwhile", "compile listen", "listen start"]),
      ["SIGTERM", "start listen"],
      ["SIGTERM", "listen abandon-in-worker"],
      ["SIGTERM", "listen interrupt-worker"],
      ["SIGHUP", "listen-meanwhile"],
      ["SIGUSR2", "listen start"],
    ])("a program's own handler of %s exits, after the steps %s", async (signal, steps) =>
      expect(await ending(vendor, steps, signal)).toBe(7),
    );

    test("no signal is taken or ignored at any time in the first compile", async () =>
      expect(await ending(vendor, "watch-dispositions", "SIGTERM")).toBe("SIGTERM"));
  });
