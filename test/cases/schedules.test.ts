/** A race may give the right values by luck, so these cases run under the checker too. */
import { checkingDevice, formatFinding } from "@backend/cpu";
import { cudaTarget } from "@backend/cuda";
import { cudaInstructionSet } from "@backend/cuda/sim";
import { describe, expect, test } from "vitest";
import { scheduleCases } from "./schedules.ts";
import { whileCases } from "./while.ts";

/** The checker takes an atomic for a write, so it reports the blocks that meet at a work queue's counter. */
const isBetweenAtomics = (finding: string): boolean => finding.match(/\(thread\.atomic at /g)?.length === 2;

describe.each(["sm_80", "sm_90a"].map(cudaTarget))("the checker finds nothing on $name", (target) => {
  test.each([...scheduleCases, ...whileCases])("$name", ({ run }) => {
    const device = checkingDevice(target, cudaInstructionSet(target));
    run(device);
    expect(device.results.findings.map(formatFinding).filter((finding) => !isBetweenAtomics(finding))).toEqual([]);
  });
});
