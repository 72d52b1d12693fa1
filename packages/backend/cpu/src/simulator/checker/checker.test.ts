import { i32 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { launch, noInstructions, plainTarget, range, type Shape, when } from "../kernel.fixture.ts";
import { checkingDevice } from "./device.ts";
import { type CheckResults, formatCheckResults } from "./results.ts";

function check(lines: readonly string[], shape: Shape = {}, seed = 0, waveSize = 32): CheckResults {
  const device = checkingDevice(plainTarget(waveSize), noInstructions, { seed });
  const tensors = { x: Tensor.zeros(i32, [1024], device), fresh: Tensor.empty(i32, [64], device) };
  launch(device, tensors, lines.join("\n"), { warps: 2, sharedBytes: 8192, ...shape });
  return device.results;
}

const barrier = "thread.barrier {id = 0, warps = 2}";
const own = "(warp * 64 + lane * 4)";
const writeOwn = `thread.store_shared ${own}, %lane`;
const readOtherWarp = "%v = thread.load_shared (warp ^ 1 * 64 + lane * 4) : i32";
const readOtherLane = "%v = thread.load_shared (warp * 64 + lane ^ 1 * 4) : i32";
const clear = `thread.store_shared ${own}, (-1)\n${barrier}`;

/** The kind of finding, a kernel that has it, and a twin that does not. */
type Case = readonly [name: string, kind: string, faulty: string[], sound: string[], shape?: Shape];

// biome-ignore format: one case a row
const cases: readonly Case[] = [
  ["a read of another warp's write", "race",
    [clear, writeOwn, readOtherWarp], [clear, writeOwn, barrier, readOtherWarp]],
  ["a write over another warp's read", "race",
    [clear, readOtherWarp, writeOwn], [clear, readOtherWarp, barrier, writeOwn]],
  ["a read of another lane's write", "race",
    [writeOwn, readOtherLane], [writeOwn, "thread.sync_warp", readOtherLane]],
  ["a sync_warp between warps", "race",
    [clear, writeOwn, "thread.sync_warp", readOtherWarp], [clear, writeOwn, barrier, readOtherWarp]],
  ["different values at one address", "race",
    ["thread.store_shared (0), %warp"], ["thread.store_shared (0), %blocks", "%v = thread.load_shared (0) : i32"]],
  ["one value from two warps, of which one is early", "race",
    [clear, when("(warp == 0)", "%v = thread.load_shared (0) : i32"), "thread.sync_warp", "thread.store_shared (0), (5)"],
    [clear, when("(warp == 0)", "%v = thread.load_shared (0) : i32"), barrier, "thread.store_shared (0), (5)"]],
  ["two blocks' writes", "race",
    ["thread.store_global %x, %lane, %block"], ["thread.store_global %x, (block * 64 + lane), %block"],
    { warps: 1, blocks: 2 }],
  ["a plain store among relaxed ones", "race",
    ["thread.store_relaxed %x, (0), %lane", when("(warp == 0)", "thread.store_global %x, (0), %blocks")],
    ["thread.store_relaxed %x, (0), %lane"], { blocks: 2 }],
  ["a write of what another block read", "race",
    ["%v = thread.load_global %x, (block + 1 * 64 + lane) : i32", "thread.store_global %x, (block * 64 + lane), %v"],
    ["%v = thread.load_global %x, (block * 64 + lane) : i32", "thread.store_global %x, (block * 64 + lane), %v"],
    { warps: 1, blocks: 3 }],
  ["unwritten shared memory", "uninitialised", [readOtherWarp], [clear, readOtherWarp]],
  ["an unwritten output", "uninitialised",
    ["%v = thread.load_global %fresh, %lane : i32"],
    ["thread.store_global %fresh, %lane, %lane", "%v = thread.load_global %fresh, %lane : i32"]],
  ["a barrier that a warp skips", "deadlock", [when("(warp == 0)", barrier)], [when("(block == 0)", barrier)]],
  ["a barrier that lanes skip", "divergence", [when("(lane < 16)", barrier)], [when("(lane < 64)", barrier)]],
  ["a store past the end", "out of bounds",
    ["thread.store_global %x, (lane + 1000), %lane"], ["thread.store_global %x, (lane + 1000), %lane, (lane < 24)"]],
  ["a store across words", "misaligned", ["thread.store_shared (2), %block"], ["thread.store_shared (4), %block"]],
];

describe.each([32, 64])("with waves of %i", (waveSize) => {
  for (const [name, kind, faulty, sound, shape] of cases) {
    test(`${name} is found as ${kind} in every order, and its twin is clean`, () => {
      for (const seed of range(4)) {
        const { findings } = check(faulty, shape, seed, waveSize);
        expect(new Set(findings.map((finding) => finding.kind))).toEqual(new Set([kind]));
        expect(check(sound, shape, seed, waveSize).findings).toEqual([]);
      }
    });
  }
});

test("order passes through a third warp", () => {
  const meet = (id: number, skipping: number): string =>
    when(`(warp + ${2 - skipping} % 3 < 2)`, `thread.barrier {id = ${id}, warps = 2}`);
  const write = when("(warp == 0)", "thread.store_shared (0), %block");
  const read = when("(warp == 2)", "%v = thread.load_shared (0) : i32");
  expect(check([write, meet(1, 2), meet(2, 0), read], { warps: 3 }).findings).toEqual([]);
  expect(check([write, meet(2, 0), meet(1, 2), read], { warps: 3 }).findings).not.toEqual([]);
});

test("one launch's writes come before the next launch", () => {
  const device = checkingDevice(plainTarget(32), noInstructions);
  const x = Tensor.empty(i32, [2], device);
  launch(device, { x }, "thread.store_global %x, %block, %block", { blocks: 2 });
  launch(device, { x }, "%v = thread.load_global %x, (block ^ 1) : i32", { blocks: 2 });
  expect(device.results.findings).toEqual([]);
});

test.each([
  ["(lane * 4)", "i32", []],
  ["(0)", "i32", []],
  ["(lane * 8)", "i32", [[2, 1]]],
  ["(lane * 128)", "i32", [[32, 1]]],
  ["(lane * 132)", "i32", []],
  ["(lane * 16)", "vector<4xi32>", []],
  ["(lane * 128)", "vector<4xi32>", [[32, 4]]],
])("reading shared memory at %s as %s conflicts by %j", (address, type, expected) => {
  const { bankConflicts } = check([`%v = thread.load_shared ${address} : ${type}`], { warps: 1 });
  expect(bankConflicts.map(({ taken, needed }) => [taken, needed])).toEqual(expected);
});

test.each([
  ["%lane", []],
  ["(lane / 4)", []],
  ["(lane + 1)", [[5, 4]]],
  ["(lane * 32)", [[32, 4]]],
])("reading global memory at %s is uncoalesced by %j", (offset, expected) => {
  const { uncoalesced } = check([`%v = thread.load_global %x, ${offset} : i32`], { warps: 1 });
  expect(uncoalesced.map(({ taken, needed }) => [taken, needed])).toEqual(expected);
});

test("the text gives each finding once, with its lines and threads", () => {
  const lines = ["thread.store_shared (lane * 8), %lane", "%v = thread.load_shared (lane ^ 1 * 8) : i32"];
  expect(formatCheckResults(check(lines, { warps: 1 })).split("\n")).toEqual([
    "race: byte 8 of shared memory is read with nothing to order the two accesses",
    "  --> kernel.ts:2:1",
    "  note: block 0, warp 0, lane 0 reads it (thread.load_shared at kernel.ts:2:1)",
    "  note: block 0, warp 0, lane 1 writes it (thread.store_shared at kernel.ts:1:1)",
    "",
    "bank conflicts:",
    "  kernel.ts:1:1  thread.store_shared takes 2 passes where 1 would do, in 1 request",
    "  kernel.ts:2:1  thread.load_shared takes 2 passes where 1 would do, in 1 request",
    "",
    "1 finding",
  ]);
});
