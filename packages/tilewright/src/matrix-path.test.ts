import { simulatorDevice } from "@backend/cpu";
import { thread } from "@dialect/gpu-layout";
import { expect, test } from "vitest";
import { backendFor } from "./backends.ts";
import { faultInMatrixPath, trialsFor } from "./matrix-path.ts";

function simulated(name, spoil = (target) => target) {
  const backend = backendFor(name);
  return simulatorDevice(spoil(backend.target(name)), backend.instructionSet(backend.target(name)));
}

test("the self-test passes a sound target", () => {
  expect(faultInMatrixPath(simulated("sm_120a"))).toBeUndefined();
});

test("it finds scales that we have put in the wrong lanes", () => {
  const misread = (mma) => {
    const a = mma.scales?.a.mapBases(mma.scales.a.shape, ([row, k]) => [{ 1: 8, 8: 1 }[row] ?? row, k]);
    return a ? { ...mma, scales: { ...mma.scales, a } } : mma;
  };
  const device = simulated("sm_120a", (target) => ({
    ...target,
    mmaInstructions: target.mmaInstructions.map(misread),
  }));
  const trials = trialsFor(device.target).filter(([name]) => name.includes("mxfp8"));
  expect(faultInMatrixPath(device, trials)).toMatch(/^in the product of mxfp8, c\[\d+, \d+\] is /);
});

test("it finds a tensor core whose fragments we have misread", () => {
  const misread = (mma) => ({
    ...mma,
    issue: { ...mma.issue, multiply: (builder, a, b, sum) => mma.issue.multiply(builder, a, swapped(builder, b), sum) },
  });
  const swapped = (builder, b) => builder.value(thread.Pick, { sources: [b], indices: [1, 0, 2, 3] }, b.type);
  const device = simulated("sm_120a", (target) => ({
    ...target,
    mmaInstructions: target.mmaInstructions.map(misread),
  }));
  expect(faultInMatrixPath(device)).toMatch(/^in the product of f16, c\[0, 0\] is /);
});
