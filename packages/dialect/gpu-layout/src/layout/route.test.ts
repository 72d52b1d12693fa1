import { f16, f32, f64, i8 } from "@core/ir";
import { expect, test } from "vitest";
import { trafficOf } from "./banks.ts";
import { blockedLayout } from "./distributed.ts";
import type { Layout } from "./layout.ts";
import { describeRoute, routeBetween } from "./route.ts";
import { Spread } from "./spread.ts";
import { bestSwizzle } from "./swizzle.ts";

const square = [32, 32];
const oneWarp = (perThread: number[], lanes: number[], order = [1, 0]): Layout =>
  blockedLayout(square, { perThread, lanes, warps: [1, 1], order });
const [rowInLane, columnInLane] = [oneWarp([1, 32], [32, 1]), oneWarp([32, 1], [1, 32])];

test("without a swizzle, lanes that each store a row meet in the same banks", () => {
  const buffer = new Spread(square).fill("offset", [1, 0]);
  // Eight vectors a lane, each served in four turns of eight lanes, which all want the same four banks.
  expect(trafficOf("store", rowInLane, buffer, f32, [])).toMatchObject({ bytes: 16, passes: 256, conflicts: 224 });
  expect(trafficOf("load", columnInLane, buffer, f32, [])).toMatchObject({ bytes: 4, passes: 32, conflicts: 0 });
});

test.each([i8, f16, f32, f64])("a transposition of $name has a swizzle with no conflicts", (element) => {
  const { buffer, store, load } = bestSwizzle(rowInLane, columnInLane, element, []);
  expect(buffer.coversTile).toBe(true);
  expect([store.conflicts, load.conflicts]).toEqual([0, 0]);
});

test("vectors that both layouts hold stay whole", () => {
  const { store, load } = bestSwizzle(rowInLane, oneWarp([1, 8], [8, 4]), f16, []);
  expect([store, load]).toMatchObject([0, 1].map(() => ({ bytes: 16, passes: 16, conflicts: 0 })));
});

const twoWarps = (warps: number[]): Layout =>
  blockedLayout(square, { perThread: [1, 1], lanes: [4, 8], warps, order: [1, 0] });
const copied = new Spread(square).along("lane", 1, 32).along("warp", undefined, 2).fill("register", [0]);
const shared = new Spread(square).along("lane", 1, 32).along("warp", 0, 2).fill("register", [0]);
const [pairs, fours] = [2, 4].map((run) => oneWarp([1, run], [8, 4]));

test.each([
  ["in registers", pairs, pairs.withDigits("register", pairs.digits("register").toReversed()), f32],
  ["in registers, by 16 selects", copied, shared, f32],
  ["within each warp, by 32 shuffles and 64 selects", pairs, fours, f32],
  // Neighbours travel in one word.
  ["within each warp, by 16 shuffles and 32 selects", pairs, fours, f16],
  // No element leaves the warp, but five trades take more selects than memory takes passes.
  ["through shared memory, with no bank conflicts", rowInLane, columnInLane, f32],
  ["through shared memory, with no bank conflicts", twoWarps([2, 1]), twoWarps([1, 2]), f32],
  ["through shared memory, with no bank conflicts", shared, copied, f32],
])("route %#: %s", (expected, from, to, element) => {
  expect(describeRoute(routeBetween(from, to, element, []))).toBe(expected);
});
