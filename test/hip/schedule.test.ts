/** What the passes do for a target with no asynchronous copies, and with several chiplets. */
import { hipTarget } from "@backend/hip";
import { type Operation, print } from "@core/ir";
import { alignedVariant, factsOf } from "@core/runtime";
import { lower } from "@dialect/gpu-layout";
import type { Kernel } from "@frontend/tracer";
import { device, f16, f32, i32, kernel, T, Tensor } from "tilewright";
import { expect, test } from "vitest";
import { matmul } from "../../examples/matmul.ts";
import { assertValues, reader, sumOver } from "../cases/case.ts";
import { programOf } from "./programs.ts";

const small = (stages?: number) => matmul({ bm: 32, bn: 64, bk: 32, warps: 2, stages, persistent: false });
const slotBytes = 2 * 32 * (32 + 64);

function lowered(
  subject: unknown,
  until: "schedule" | "thread",
  variant = alignedVariant((subject as Kernel).signature),
): Operation {
  const target = hipTarget("gfx942");
  return lower((subject as Kernel).program(target), variant, target, { until }).program;
}

/** What the loop around the product does, in order. */
function mainLoop(subject: unknown): string {
  const loop = lowered(subject, "schedule").nested.find(({ name }) => name === "block.dot")?.parent;
  const steps = loop?.nested.flatMap(({ name }) => /\.(barrier|deposit|load|copy_async|dot)$/.exec(name)?.[1] ?? []);
  return steps?.join(" ") ?? "";
}

test.each([
  [1, 1, "barrier copy_async copy_async barrier dot"],
  [undefined, 1, "barrier deposit deposit barrier load load dot"],
  [2, 1, "barrier deposit deposit barrier load load dot"],
  [3, 2, "barrier deposit deposit load load dot"],
])("%s stages take %i slots of LDS, and no barrier stands between a load and the product", (stages, slots, steps) => {
  expect(programOf(small(stages), "gfx942").plan.kernels[0].sharedBytes).toBe(slots * slotBytes);
  expect(mainLoop(small(stages))).toBe(steps);
});

test.each([2, 3, 4])("with %i stages, a loop of any length reads each step once", (stages) => {
  for (const K of [0, 32, 64, 96, 168]) {
    const [a, b] = [
      [32, K],
      [K, 64],
    ].map((shape, seed) => Tensor.from(f16, shape, (at) => ((at * at + seed) % 5) - 2, device("sim:gfx942")));
    const [left, right] = [a, b].map(reader);
    assertValues(small(stages)({ a, b }).c, (i, j) => sumOver(K, (k) => left(i, k) * right(k, j)));
  }
});

test("a loop with no registers to spare says so, and keeps its stages in LDS", () => {
  const { notes, sharedBytes } = programOf(small(2).withOptions({ maxRegisters: 48 }), "gfx942").plan.kernels[0];
  expect(notes).toContainEqual(
    expect.stringMatching(/matmul\.ts:.*does not load ahead, since that would take 12 registers/),
  );
  expect(sharedBytes).toBe(2 * slotBytes);
});

test("a refusal counts the stage in registers among those that would fit", () => {
  expect(() => programOf(matmul({ stages: 3 }), "gfx942")).toThrow("2 stages would fit");
});

test.each([
  ["runs backwards", { shape: [64, 64], strides: [-64, 1], offset: 63 * 64 }, false],
  [
    "reaches the offsets that stand for no element",
    { shape: [2 ** 15, 2 ** 15], strides: [2 ** 15, 1], offset: 0 },
    false,
  ],
  ["is a row shorter", { shape: [2 ** 15 - 1, 2 ** 15], strides: [2 ** 15, 1], offset: 0 }, true],
])("the hardware checks the bounds of an f32 tensor that %s: $2", (_, view, isChecked) => {
  const variant = [1, 2, 3].map(() => factsOf(view, 4));
  expect(print(lowered(matmul({ dtype: f32 }), "thread", variant)).includes("hip.buffer_load")).toBe(isChecked);
});

/** For each point, how many blocks ran before its own. The simulator runs them one at a time, by their numbers. */
function turnsOf(N: number, how: "sharing" | "apart" | "atomically"): number[] {
  const parameters = { rows: T.input(i32, ["N", 64]), turns: T.output(i32, ["N", 64]), count: T.inout(i32, [1]) };
  const counting = kernel("counting", parameters, ({ rows, turns, count }, { N }) => {
    for (const [point] of T.grid([N], { warps: 1 })) {
      const turn = how === "atomically" ? T.atomicAdd(count, 1) : count.load();
      turns.at(point).set(T.shared(rows.at(how === "apart" ? point : 0)).add(turn));
      if (how !== "atomically") count.set(turn.add(1));
    }
  });
  const [rows, count] = [[N, 64], [1]].map((shape) => Tensor.zeros(i32, shape, device("sim:gfx942")));
  return [...counting({ rows, count }).turns.toArray()].filter((_, at) => at % 64 === 0);
}

test("neighbours that share an operand go to one of the eight chiplets, which take the blocks in turn", () => {
  expect(turnsOf(19, "sharing")).toEqual([0, 8, 16, 1, 9, 17, 2, 10, 18, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15]);
  expect(turnsOf(5, "sharing")).toEqual([0, 1, 2, 3, 4]);
});

test.each(["apart", "atomically"] as const)("points that work %s keep their order", (how) => {
  expect(turnsOf(10, how)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
});
