import { cpu } from "@backend/cpu";
import { bool, type DType, f16, f32, i32, i64, Refusal, verify } from "@core/ir";
import { Tensor } from "@core/runtime";
import { expect, test } from "vitest";
import { evaluateGraph } from "../dialect/evaluate.ts";
import { Constant } from "../dialect/ops.ts";
import { arrayType, Elements } from "../dialect/types.ts";
import { buildGraph, type GraphBuilder, type GraphValue } from "./index.ts";
import { TakenTensors } from "./taken-tensors.ts";

type Define = (x: GraphValue, graph: GraphBuilder) => GraphValue;

const built = (shape: number[], define: Define, dtype: DType = f32) =>
  buildGraph("test", { x: { dtype, shape } }, ({ x }, graph) => ({ y: define(x, graph) }));

/** The result for an input that counts from 0. */
function counted(shape: number[], define: Define, dtype: DType = f32) {
  const root = built(shape, define, dtype);
  verify(root);
  const input = Elements.from(dtype, [...Array(arrayType(root.body.arguments[0]).size).keys()]);
  return [arrayType(root.body.terminator.operands[0]).shape, [...evaluateGraph(root, [input])[0].values()].map(Number)];
}

// biome-ignore format: a table
test.for<[string, number[], Define, number[], number[]]>([
  ["broadcasting", [2, 1], (x, graph) => x.mul(10).add(graph.arange(3).to(f32)), [2, 3], [0, 1, 2, 10, 11, 12]],
  ["mod", [4], (x) => x.mod(-3), [4], [0, -2, -1, 0]],
  ["select", [3], (x) => x.gt(0).select(x, -1), [3], [-1, 1, 2]],
  ["permute", [2, 3], (x) => x.transposed.reshape([-1]), [6], [0, 3, 1, 4, 2, 5]],
  ["slice and flip", [6], (x) => x.slice(0, 1, 6, 2).flip(0), [3], [5, 3, 1]],
  ["windows", [5], (x) => x.windows(0, 2, { stride: 2, dilation: 2 }), [2, 2], [0, 2, 2, 4]],
  ["concat and pad", [2, 1], (x) => x.concat(1, x.neg().sub(1)).pad(1, 0, 1, 9), [2, 3], [0, -1, 9, 1, -2, 9]],
  ["gather", [2, 3], (x, graph) => x.gather(1, graph.from(i64, [3], [-1, 1, -3])), [2, 3], [2, 1, 0, 5, 4, 3]],
  ["scatter", [3], (x, graph) => x.scatter(graph.from(i32, [3], [2, -1, 0]), 5, "add"), [3], [5, 1, 12]],
  ["a sum over two axes", [2, 2, 2], (x) => x.sum([0, -1]), [1, 2, 1], [10, 18]],
  ["a maximum of bools", [2, 2], (x) => x.gt(2).max(1), [2, 1], [0, 1]],
  ["mean", [2, 2], (x) => x.mean(), [1, 1], [1.5]],
  ["cumsum", [2, 2], (x) => x.cumsum(0), [2, 2], [0, 1, 2, 4]],
  ["a sum over an empty axis", [3, 0], (x) => x.exp().sum(1), [3, 1], [0, 0, 0]],
  ["a product over an empty axis", [2, 0], (x) => x.matmul(x.transposed), [2, 2], [0, 0, 0, 0]],
  ["matmul", [2, 2], (x) => x.matmul(x), [2, 2], [2, 3, 6, 11]],
  ["matmul in i64", [2, 2], (x) => x.to(i64).matmul(x.to(i64)), [2, 2], [2, 3, 6, 11]],
  ["matmul in batches", [2, 1, 2], (x) => x.matmul(x.transposed), [2, 1, 1], [1, 13]],
  ["a vector by a vector", [3], (x) => x.matmul(x), [], [5]],
  ["convolve", [1, 1, 4], (x, graph) => x.convolve(graph.from(f32, [1, 1, 2], [1, 10]), { before: 1, strides: 2 }), [1, 1, 3], [0, 21, 3]],
  ["a depthwise convolution", [1, 2, 2], (x, graph) => x.convolve(graph.from(f32, [2, 1, 2], [1, 2, 3, 4]), { groups: 2 }), [1, 2, 1], [2, 18]],
  ["a grouped convolution", [1, 4, 1], (x, graph) => x.convolve(graph.from(f32, [2, 2, 1], [1, 2, 3, 4]), { groups: 2 }), [1, 2, 1], [2, 18]],
])("%s", ([, shape, define, ...expected]) => {
  expect(counted(shape, define)).toEqual(expected);
});

test("a softmax in f16 is computed in f32", () => {
  const [, values] = counted([2], (x) => x.softmax(0), f16);
  expect(values).toEqual([...Elements.from(f16, [1 / (1 + Math.E), Math.E / (1 + Math.E)]).values()]);
  const [exponential] = built([2], (x) => x.softmax(0), f16).nested.filter(({ name }) => name === "arith.exp");
  expect(arrayType(exponential.result).element).toBe(f32);
});

test.for<[Define, string]>([
  [(x) => x.add(x.to(f16)), "f32 and f16 do not mix"],
  [(x) => x.add(x.transposed), "the shapes [2, 3] and [3, 2] do not broadcast together"],
  [(x) => x.to(i32).exp(), "exp takes floats, not i32"],
  [(x) => x.to(i32).add(0.5), "i32 cannot hold 0.5"],
  [(x) => x.select(x, 0), "a condition takes bools, not f32"],
  [(x) => x.to(bool).select(1, 0), "two numbers have no type"],
  [(x) => x.reshape([4, -1]), "f32[2, 3] cannot take the shape [4, -1]"],
  [(x) => x.sum(2), "there is no axis 2"],
  [(x) => x.matmul(x), "f32[2, 3] cannot multiply f32[2, 3]"],
  [(x) => x.concat(0, x.transposed), "cannot be joined along axis 0"],
  [(x) => x.concat(0, 1 as never), "f32[2, 3] and 1 cannot be joined"],
  [(x) => x.reshape(6 as never), "6 is not a shape"],
  [(x) => x.permute(1 as never), "[1] does not name each axis"],
  [(x) => x.windows(1, 2, { strides: 2 } as never), "windows has no option strides"],
  [(x) => x.matmul(x.transposed, { dtype: f16 } as never), "matmul has no option dtype"],
  [(x) => x.expand(0).convolve(x.expand(0), { stride: 2 } as never), "convolve has no option stride"],
  [(x) => x.gather(0, x), "indices are an array of i32 or i64"],
  [(x) => x.add(+x), "JavaScript's operators do not work"],
])("misuse is refused with the cause and the line: %1", ([define, cause]) => {
  expect(() => built([2, 3], define)).toThrow(Refusal);
  expect(() => built([2, 3], define)).toThrow(cause);
  expect(() => built([2, 3], define)).toThrow(/--> .*build\.test\.ts:\d+/);
});

test("one model's graphs share a tensor's elements, and take no new part of one that has changed", () => {
  const [weights, taken] = [Tensor.from(f32, [3], [1, 2, 3], cpu), new TakenTensors()];
  const takenIn = (start: number) =>
    buildGraph("test", {}, (_, graph) => ({ y: graph.constant(weights.slice(0, start)) }), taken).findAll(Constant)[0]
      .elements;
  const first = takenIn(0);
  weights.slice(0, 0, 1).zero();
  expect(takenIn(0)).toBe(first);
  expect([...first.values()]).toEqual([1, 2, 3]);
  expect(() => takenIn(1)).toThrow("has changed since the model took its weights");
});

test("a value does not outlive its graph", () => {
  const kept: GraphValue[] = [];
  built([2], (x) => kept[kept.push(x) - 1]);
  expect(() => kept[0].exp()).toThrow("this value's graph is finished");
  expect(() => built([2], (x) => x.add(kept[0]))).toThrow("belongs to another graph");
});
