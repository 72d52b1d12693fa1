/** What is made of the benchmarks' rows: comparisons, summaries, floors and counts. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compileCuda, whyNoNvrtc } from "@backend/cuda";
import { compileHip, generateHip, hipTarget, whyNoHiprtc } from "@backend/hip";
import { alignedVariant } from "@core/runtime";
import { layerNorm } from "tilewright/kernels";
import { afterAll, describe, expect, test } from "vitest";
import { forbiddenSpills } from "../benchmarks/harness/compiled-run.ts";
import { countInstructions } from "../benchmarks/harness/instructions.ts";
import { compare, formatChange } from "../benchmarks/report/comparison.ts";
import { readResults, writeResults } from "../benchmarks/report/results.ts";
import { summarise } from "../benchmarks/report/table.ts";
import { floorOf } from "../packages/tilewright/src/floor.ts";
import { disassemble, whyNoLlvm } from "./hip/llvm.ts";

const folder = mkdtempSync(join(tmpdir(), "tilewright-"));
afterAll(() => rmSync(folder, { recursive: true }));

const card = "NVIDIA H100 80GB HBM3";
const timed = (speed, more = {}) => ({ name: "a", group: "g", peer: "cuBLAS", ours: 1, theirs: speed, ...more });
const usual = { launches: 1, registers: 128, occupancy: 0.25, spillBytes: 0, instructions: 1000 };
const compiled = (counts = {}, more = {}) => ({
  name: "a",
  target: "sm_90a",
  resources: { ...usual, ...counts },
  ...more,
});
const failed = { name: "a", group: "g", failure: "wrong" };

const changes = (before, after, more = {}) =>
  compare({ format: 1, rows: [before].flat(), ...more }, { format: 1, rows: [after].flat(), ...more }).map(
    formatChange,
  );

describe("a comparison", () => {
  test.each([
    [timed(1), timed(0.97), []],
    [timed(1), timed(0.95), ["worse  a: speed 1.000 → 0.950"]],
    [timed(1), timed(1.05), ["better a: speed 1.000 → 1.050"]],
    [timed(1, { noise: 0.06 }), timed(0.91, { noise: 0.08 }), []],
    [timed(1, { noise: 0.06 }), timed(0.89, { noise: 0.08 }), ["worse  a: speed 1.000 → 0.890"]],
    // A card that is slower for both sides is no regression.
    [timed(1), timed(2, { ours: 2 }), []],
    [timed(1), failed, ["worse  a: wrong"]],
    [failed, timed(1), ["better a: it no longer fails"]],
  ])("of times marks only what passes the noise: %#", (before, after, expected) => {
    expect(changes(before, after, { card })).toEqual(expected);
  });

  test.each([
    [{}, { registers: 136, instructions: 1050 }, []],
    [{}, { registers: 137 }, ["worse  a sm_90a: registers 128 → 137"]],
    [{}, { spillBytes: 4 }, ["worse  a sm_90a: spillBytes 0 → 4"]],
    [{ spillBytes: 100 }, { spillBytes: 120 }, []],
    [{ spillBytes: 100 }, {}, ["better a sm_90a: spillBytes 100 → 0"]],
    [
      {},
      { instructions: 900, launches: 2 },
      ["better a sm_90a: instructions 1000 → 900", "worse  a sm_90a: launches 1 → 2"],
    ],
  ])("of counts marks only what passes their slack: %j to %j", (before, after, expected) => {
    expect(changes(compiled(before), compiled(after))).toEqual(expected);
  });

  test("matches rows by name, target and options", () => {
    const others = [{ target: "sm_80" }, { options: { bm: 64 } }].map((more) => compiled({ registers: 255 }, more));
    expect(changes([compiled(), ...others], [...others, compiled()])).toEqual([]);
    expect(changes(compiled(), [compiled(), others[0]])).toEqual(["new    a sm_80: the older run lacks it"]);
  });

  test("refuses runs that it could only pass", () => {
    expect(() => compare({ card, rows: [timed(1)] }, { rows: [compiled()] })).toThrow(
      /with no card cannot be compared/,
    );
    expect(() => changes(compiled(), compiled({}, { name: "b" }))).toThrow(/no row in common/);
  });
});

test("a spill is forbidden only to the kernels named, and only on sm_90a", () => {
  const rows = [{}, { target: "sm_80" }, { name: "b" }].map((more) => compiled({ spillBytes: 8 }, more));
  expect(forbiddenSpills([compiled(), ...rows], [{ name: "a" }])).toEqual([rows[0]]);
});

test("a group has its geometric mean, and counts its failures", () => {
  const [summary, other] = summarise([timed(0.5), timed(8), failed, timed(3, { group: "h" })]);
  expect(summary).toEqual({ name: "g", speeds: [0.5, 8], geometricMean: expect.closeTo(2), failures: 1 });
  expect(other.geometricMean).toBeCloseTo(3);
});

test("the floor is set by bytes or by operations, whichever take longer", () => {
  expect(floorOf({ bytes: 3.35e9, flops: 1e9, bits: 16 }, card)).toBeCloseTo(1);
  expect([16, 8].map((bits) => floorOf({ bytes: 1e6, flops: 1978.9e9, bits }, card))).toEqual(
    [2, 1].map((ms) => expect.closeTo(ms)),
  );
  expect(floorOf({ bytes: 1, flops: 1, bits: 16 }, "another card")).toBeUndefined();
});

test("results are read back as they were written, but not in another format", () => {
  const results = { format: 1, card, rows: [timed(1.25, { name: "a < b", floor: 0.5 }), failed] };
  const [json, table, chart] = ["results.json", "table.txt", "chart.svg"].map((name) => join(folder, name));
  writeResults(folder, results);
  expect(readResults(json)).toEqual(results);
  expect(readFileSync(table, "utf8")).toMatch(/a < b .* 1\.250× +50%[\s\S]*\ng +1 +1\.250× +1\.250× +and 1 failed/);
  expect(readFileSync(chart, "utf8")).toMatch(/>a &#60; b<[\s\S]*>1\.250× cuBLAS<[\s\S]*>failed</);
  writeFileSync(json, JSON.stringify({ ...results, format: 2 }));
  expect(() => readResults(json)).toThrow(/format 1/);
});

test.skipIf(whyNoNvrtc())("a cubin's count grows by the instructions added", () => {
  const countWith = (stores) => {
    const source = `extern "C" __global__ void f(volatile int* x) { ${"*x = 0;".repeat(stores)} }`;
    return countInstructions(compileCuda(source, "sm_90a").cubin);
  };
  expect(countWith(72) - countWith(8)).toBe(64);
});

test.skipIf(whyNoHiprtc() || whyNoLlvm)("a code object's count is the disassembler's", async () => {
  const [kernel, target] = [layerNorm(), hipTarget("gfx942")];
  const generated = generateHip(kernel.program(target, { N: 197 }), alignedVariant(kernel.signature), target);
  const { codeObject } = compileHip(generated, target.name);
  expect(countInstructions(codeObject)).toBe((await disassemble(codeObject)).length);
});
