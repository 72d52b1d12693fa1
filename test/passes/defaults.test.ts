/** What the compiler chooses for a kernel that states nothing, and what its report then says. */
import { arith } from "@core/ir";
import { schedule, thread } from "@dialect/gpu-layout";
import { bf16, f16, f32, i32, kernel, T } from "tilewright";
import { expect, test } from "vitest";
import { banded, chained, routedProduct, scaledRows } from "../cases/defaults.ts";
import { hopper, lowered, loweredKernel, notesIn, outline, square } from "./lowered.ts";

test("a short loop leaves room for other blocks, unless it is told not to", () => {
  const [shared, whole] = [banded, banded.withOptions({ shareMultiprocessors: false })].map(
    (each) => loweredKernel("schedule", each, "sm_90a").findAll(thread.Launch)[0],
  );
  expect([shared.persistent, shared.registers, shared.warps]).toEqual([true, 96, 5]);
  expect(4 * (shared.sharedBytes + 1024)).toBeLessThanOrEqual(228 * 1024);
  expect(shared.notes.join()).toContain("room for 4 blocks on a multiprocessor, since its loop takes at most 2 steps");
  expect([whole.persistent, whole.notes.join()]).toEqual([false, expect.stringContaining("has 8 stages")]);
});

test("copies outside a pipeline all start before the first is waited for", () => {
  expect(outline(loweredKernel("schedule", chained, "sm_90a"), /_copy|start_dot/)).toBe(
    "for { start_copy start_copy start_copy await_copy(2) await_copy(1) start_dot await_copy(0) start_dot }",
  );
});

test("a gather leaves the other factor its TMA, and both are the producer's", () => {
  const routed = routedProduct(8, f32);
  const program = loweredKernel("schedule", routed, "sm_90a");
  expect(program.findAll(schedule.CopyAsync).map(({ engine }) => engine)).toEqual(["bulk"]);
  expect(notesIn(program)).toMatch(/8 warps compute .* and 4 warps copy/);
  expect(notesIn(loweredKernel("schedule", routed.withOptions({ gatherInProducer: false }), "sm_90a"))).toMatch(
    /defaults.ts:\d+:\d+: this grid's copies do not use TMA, since gatherInProducer is off/,
  );
});

test("a narrow tile of scales goes by TMA, or else says why not", () => {
  const engines = loweredKernel("schedule", scaledRows(2), "sm_90a").findAll(schedule.CopyAsync);
  expect(engines.map(({ engine }) => engine)).toEqual(["bulk", "bulk"]);
  expect(notesIn(loweredKernel("schedule", scaledRows(4), "sm_90a", { facts: { alignment: 4 } }))).toContain(
    "each thread issues its part of this copy, and not TMA, since the rows of scales are not aligned to 16 bytes",
  );
});

test.each([
  ["sm_90a", f32, 4],
  ["sm_90a", bf16, 8],
  ["sm_80", f16, 2],
  ["sm_80", f32, 1],
])("on %s, sums of %o into gathered rows are vectors of %i", (target, dtype, length) => {
  const parameters = { rows: T.input(i32, [16, 1]), x: T.input(dtype, [16, 64]), y: T.inout(dtype, ["M", 64]) };
  const add = kernel("add", parameters, ({ rows, x, y }) => {
    for (const _ of T.grid([1])) T.accumulate(y.at(rows, T.iota([64])), x);
  });
  const atomics = loweredKernel("thread", add, target).findAll(thread.Atomic);
  expect(new Set(atomics.map(({ value }) => thread.lengthOf(value.type)))).toEqual(new Set([length]));
});

test("a join of registers selects nothing", () => {
  const program = lowered(
    "thread",
    ({ x, y, out }) => {
      const [even, odd] = [x, y].map((view) => view.tile([0, 0], square).to(f32));
      out.tile([0, 0], [64, 128]).set(T.reshape(T.join(even, odd), [64, 128]));
    },
    hopper,
  );
  expect(program.findAll(arith.Select).filter(({ result }) => result.type.kind !== "scalar")).toEqual([]);
});
