/** AMD with no card: the examples are simulated and checked. */
import { checkingDevice, formatFinding } from "@backend/cpu";
import { hipDialect, hipTarget, hipTargetNames, reportFor, whyNoHiprtc } from "@backend/hip";
import { hipInstructionSet } from "@backend/hip/sim";
import { arith, flow, parse, print } from "@core/ir";
import { alignedVariant } from "@core/runtime";
import { block, lower, schedule, thread } from "@dialect/gpu-layout";
import { compareWithReference, exampleArguments } from "@frontend/tracer";
import { device } from "tilewright";
import { describe, expect, test } from "vitest";
import { matmul } from "../../examples/matmul.ts";
import { examples, needsHopper, staticOf } from "../examples.ts";
import { products, productsFor } from "./products.ts";
import { programOf } from "./programs.ts";

describe.each(examples.filter(({ name }) => !needsHopper.includes(name)))("$name", ({ example, examples }) => {
  describe.each(["sim:gfx942", "sim:gfx1100"])("on %s", (name) => {
    test.each(examples)("agrees with its reference at %j", (sizes) => {
      const comparisons = compareWithReference(example, exampleArguments(example, sizes, device(name)), device(name));
      expect(new Set(Object.values(comparisons).map(({ firstMismatch }) => firstMismatch))).toEqual(
        new Set([undefined]),
      );
    });
  });
});

test.each(examples.filter(({ name }) => needsHopper.includes(name)))(
  "$name is refused, by what it needs",
  ({ example }) => {
    expect(() => programOf(example, "gfx942")).toThrow(/gfx942 has no warp roles.*\n {2}--> .*examples/);
  },
);

test("a cluster is refused by name", () => {
  expect(() => programOf(matmul({ cluster: 2 }), "gfx1100")).toThrow("gfx1100 has no clusters of 2 blocks");
});

describe.each(hipTargetNames)("on %s", (arch) => {
  test.each(productsFor(arch))("the checker finds no fault and no bank conflict in $name", ({ subject, small }) => {
    const target = hipTarget(arch);
    const checking = checkingDevice(target, hipInstructionSet(target));
    subject(exampleArguments(subject, small, checking), checking);
    expect(checking.results.findings.map(formatFinding)).toEqual([]);
    expect(checking.results.bankConflicts).toEqual([]);
  });
});

test.each(["schedule", "thread"] as const)("attention's %s dump parses back", (until) => {
  const [{ subject, small }, target] = [products[1], hipTarget("gfx1100")];
  const program = subject.program(target, staticOf(subject, small));
  const text = print(lower(program, alignedVariant(subject.signature), target, { until }).program);
  const dialects = [
    arith.arithDialect,
    flow.flowDialect,
    block.blockDialect,
    schedule.scheduleDialect,
    thread.threadDialect,
    hipDialect,
  ];
  expect(print(parse(text, dialects))).toBe(text);
});

test.skipIf(whyNoHiprtc()).each(["gfx942", "gfx1100"])("on %s, a kernel keeps to a cap on its registers", (arch) => {
  const registers = (subject: unknown) => reportFor(programOf(subject, arch), hipTarget(arch)).kernels[0].registers;
  const kernel = matmul({ bm: 128, bn: 128, bk: 32, warps: 4 });
  expect(registers(kernel)).toBeGreaterThan(96);
  expect(registers(kernel.withOptions({ maxRegisters: 96 }))).toBeLessThanOrEqual(96);
});
