/** choose-instructions, assign-layouts, expand-exchanges and plan-stores: when elements change threads. */
import { schedule, thread } from "@dialect/gpu-layout";
import { f16, f32, index, T } from "tilewright";
import { describe, expect, test } from "vitest";
import { hopper, lowered, notesIn, outline, type Scope, type Setting, square } from "./lowered.ts";

const product = ({ x, y }: Scope, [m, n, k] = [64, 64, 64]) =>
  T.gemm(T.shared(x.tile([0, 0], [m, k])), T.shared(y.tile([0, 0], [k, n])));

describe("a product uses", () => {
  test.each<[string, Setting, [number, number, number]]>([
    ["wgmma", hopper, [64, 64, 64]],
    ["mma.sync, since wgmma needs a multiple of 4 warps", { ...hopper, warps: 2 }, [64, 64, 64]],
    ["mma.sync, since wgmma needs M×N×K in multiples of 64×16×16, not 32×64×64", hopper, [32, 64, 64]],
    ["scalar multiply-adds, since mma.sync needs M×N×K in multiples of 16×8×16, not 64×64×40", {}, [64, 64, 40]],
  ])("%s", (choice, setting, shape) => {
    const body = (scope: Scope) => T.copy(product(scope, shape), scope.out.tile([0, 0], [shape[0], shape[1]]));
    expect(notesIn(lowered("schedule", body, setting))).toContain(`the product uses ${choice}`);
  });
});

describe("conversions through shared memory", () => {
  const converts = (body: (scope: Scope) => void) =>
    /changes its layout/.test(notesIn(lowered("schedule", body, hopper)));

  test("none between a product and the next one's left operand", () => {
    const chain = (scope: Scope) => {
      const right = T.shared(scope.y.tile([1, 0], square));
      T.copy(T.gemm(product(scope).to(f16), right), scope.out.tile([0, 0], square));
    };
    expect(converts(chain)).toBe(false);
  });

  test("none for a mask that is wanted in two layouts, which is computed twice", () => {
    const masked = (scope: Scope) => {
      const mask = T.iota(square, 0).lt(T.iota(square, 1));
      T.copy(mask.select(product(scope), 0), scope.out.tile([0, 0], square));
      T.copy(mask.select(scope.fixed.tile([0, 0], square), 0), scope.out.tile([1, 0], square));
    };
    expect(converts(masked)).toBe(false);
  });

  test("one where a product meets its own transpose", () => {
    const symmetric = (scope: Scope) => {
      const result = product(scope);
      T.copy(result.add(result.transposed), scope.out.tile([0, 0], square));
    };
    expect(converts(symmetric)).toBe(true);
  });
});

test.each([
  ["stays in each warp along its rows", 1, "store"],
  ["goes through shared memory across the warps", 0, "store load store"],
])("a product's reduction %s", (_, axis, steps) => {
  const body = (scope: Scope) => T.copy(product(scope).sum(axis), scope.out.tile([0, 0], square.with(axis, 1)));
  expect(outline(lowered("layout", body, hopper), /load|store/)).toBe(steps);
});

test("lanes share out the reading of many warps' partial sums", () => {
  const body = ({ x, out }: Scope) => out.tile([0, 0], [1, 64]).set(x.tile([0, 0], [512, 64]).to(f32).sum(0));
  const read = lowered("thread", body, { warps: 16 }).findAll(thread.LoadShared);
  // A thread has 8 columns. Four lanes have the same ones, and each reads those of 4 warps.
  expect(read.reduce((bytes, { result }) => bytes + thread.bytesOf(result.type), 0)).toBe(8 * 4 * 4);
});

test("lanes that each have many totals halve them at each exchange", () => {
  const body = ({ x, out }: Scope) => out.tile([0, 0], [32, 1]).set(x.tile([0, 0], [32, 256]).to(f32).sum(1));
  const shuffled = lowered("thread", body).findAll(thread.Shuffle);
  // A warp has 8 rows. Shuffling every total at each of the 5 steps would move 40 words.
  expect(shuffled.reduce((words, { result }) => words + thread.bytesOf(result.type) / 4, 0)).toBeLessThanOrEqual(
    4 + 2 + 1 + 1 + 1 + 8,
  );
});

test.each([
  ["moves a vector where the last coordinate counts up from a multiple of it", 0, 8],
  ["moves single elements where that starts anywhere", 1, 2],
])("a gather from a shared buffer %s", (_, start, bytes) => {
  const body = ({ x, out }: Scope) => {
    const rows = T.iota([64, 1], 0).mul(5).rem(64);
    const gathered = T.shared(x.tile([0, 0], square)).at(rows, T.iota([1, 32], 1).add(start));
    out.tile([0, 0], [64, 32]).set(gathered.load().to(f32));
  };
  const loads = lowered("thread", body).findAll(thread.LoadShared);
  expect(Math.max(...loads.map(({ result }) => thread.bytesOf(result.type)))).toBe(bytes);
});

describe("the bulk engine", () => {
  const stores = (body: (scope: Scope) => void, setting?: Setting) =>
    lowered("layout", body, { ...hopper, ...setting }).findAll(schedule.BulkStore).length;
  const storeAt = (row: (scope: Scope) => Parameters<Scope["out"]["at"]>[0] & object) => (scope: Scope) =>
    T.copy(product(scope), scope.out.tileAt([row(scope), 0], square));

  test("stores a product", () => {
    expect(stores(storeAt(({ point }) => point.mul(64)))).toBe(1);
  });

  test("stores boxes that are wholly before the tensor or wholly not, but none that may lie across its start", () => {
    expect(stores(storeAt(({ n }) => n.to(index).mul(64)))).toBe(1);
    expect(stores(storeAt(({ n }) => n.to(index).mul(8)))).toBe(0);
  });

  test("does not store where the block touches the tensor again", () => {
    const inPlace = (scope: Scope) => {
      const place = scope.out.tile([scope.point, 0], square);
      T.copy(product(scope).add(place), place);
    };
    expect(stores(inPlace)).toBe(0);
  });

  test.each([
    ["relaxed", 1],
    ["release", 0],
  ] as const)("stores only where no atomic may announce it: %s", (order, count) => {
    const announced = (scope: Scope) => {
      storeAt(({ point }) => point.mul(64))(scope);
      T.atomicAdd(scope.flag, 1, { order });
    };
    expect(stores(announced)).toBe(count);
  });

  test.each([
    ["stores from a loop that moves on", 64, 1],
    ["does not store from a loop whose tiles overlap", 32, 0],
  ])("%s", (_, step, count) => {
    const sliding = (scope: Scope) => {
      for (const row of T.serial(256, { step })) storeAt(() => row)(scope);
    };
    expect(stores(sliding)).toBe(count);
  });
});
