import { f32, i64 } from "@core/ir";
import { expect, test } from "vitest";
import { buildGraph } from "../builder/index.ts";
import { Evaluator, evaluateGraph } from "./evaluate.ts";
import { parseGraph } from "./ops.ts";
import { Elements } from "./types.ts";

test("a sum of floats is rounded once", () => {
  const root = buildGraph("sum", { x: { dtype: f32, shape: [3] } }, ({ x }) => ({
    sum: x.sum(),
    dot: x.matmul(x.ne(0).to(f32)),
  }));
  const outputs = evaluateGraph(root, [Elements.from(f32, [2 ** 30, 1, -(2 ** 30)])]);
  expect(outputs.map((output) => output.values()[0])).toEqual([1, 1]);
});

test("i64 has 64 bits, and wraps", () => {
  const root = buildGraph("sum", { x: { dtype: i64, shape: [2] } }, ({ x }) => ({ y: x.cumsum(0).add(1) }));
  const [sums] = evaluateGraph(root, [Elements.from(i64, [2n ** 62n, 2n ** 62n])]);
  expect([...sums.values()]).toEqual([2n ** 62n + 1n, 1n - 2n ** 63n]);
});

test.for([
  [true, 0],
  [false, Number.NaN],
] as const)("a kernel that attends, with guarded = %s, gives %s for a row that is all masked", ([guarded, masked]) => {
  const root = parseGraph(`
    graph.graph {version = 1, symbol = "a", inputs = ["s", "v"], outputs = ["y"]} do (%s: array<2x2xf32>, %v: array<2x1xf32>) {
      %y = graph.kernel [%s, %v] : array<2x1xf32> do (%scores: array<2x2xf32>, %values: array<2x1xf32>) {
        %sums = graph.attend %scores, %values {guarded = ${guarded}, causal = false} : array<2x1xf32>
        flow.yield [%sums]
      }
      flow.yield [%y]
    }`);
  const inputs = [
    [0, Math.log(3), -Infinity, -Infinity],
    [4, 8],
  ].map((values) => Elements.from(f32, values));
  expect([...evaluateGraph(root, inputs)[0].values()]).toEqual([7, masked]);
});

test("on demand, only the inputs that a value depends on are asked for, however long the chain", () => {
  const scalar = { dtype: f32, shape: [] };
  const { body } = buildGraph("chain", { a: scalar, b: scalar }, ({ a, b }) => ({
    far: Array.from({ length: 10_000 }).reduce<typeof a>((x) => x.add(1), a),
    other: b.exp(),
  }));
  const asked: unknown[] = [];
  const evaluator = new Evaluator(({ name }) => Elements.from(f32, [asked.push(name)]));
  for (const _ of [1, 2]) expect(evaluator.values(body.terminator.operands[0])[0]).toBe(10_001);
  expect(asked).toEqual(["a"]);
});
