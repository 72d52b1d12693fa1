import { expect, test } from "vitest";
import type { GraphValue } from "../builder/index.ts";
import type { Shape } from "../dialect/types.ts";
import { kinds } from "./launches.fixture.ts";
import type { Body } from "./rewriting.fixture.ts";

const matrix = [[6, 16]];
const image = [[2, 8, 3, 5]];
const channelsFirst = (x: GraphValue): GraphValue => x.reshape([2, 3, 5, 8]).moveAxis(3, 1);
const behindConvolution =
  (taps: number, before: number): Body =>
  ({ inputs: [x], weights }) => {
    const y = channelsFirst(x).convolve(weights([8, 8, 1, 1]));
    return [
      y
        .mul(weights([8, 1, 1]))
        .maximum(0)
        .convolve(weights([8, 8, taps, taps]), { before }),
      y.max(1),
    ];
  };

test.each<[string, readonly Shape[], Body, string]>([
  [
    "joins a narrow product",
    matrix,
    ({ inputs: [x], weights }) =>
      x
        .mul(x.tanh())
        .add(weights([16]))
        .matmul(weights([16, 128])),
    "matmul",
  ],
  ["joins a convolution of one tap", image, behindConvolution(1, 0), "convolution convolution pointwise"],
  [
    "stays out of a wide product",
    matrix,
    ({ inputs: [x], weights }) => x.tanh().matmul(weights([16, 136])),
    "pointwise matmul",
  ],
  [
    "stays out of a long sum for few rows",
    [[6, 136]],
    ({ inputs: [x], weights }) => x.tanh().matmul(weights([136, 8]).mul(0.1)),
    "pointwise matmul",
  ],
  [
    "stays out of a convolution of nine taps",
    image,
    behindConvolution(3, 0),
    "convolution pointwise convolution pointwise",
  ],
  ["stays out of a padded convolution", image, behindConvolution(1, 1), "convolution pointwise convolution pointwise"],
  [
    "stays out if it reads two arrays",
    [...matrix, ...matrix],
    ({ inputs: [x, y], weights }) => x.mul(y).matmul(weights([16, 8])),
    "pointwise matmul",
  ],
  [
    "stays out if others read its result",
    matrix,
    ({ inputs: [x], weights }) => [x.tanh()].flatMap((y) => [y.matmul(weights([16, 8])), y.max(0)]),
    "pointwise matmul pointwise",
  ],
  [
    "stays with a concat before it",
    matrix,
    ({ inputs: [x], weights }) =>
      x
        .concat(0, x.neg())
        .tanh()
        .matmul(weights([16, 8])),
    "pointwise matmul",
  ],
])("a prologue %s", (_, shapes, body, expected) => {
  expect(kinds(shapes, body, true)).toBe(expected);
});

test("a prologue stays out of an f32 product", () => {
  expect(kinds(matrix, ({ inputs: [x], weights }) => x.tanh().matmul(weights([16, 8])))).toBe("pointwise matmul");
});
