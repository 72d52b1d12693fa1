import { mkdtempSync, readdirSync, rmSync, truncateSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cudaTarget, generateCuda } from "@backend/cuda";
import { alignedVariant } from "@core/runtime";
import { blockPasses } from "@dialect/gpu-layout";
import { f32, kernel, T } from "tilewright";
import { afterEach, beforeEach, expect, test, vi } from "vitest";

const hopper = cudaTarget("sm_90a");
const firstPass = vi.spyOn(blockPasses[0], "run");
let folder = "";

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "tilewright-"));
  vi.stubGlobal("tilewrightBuild", "one");
  vi.stubEnv("TILEWRIGHT_CACHE", folder);
  vi.stubEnv("TILEWRIGHT_VERIFY", "0");
});
afterEach(() => {
  vi.unstubAllGlobals();
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

const shift = (constant) =>
  kernel("shift", { x: T.inout(f32, ["N"]), by: T.scalar(f32) }, ({ x, by }, { N }) => {
    T.require(N.mod(64).eq(0), "whole tiles only");
    for (const [at] of T.grid([N.div(64)])) {
      const tile = x.tile([at.mul(64)], [64]);
      T.print("before", tile.load());
      tile.set(tile.add(by).add(constant));
    }
  });

/** Traced at one line, as a program's second run would be. */
function generate({ constant = 0, target = hopper, alignment = 16 } = {}) {
  const made = shift(constant);
  const variant = alignedVariant(made.signature).map((facts) => ({ ...facts, alignment }));
  firstPass.mockClear();
  const generated = generateCuda(made.program(target), variant, target);
  return { ...generated, ranPasses: firstPass.mock.calls.length > 0 };
}

test("a kernel that was met runs no pass, and has the same source and plan", () => {
  const [first, second] = [generate(), generate()];
  expect([first.ranPasses, second.ranPasses]).toEqual([true, false]);
  expect(second.source).toBe(first.source);
  expect(Array.from(second.origins, (origin) => origin?.line)).toEqual(first.origins.map((origin) => origin?.line));
  expect(second.plan.kernels).toEqual(first.plan.kernels);
  expect(second.plan.kernels[0].parameters.some(({ dtype }) => dtype === f32)).toBe(true);
  expect(second.plan.journal.messages[0].dtypes[0]).toBe(f32);

  const launch = vi.fn();
  const call = (size) => second.plan.run([{ strides: [1] }, 1.5, { strides: [1] }, size], launch);
  call(640);
  expect(launch).toHaveBeenCalledWith(0, 10, expect.arrayContaining([1.5]));
  expect(() => call(65)).toThrow(/whole tiles only\n.*source-cache.test.ts:\d+/);
});

test.each([
  ["a constant", { constant: 1 }],
  ["the sign of a zero", { constant: -0 }],
  ["the target", { target: cudaTarget("sm_80") }],
  ["the size of the card", { target: { ...hopper, multiprocessors: 114 } }],
  ["the alignment of a tensor", { alignment: 4 }],
])("a change of %s is a miss", (_, change) => {
  generate();
  expect(generate(change).ranPasses).toBe(true);
});

test.each([
  ["in another build", () => vi.stubGlobal("tilewrightBuild", "two")],
  ["with a dump", () => vi.stubEnv("TILEWRIGHT_DUMP", "1") && vi.spyOn(console, "error").mockReturnValue()],
  ["for a damaged entry", () => truncateSync(join(folder, "sources", readdirSync(join(folder, "sources"))[0]), 99)],
])("the passes run again %s", (_, change) => {
  const { source } = generate();
  change();
  expect(generate()).toMatchObject({ source, ranPasses: true });
});

test("a checkout's source keeps nothing", () => {
  vi.unstubAllGlobals();
  generate();
  expect(readdirSync(folder)).toEqual([]);
});
