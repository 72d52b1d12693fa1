/** AMD with no card: the examples are simulated and checked for gfx942, and hipRTC compiles what was simulated. */
import { checkingDevice, formatFinding, SimulatorDevice } from "@backend/cpu";
import { generateHip, hipTarget, reportFor, whyNoHiprtc } from "@backend/hip";
import { hipInstructionSet } from "@backend/hip/sim";
import type { Operation } from "@core/ir";
import { alignedVariant, type Executable, type KernelReport, type Variant } from "@core/runtime";
import { compareWithReference, exampleArguments, type Kernel } from "@dialect/gpu-layout/lang";
import { describe, expect, test } from "vitest";
import { causalAttention } from "../examples/attention.ts";
import { chunkScan } from "../examples/mamba-chunk-scan.ts";
import { matmul } from "../examples/matmul.ts";
import { caseLists } from "./cases/index.ts";

const target = hipTarget("gfx942");
const noHiprtc = whyNoHiprtc() !== undefined;

const compiled = (program: Operation, variant: Variant): readonly KernelReport[] =>
  reportFor(generateHip(program, variant, target), target).kernels;

/** Kernels of different parameters have no type in common. */
const examples: readonly (readonly [string, unknown])[] = [
  ["matmul", matmul()],
  ["attention", causalAttention()],
  ["chunk scan", chunkScan()],
];

describe.each(examples)("%s on gfx942", (_, example) => {
  const kernel = example as Kernel;
  const [sizes] = kernel.options.examples ?? [];
  const reportOf = (configured: Kernel): KernelReport =>
    compiled(configured.program(target, sizes), alignedVariant(configured.signature))[0];

  test("agrees with its reference in the simulator, where the checker finds nothing", () => {
    const device = checkingDevice(target, hipInstructionSet);
    const comparisons = compareWithReference(kernel, exampleArguments(kernel, sizes, device), device);
    expect(Object.values(comparisons)).toMatchObject([{ mismatches: 0 }]);
    expect(device.results.findings.map(formatFinding)).toEqual([]);
  });

  test.skipIf(noHiprtc)("compiles to MFMA, with no scratch memory", () => {
    const { spillBytes, blocksPerSm, notes } = reportOf(kernel);
    expect(spillBytes).toBe(0);
    expect(blocksPerSm).toBeGreaterThan(0);
    expect(notes.join("\n")).toContain("the product uses mfma");
  });

  test.skipIf(noHiprtc)("keeps to a cap on its registers", () => {
    expect(reportOf(kernel).registers).toBeGreaterThan(96);
    expect(reportOf(kernel.withOptions({ maxRegisters: 96 })).registers).toBeLessThanOrEqual(96);
  });
});

test("plain copies get two stages, though more would fit", () => {
  const kernel = matmul({ bm: 64, bn: 64, bk: 16, warps: 4 });
  const [{ notes }] = generateHip(kernel.program(target, {}), alignedVariant(kernel.signature), target).plan.kernels;
  expect(notes).toContainEqual(expect.stringContaining("the pipeline has 2 stages"));
  expect(notes).not.toContainEqual(expect.stringContaining("a faster way"));
});

class CompilingSimulator extends SimulatorDevice {
  readonly reports: KernelReport[] = [];

  override load(program: Operation, variant: Variant): Executable {
    this.reports.push(...compiled(program, variant));
    return super.load(program, variant);
  }
}

/** hipRTC takes half a second over the smallest kernel, so only one case in this many is compiled. */
const sampling = 6;

describe.skipIf(noHiprtc)("hipRTC", () => {
  test.each(Object.keys(caseLists))("compiles a sample of the cases of %s", (list) => {
    const device = new CompilingSimulator(target, hipInstructionSet);
    for (const { run } of caseLists[list].filter((_, at) => at % sampling === 0)) run(device);
    expect(device.reports).not.toEqual([]);
    expect(device.reports.map(({ registers }) => registers)).not.toContain(null);
  });
});
