import { expect, test } from "vitest";
import { factsOf } from "./variant.ts";

test.each([
  // what, shape, strides, offset, and then the unit axis and the alignment for elements of 2 bytes
  ["row-major", [64, 64], [64, 1], 0, 1, 16],
  ["transposed", [64, 64], [1, 64], 0, 0, 16],
  ["rows of 200 bytes", [16, 100], [128, 1], 0, 1, 8],
  ["a stride of 140 bytes", [16, 64], [70, 1], 0, 1, 4],
  ["an odd start", [16, 64], [128, 1], 1, 1, 2],
  ["one row, whose stride does not matter", [1, 64], [3, 1], 0, 1, 16],
  ["one column", [64, 1], [1, 1], 0, 0, 16],
  ["one element", [1, 1], [1, 1], 0, 1, 2],
  ["every other element", [64], [2], 0, -1, 2],
  ["a broadcast", [8, 64], [0, 1], 0, 1, 2],
  ["reversed rows", [8, 64], [-64, 1], 448, 1, 2],
  ["empty", [0, 64], [64, 1], 0, 1, 2],
  ["no axes", [], [], 0, -1, 2],
])("%s", (_, shape, strides, offset, unitAxis, alignment) => {
  expect(factsOf({ shape, strides, offset }, 2)).toEqual({ unitAxis, alignment, wide: false });
});

test("a tensor is wide once an offset or a size passes 2^30", () => {
  const isWide = (shape: number[], strides: number[]) => factsOf({ shape, strides, offset: 0 }, 1).wide;
  expect(isWide([2], [2 ** 30])).toBe(false);
  expect(isWide([2, 2], [2 ** 30, 1])).toBe(true);
  expect(isWide([2 ** 30 + 1], [0])).toBe(true);
});
