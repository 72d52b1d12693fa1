/** What the compiler chooses for a kernel that states nothing, and what its report then says. */
import { arith, constantOf, type Operation } from "@core/ir";
import { schedule, thread } from "@dialect/gpu-layout";
import { bf16, f16, f32, i8, i32, kernel, T, type Tile, type View } from "tilewright";
import { expect, test } from "vitest";
import {
  banded,
  chained,
  chunked,
  routedProduct,
  scaledRows,
  transposedProduct,
  twoProducts,
} from "../cases/defaults.ts";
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

type Guard = (points: readonly Tile[], lengths: View) => { steps?: Tile; runs?: Tile };

test.each<[string, Guard, boolean]>([
  ["its points are alike", () => ({}), true],
  ["whole rows of points may be left out", ([, n], lengths) => ({ runs: lengths.at(n).gt(0) }), true],
  ["any point may be left out", ([m], lengths) => ({ runs: lengths.at(m).gt(0) }), false],
  ["its loops differ in length", ([, n]) => ({ steps: n }), false],
  ["it has an atomic", (_, lengths) => ({ runs: T.atomicAdd(lengths.at(0), 1).gt(0) }), false],
])("whether a grid that fills its multiprocessors is persistent, if %s", (_, guard, expected) => {
  const parameters = { a: T.input(f16, ["M", "K"]), lengths: T.inout(i32, ["M"]), c: T.output(f32, ["M", "M"]) };
  const gram = kernel("gram", parameters, ({ a, lengths, c }, { M, K }) => {
    for (const point of T.grid([M.div(128), M.div(128)], { warps: 8 })) {
      const { steps = K.div(64), runs = K.gt(0) } = guard(point, lengths);
      T.if(runs, () => {
        const sum = T.fragment(f32, [128, 128]);
        for (const k of T.pipelined(steps)) {
          const [left, right] = point.map((at) => T.shared(a.tile([at, k], [128, 64])));
          sum.set(T.gemm(left, right.transposed, { add: sum }));
        }
        T.copy(sum, c.tile(point, [128, 128]));
      });
    }
  });
  expect(loweredKernel("schedule", gram, "sm_90a").findAll(thread.Launch)[0].persistent).toBe(expected);
});

test.each([f32, i8])("a result becomes a left factor of %o where it is", (dtype) => {
  const program = loweredKernel("thread", twoProducts(dtype), "sm_90a");
  expect(outline(program, /shuffle/)).toBe("");
  expect(notesIn(program)).not.toContain("through shared memory");
});

test("a product's pairs are regrouped into the longest atomic sums", () => {
  const atomics = loweredKernel("thread", routedProduct(8, f32), "sm_90a").findAll(thread.Atomic);
  expect(new Set(atomics.map(({ value }) => thread.lengthOf(value.type)))).toEqual(new Set([4]));
});

test("copies outside a pipeline all start before the first is waited for", () => {
  expect(outline(loweredKernel("schedule", chained, "sm_90a"), /_copy|start_dot/)).toBe(
    "for { start_copy start_copy start_copy await_copy(2) await_copy(1) start_dot await_copy(0) start_dot }",
  );
});

test("a copy starts before a load is waited for, and a chain of products prefetches for a later point", () => {
  const stepsOf = (program: Operation): string => outline(program, /start_copy|prefetch|load|start_dot/);
  expect(stepsOf(loweredKernel("schedule", chunked, "sm_90a"))).toMatch(
    /^load start_copy (load )+prefetch prefetch start_dot start_dot$/,
  );
  const alone = chunked.withOptions({ shareMultiprocessors: false });
  for (const each of [alone, twoProducts(f16)])
    expect(stepsOf(loweredKernel("schedule", each, "sm_90a"))).not.toContain("prefetch");
});

test.each<[string, (x: View, point: readonly Tile[]) => View[], number]>([
  ["as its tiles lie", (x, [c, h]) => [x.tile([c, h], square)], 5],
  ["as written, if its copies disagree", (x, [c, h]) => [x.tile([c, h], square), x.tile([h, c], square)], 3],
  ["as written, if points share a tile", (x, [c, h]) => [x.tile([c, h], square), x.tile([0, h], square)], 3],
])("a grid with no loop is walked %s", (_, tilesOf, fastestExtent) => {
  const parameters = { x: T.input(f16, [192, 320]), y: T.output(f16, [192, 320]) };
  const add = kernel("add", parameters, ({ x, y }) => {
    for (const point of T.grid([3, 5])) {
      const tiles = tilesOf(x, point).map((tile) => T.shared(tile).load());
      y.tile(point, square).set(tiles.reduce((a, b) => a.add(b)));
    }
  });
  const [fastest] = loweredKernel("schedule", add, "sm_90a").findAll(arith.Rem);
  expect(constantOf(fastest.right)).toBe(fastestExtent);
});

test("a mask of diagonal blocks divides no position", () => {
  const divisions = loweredKernel("thread", chunked, "sm_90a").findAll(arith.Div);
  expect(divisions.filter(({ result }) => result.type instanceof thread.VectorType)).toEqual([]);
});

test.each([
  ["four warps share each box, whose rows are then 128 bytes", 128, 128, [2, [64, 64]]],
  ["a warp with one box keeps it to itself", 128, 64, [8, [16, 64]]],
])("of a transposed result, %s", (_, rows, columns, expected) => {
  const [staging] = loweredKernel("schedule", transposedProduct(rows, columns), "sm_90a").findAll(schedule.Staging);
  expect([staging.warps, staging.result.type.shape]).toEqual(expected);
});

test.each([
  ["only products read", (x: View): View | Tile => x, true],
  ["threads load from", (x: View): View | Tile => x.load().neg(), false],
])("whether a cluster releases with no fence a shared factor that %s", (_, use, isUnfenced) => {
  const parameters = { a: T.input(f16, [64, "K"]), b: T.input(f16, [256, "K"]), c: T.output(f32, [64, 256]) };
  const paired = kernel("paired", parameters, ({ a, b, c }, { K }) => {
    for (const _ of T.grid([1], { cluster: 2 })) {
      const sum = T.fragment(f32, [64, 256]);
      for (const k of T.pipelined(K.div(64))) {
        const [left, right] = [T.shared(a.tile([0, k], square)), T.shared(b.tile([0, k], [256, 64]))];
        sum.set(T.gemm(use(left), right.transposed, { add: sum }));
      }
      T.copy(sum, c);
    }
  });
  const arrivals = loweredKernel("thread", paired, "sm_90a").nested.filter(({ name }) => name.endsWith("arrive_at"));
  expect(new Set(arrivals.map(({ attributes }) => attributes.forBlock === true))).toEqual(new Set([isUnfenced]));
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
  expect(engines[0].channel).toBe(engines[1].channel);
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
