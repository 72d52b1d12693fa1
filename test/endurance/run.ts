/**
 * Tries the runtime at sizes, for lengths of time and under faults that no unit test can afford:
 *
 *   run.ts DEVICE [PATTERN…]
 *
 * Each trial has a process of its own, and they run one at a time, since some measure or fill the whole card. Run it from a
 * bundle: its worker threads load this same file.
 */
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import { isMainThread } from "node:worker_threads";
import { device } from "tilewright";
import { cacheTrials } from "./cache.ts";
import { faultTrials } from "./faults.ts";
import { largeTrials } from "./large.ts";
import { leakTrials } from "./leaks.ts";
import { signalTrials } from "./signals.ts";
import { threadTrials, workInThread } from "./threads.ts";

const trials = [...largeTrials, ...leakTrials, ...threadTrials, ...cacheTrials, ...faultTrials, ...signalTrials];

function lead(deviceName: string, filter: RegExp): void {
  const tally = { passed: 0, failed: 0 };
  for (const { name } of trials.filter((trial) => filter.test(trial.name))) {
    const start = performance.now();
    const args = ["--expose-gc", process.argv[1], deviceName, "--only", name];
    const { status, signal, stdout, stderr } = spawnSync(process.execPath, args, { timeout: 300_000 });
    const seconds = ((performance.now() - start) / 1000).toFixed(1);
    const text = status === 0 ? `${stdout}` : `${stdout}${stderr}it ended with ${signal ?? status}`;
    console.log(`${status === 0 ? "PASS" : "FAIL"} ${name} (${seconds} s)\n${text.replace(/^(?=.)/gm, "  ")}`.trim());
    tally[status === 0 ? "passed" : "failed"]++;
  }
  console.log(`${tally.passed} passed, ${tally.failed} failed`);
  process.exitCode = tally.failed > 0 || tally.passed === 0 ? 1 : 0;
}

if (isMainThread) {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { only: { type: "string" } } });
  const [deviceName, ...patterns] = positionals;
  if (values.only) await trials.find(({ name }) => name === values.only)?.run(device(deviceName));
  else lead(deviceName, new RegExp(patterns.join("|")));
} else await workInThread();
