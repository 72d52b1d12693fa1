import { f16, f32 } from "@core/ir";
import { expect, test } from "vitest";
import type { ConvolutionOptions, GraphValue } from "../builder/index.ts";
import { Convolution, Matmul, Reduce } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { factorsIn } from "../fusion/memory-views.ts";
import { reshapeWork } from "./reshape-work.ts";
import { type Body, transformed } from "./rewriting.fixture.ts";

test.each<[string, number, ConvolutionOptions, string]>([
  ["three channels in patches are a matrix product", 3, { strides: 2 }, "12,12"],
  ["three channels in windows that overlap become four", 3, {}, "2,5,6,4"],
  ["three channels in patches with a border become four", 3, { strides: 2, before: 1 }, "2,5,6,4"],
  ["sixteen channels stay", 16, { strides: 2 }, "2,5,6,16"],
])("%s", (_, channels, options, expected) => {
  const graph = transformed(reshapeWork, [[2, channels, 5, 6]], ({ inputs: [x], weights }) =>
    x.to(f16).convolve(weights([4, channels, 2, 2]).to(f16), { ...options, to: f32 }),
  );
  const [product] = [...graph.findAll(Matmul), ...graph.findAll(Convolution)];
  expect(`${arrayType(product.operands[0]).shape}`).toBe(expected);
});

test("three channels of f32 stay", () => {
  const graph = transformed(reshapeWork, [[1, 3, 4, 4]], ({ inputs: [x], weights }) =>
    x.convolve(weights([4, 3, 2, 2])),
  );
  expect(arrayType(graph.findAll(Convolution)[0].images).shape).toEqual([1, 4, 4, 3]);
});

test.each<[string, (scene: Parameters<Body>[0]) => GraphValue, string]>([
  ["weights with rows of 13 and columns of 8 are stored by columns", ({ weights }) => weights([8, 13]).to(f16), "1,64"],
  ["transposed weights with rows of 8 stay", ({ weights }) => weights([13, 8]).to(f16).transposed, "1,8"],
  ["an input stays", ({ inputs: [, b] }) => b.to(f16), "13,1"],
])("%s", (_, right, expected) => {
  const graph = transformed(
    reshapeWork,
    [
      [2, 8],
      [8, 13],
    ],
    (scene) => scene.inputs[0].to(f16).matmul(right(scene), { to: f32 }),
  );
  expect(`${factorsIn(graph.findAll(Matmul)[0])[1].strides}`).toBe(expected);
});

test.each([
  [140_001, ["2,18,8192", "2,18"]],
  [20_000, ["2,20000"]],
])("two rows of %i are reduced as %j", (length, expected) => {
  const graph = transformed(reshapeWork, [[2, length]], ({ inputs: [x] }) => x.sub(2).max(1));
  expect(graph.findAll(Reduce).map(({ source }) => `${arrayType(source).shape}`)).toEqual(expected);
});
