import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { required } from "@core/runtime";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { nvrtc, whyNoNvrtc } from "./libraries.ts";
import { compileCuda, compileCudaAsync } from "./nvrtc.ts";
import { reportFor } from "./report.ts";

const limits = { sharedBytesPerSm: 228 * 1024, registersPerSm: 65536, warpsPerSm: 64, blocksPerSm: 32 };
const target = { name: "sm_90a", waveSize: 32, sharedBytes: 227 * 1024, limits };
const kernel = (body: string) => `extern "C" __global__ void probe(volatile float* x) { ${body} }`;
const generated = (body: string) => ({
  source: kernel(body),
  plan: { kernels: [{ name: "probe", threads: 128, sharedBytes: 100 * 1024, notes: ["2 stages"] }] },
});

let folder: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  vi.stubEnv("TILEWRIGHT_CACHE", folder);
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

test("with no NVRTC, one line says so, and a report has the plan's figures alone", () => {
  vi.stubEnv("CUDA_HOME", folder);
  expect(whyNoNvrtc()).toMatch(/^(NVRTC was not found: CUDA_HOME is |the native addon is not built).*$/);
  expect(reportFor(generated(""), target).kernels).toMatchObject([
    { registers: null, spillBytes: null, blocksPerSm: null, sharedBytes: 102_400, notes: ["2 stages"] },
  ]);
});

describe.skipIf(whyNoNvrtc())("with NVRTC", () => {
  test.each(["sm_80", "sm_90a"])("source becomes a cubin and PTX for %s, off the thread", async (arch) => {
    const { cubin, ptx } = await compileCudaAsync(kernel("*x = 1;"), arch);
    expect(Buffer.from(cubin).toString("latin1", 0, 4)).toBe("\x7fELF");
    expect(ptx).toContain(`.target ${arch}`);
  });

  test("the same source is compiled once, and a changed constant again", () => {
    const compile = vi.spyOn(required(nvrtc.open()), "compile");
    const [first, changed, again] = [11, 12, 11].map((value) => compileCuda(kernel(`*x = ${value};`), "sm_80"));
    expect(compile).toHaveBeenCalledTimes(2);
    expect([again.ptx, again.kernels]).toEqual([first.ptx, first.kernels]);
    expect(changed.ptx).not.toBe(first.ptx);
  });

  test("a failure carries the compiler's log", async () => {
    expect(() => compileCuda(kernel("*y = 1;"), "sm_80")).toThrow('identifier "y" is undefined');
    await expect(compileCudaAsync(kernel("*z = 1;"), "sm_80")).rejects.toThrow('identifier "z" is undefined');
  });

  test("spills are counted", () => {
    const body = `float a[64];
      _Pragma("unroll") for (int i = 0; i < 64; i++) a[i] = x[i];
      _Pragma("unroll") for (int i = 0; i < 64; i++) x[i] = a[63 - i];`;
    const resources = compileCuda(kernel(body), "sm_80", ["--maxrregcount=32"]).kernels.get("probe");
    expect(resources?.registers).toBe(32);
    expect(resources?.spillBytes).toBeGreaterThanOrEqual((64 - 32) * 4);
  });

  test("a report adds static shared memory, and passes on what ptxas only mentions", () => {
    const body = `__shared__ volatile float s[256]; asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
      s[threadIdx.x] = *x; *x = s[0];`;
    expect(reportFor(generated(body), target).kernels).toMatchObject([
      { sharedBytes: 101 * 1024, blocksPerSm: 2, warnings: [expect.stringContaining("'setmaxnreg' ignored")] },
    ]);
  });
});

test.each([
  ["12.2", "sm_80", "NVRTC is 12.2, and sm_80 needs 12.4 or later"],
  ["12.4", "sm_90a", undefined],
  ["12.4", "sm_120", "NVRTC is 12.4, and sm_120 needs 12.8 or later"],
  ["12.10", "sm_100", undefined],
  ["13.0", "sm_120", undefined],
])("NVRTC %s and %s", (version, target, reason) => {
  using _ = vi.spyOn(nvrtc, "open").mockReturnValue({ value: { version: () => version } });
  expect(whyNoNvrtc(target)).toBe(reason);
});
