import { checkingDevice, formatFinding } from "@backend/cpu";
import { cudaDeviceImitating, cudaTarget, whyNoCuda, whyNoNvrtc } from "@backend/cuda";
import { cudaInstructionSet } from "@backend/cuda/sim";
import { whyNoHip } from "@backend/hip";
import { type Device, device } from "tilewright";
import { describe, expect, test } from "vitest";
import { type Case, caseLists } from "./index.ts";

/** A race may give the right values by luck, so these lists run under the checker, which computes the values too. */
const racy = ["schedules", "while", "atomics", "roles", "sums", "defaults", "selection"];
const checkedLists: Readonly<Record<string, readonly string[]>> = {
  "sim:sm_80": racy,
  "sim:sm_100a": racy,
  "sim:sm_120a": racy,
  "sim:sm_90a": [...racy, "tuned"],
};

async function check({ run }: Case, { target: { name } }: Device): Promise<void> {
  const checking = checkingDevice(cudaTarget(name), cudaInstructionSet(cudaTarget(name)));
  await run(checking);
  expect(checking.results.findings.map(formatFinding)).toEqual([]);
}

/** With `every`, only one case in so many runs. */
function testOn(name: string, open: () => Device, isMissing = false, every = 1): void {
  describe.skipIf(isMissing).each(Object.entries(caseLists))(`%s on ${name}`, (list, cases) => {
    const isChecked = checkedLists[name]?.includes(list);
    for (const each of cases.filter((_, at) => at % every === 0))
      test(each.name, () => (isChecked ? check(each, open()) : each.run(open())));
  });
}

test("the lists to check exist", () => {
  expect(Object.keys(caseLists)).toEqual(expect.arrayContaining(Object.values(checkedLists).flat()));
});

// Where there is NVRTC, source.test.ts runs every case on the reference device.
if (whyNoNvrtc()) testOn("reference", () => device("reference"));
for (const name of ["cpu", "sim:sm_80", "sim:sm_90a", "sim:gfx942"]) testOn(name, () => device(name));
for (const name of ["sim:sm_75", "sim:sm_100a", "sim:sm_120a"]) testOn(name, () => device(name), false, 10);

testOn("hip", () => device("hip"), whyNoHip() !== undefined);

testOn("cuda", () => device("cuda"), whyNoCuda() !== undefined);
for (const other of ["compute_75", "sm_80", "sm_120a"]) {
  let imitation: Device | undefined;
  testOn(`cuda as ${other}`, () => (imitation ??= cudaDeviceImitating(other)), whyNoCuda() !== undefined);
}
