import { test } from "vitest";
import { expectRewrite, window } from "./rewrite.ts";

/** Two ways to deal 256 elements to two warps. Most elements lie in another thread in each. */
const vectors =
  "tile<256xf32, layout<[256], register = [[1], [2]], lane = [[4], [8], [16], [32], [64]], warp = [[128]]>>";
const singles =
  "tile<256xf32, layout<[256], register = [[64], [128]], lane = [[1], [2], [4], [8], [16]], warp = [[32]]>>";
const shared = "shared<256xf32, layout<[256], offset = [[1], [2], [4], [8], [16], [32], [64], [128]]>>";

const opening = `%buffer = block.allocate {offset = 0} : ${shared}
  %whole = ${window("%buffer")}
  %ones = arith.splat %c1_f32 : ${vectors}`;

/** The pass gets the text without its barriers, and must put just those back. */
function expectBarriers(text: string): void {
  const after = `${opening}\n${text}`;
  expectRewrite("insert-barriers", after.replaceAll("schedule.barrier", ""), after, { launched: true });
}

test("a load waits for what other threads store", () =>
  expectBarriers(`
    block.store %ones, %whole
    schedule.barrier
    %tile = block.load %whole : ${singles}`));

test("a store waits for what other threads load", () =>
  expectBarriers(`
    %tile = block.load %whole : ${singles}
    schedule.barrier
    block.store %ones, %whole`));

test("a thread that reads back only its own elements waits for none", () =>
  expectBarriers(`
    block.store %ones, %whole
    %tile = block.load %whole : ${vectors}`));

test("one barrier serves all the loads after it", () =>
  expectBarriers(`
    block.store %ones, %whole
    schedule.barrier
    %tile = block.load %whole : ${singles}
    %again = block.load %whole : ${singles}`));

test("in a loop, a store also waits for the loads of the iteration before", () =>
  expectBarriers(`
    flow.for %c0, %n, %c1 do (%k: index) {
      schedule.barrier
      block.store %ones, %whole
      schedule.barrier
      %tile = block.load %whole : ${singles}
      flow.yield
    }`));

test.each([
  ["that inherits some of another's bytes waits for its readers", 512, "schedule.barrier"],
  ["that starts where another ends does not wait", 1024, ""],
])("a buffer %s", (_, offset, barrier) =>
  expectBarriers(`
    %tile = block.load %whole : ${vectors}
    %second = block.allocate {offset = ${offset}} : ${shared}
    %other = ${window("%second")}
    ${barrier}
    block.store %ones, %other`),
);
