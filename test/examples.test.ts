/** Every kernel that `examples/` exports: its values on each device, its dumps, and what NVRTC makes of it. */
import * as cuda from "@backend/cuda";
import { arith, flow, parse, print } from "@core/ir";
import { alignedVariant } from "@core/runtime";
import { block, lower, schedule, thread } from "@dialect/gpu-layout";
import { compareWithReference, exampleArguments, type Kernel } from "@frontend/tracer";
import { device, f16, f32, kernel, T } from "tilewright";
import { describe, expect, test } from "vitest";
import { matmul } from "../examples/matmul.ts";
import { examples, needsHopper, type Sizes, staticOf, tracedSizes } from "./examples.ts";

const targets = ["sm_80", "sm_90a"];

/** `subject` is a `Kernel` of any parameters. */
function compile(subject: unknown, targetName: string, sizes: Sizes = {}) {
  const [example, target] = [subject as Kernel, cuda.cudaTarget(targetName)];
  const generated = cuda.generateCuda(example.program(target, sizes), alignedVariant(example.signature), target);
  const { ptx, log } = cuda.compileCuda(generated.source, targetName, cuda.optionsFor(generated));
  return { source: generated.source, ptx, log, report: cuda.reportFor(generated, target).kernels[0] };
}

function expectClean({ report, log, ptx }: ReturnType<typeof compile>): void {
  expect(report).toMatchObject({ spillBytes: 0, stackBytes: 0, warnings: [] });
  expect(log).not.toMatch(/warning/i);
  expect(ptx).not.toMatch(/\.func\b/);
}

test("the examples are found, each with sizes to check", () => {
  const checked = examples.filter(({ examples }) => examples.length > 0).map(({ name }) => name);
  expect(checked).toHaveLength(examples.length);
  expect(checked).toEqual(expect.arrayContaining(["matmul", "attention", "causalAttention", "chunkScan"]));
});

describe.each(examples)("$name", ({ name: exported, example, examples }) => {
  const able = needsHopper.includes(exported) ? ["sm_90a"] : targets;
  describe.each(["cpu", ...able.map((target) => `sim:${target}`)])("on %s", (name) => {
    test.each(examples)("agrees with its reference at %j", (sizes) => {
      const args = exampleArguments(example, sizes, device(name));
      const comparisons = Object.values(compareWithReference(example, args, device(name)));
      expect(new Set(comparisons.map(({ firstMismatch }) => firstMismatch))).toEqual(new Set([undefined]));
    });
  });

  describe.each(able)("for %s", (name) => {
    const dialects = [arith.arithDialect, flow.flowDialect, block.blockDialect];
    dialects.push(schedule.scheduleDialect, thread.threadDialect, cuda.cudaDialect);

    test.each(["block", "layout", "schedule", "thread"] as const)("its %s dump parses back", (until) => {
      const target = cuda.cudaTarget(name);
      const program = example.program(target, staticOf(example, examples[0]));
      const variant = alignedVariant(example.signature);
      const text = print(until === "block" ? program : lower(program, variant, target, { until }).program);
      expect(print(parse(text, dialects))).toBe(text);
    });

    test.skipIf(cuda.whyNoNvrtc()).each(tracedSizes(example))("NVRTC has no spill and no warning at %j", (sizes) => {
      expectClean(compile(example, name, sizes));
    });
  });
});

describe.skipIf(cuda.whyNoNvrtc())("in NVRTC", () => {
  test.each(cuda.cudaTargetNames.filter((name) => !targets.includes(name)))("the matmul is clean for %s", (name) => {
    expectClean(compile(matmul(), name));
  });

  const small = matmul({ bm: 128, bn: 64 });

  test.each(targets)("a register cap shows in the report and the PTX for %s", (name) => {
    const { report, ptx } = compile(small.withOptions({ maxRegisters: 96 }), name);
    expect(report.notes).toContain("registers are capped at 96 a thread");
    expect(report.registers).toBeLessThanOrEqual(96);
    expect(ptx).toMatch(/\.maxnreg 96\b/);
  });

  test.each([true, false])("registerHandOver = %s shows in the report and the PTX", (registerHandOver) => {
    const { report, ptx } = compile(small.withOptions({ registerHandOver }), "sm_90a");
    expect(report.notes.join("\n")).toContain(registerHandOver ? "hand over registers" : "keep their registers");
    expect(ptx.includes("setmaxnreg")).toBe(registerHandOver);
  });

  const forms = [1, 2, 4].flatMap((matrices) => [false, true].map((transposed) => ({ matrices, transposed })));
  test.each(forms)("ldmatrix of $matrices, transposed = $transposed, is forced inline", ({ matrices, transposed }) => {
    // Each warp loads that many 8×8 matrices of the bias, in the layout of the product that it is added to.
    const [rows, columns] = [16, 8 * matrices];
    const parameters = { x: T.input(f16, [64, 64]), out: T.output(f32, [rows, columns]) };
    const biased = kernel("biased", parameters, ({ x, out }) => {
      for (const _ of T.grid([1], { warps: 1 })) {
        const product = T.gemm(x.tile([0, 0], [rows, 16]).load(), x.tile([0, 0], [16, columns]).load());
        const bias = T.shared((transposed ? x.transposed : x).tile([0, 0], [8, columns]));
        T.copy(product.tile([0, 0], [8, columns]).add(bias), out.tile([0, 0], [8, columns]));
      }
    });
    const compiled = compile(biased, "sm_80");
    expectClean(compiled);
    expect(compiled.source).toContain("#define INLINE __device__ __forceinline__");
    expect(compiled.source).toMatch(
      new RegExp(`^INLINE .* ldmatrix_x${matrices}${transposed ? "_trans" : ""}_f16\\(`, "m"),
    );
    expect(compiled.ptx).toContain(`ldmatrix.sync.aligned.m8n8.x${matrices}${transposed ? ".trans" : ""}.shared`);
  });
});
