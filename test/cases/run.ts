/**
 * Runs the cases where there is no test runner, as on a borrowed GPU:
 *
 *   run.ts DEVICE [PATTERN…] [--verbose] [--check] [--as ARCH] [--cluster N] [--part I/N]
 *
 * A pattern is a regular expression for `list: name`. `--verbose` names each case before it runs, to find one that hangs.
 * `--as sm_80` gives the card the kernels of that architecture, and `--cluster 2` splits every tile between two blocks.
 * `--check` runs each under the checker, on a simulator, and fails it on a finding.
 * `--part 1/4` takes every fourth case, so that four processes can share the work.
 */

import { parseArgs } from "node:util";
import { cudaDeviceImitating, cudaTarget } from "@backend/cuda";
import { type Device, device } from "tilewright";
import { trial } from "../fuzz/trial.ts";
import { graphCases } from "../graphs/cases.ts";
import { floorCases } from "../graphs/floors.ts";
import { Skip } from "./case.ts";
import { inClusters } from "./clustered.ts";
import { caseLists } from "./index.ts";
import { kernelVariationCases } from "./kernel-library.ts";
import { tuningCases } from "./tuning.ts";

const options = {
  verbose: { type: "boolean" },
  check: { type: "boolean" },
  as: { type: "string" },
  cluster: { type: "string" },
  part: { type: "string", default: "1/1" },
} as const;
const { values, positionals } = parseArgs({ allowPositionals: true, options });
const [deviceName, ...patterns] = positionals;
const imitation = values.as ? cudaDeviceImitating(values.as) : undefined;
const chosen = imitation ?? device(deviceName);
if (values.cluster) inClusters(chosen, Number(values.cluster));
const filter = new RegExp(patterns.join("|"));

async function check(run: (device: Device) => unknown): Promise<unknown> {
  let result: unknown;
  const outcome = await trial(deviceName, async (checking) => {
    result = await run(values.cluster ? inClusters(checking, Number(values.cluster)) : checking);
  });
  if (outcome.kind !== "passed") throw outcome.error;
  return result;
}

const isImitated = ({ name }: { readonly name: string }): boolean =>
  imitation?.target.mmaInstructions.some((mma) => mma.name === name) ?? true;
for (const { name } of values.as ? cudaTarget(values.as).mmaInstructions.filter((mma) => !isImitated(mma)) : [])
  console.log(`SKIP ${name}: the card lacks this instruction, so its cases apply their scales by arithmetic`);

const [part, parts] = values.part.split("/").map(Number);

let [matched, passed, failed, skipped] = [0, 0, 0, 0];
for (const [list, cases] of Object.entries({
  ...caseLists,
  variations: kernelVariationCases,
  graphs: graphCases,
  tuning: tuningCases,
  floors: chosen.info ? floorCases : [],
})) {
  for (const { name, run } of cases) {
    const title = `${list}: ${name}`;
    if (!filter.test(title) || matched++ % parts !== part - 1) continue;
    if (values.verbose) console.error(title);
    try {
      const result = await (values.check ? check(run) : run(chosen));
      // A fault in a kernel whose result nothing read would otherwise be blamed on the next case.
      chosen.synchronize();
      if (result instanceof Skip) {
        console.log(`SKIP ${title}: ${result.reason}`);
        skipped++;
      } else passed++;
    } catch (error) {
      console.log(`FAIL ${title}: ${String(error).split("\n")[0]}`);
      if (values.verbose) console.error(error);
      failed++;
    }
  }
}
console.log(`${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ""}`);
process.exitCode = failed > 0 || passed === 0 ? 1 : 0;
