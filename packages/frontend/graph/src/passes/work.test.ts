import { i64 } from "@core/ir";
import { expect, test } from "vitest";
import { workOf } from "../analysis/work.ts";
import { launches } from "./launches.fixture.ts";
import type { Body } from "./rewriting.fixture.ts";

test.each<[string, number[], Body, number, number]>([
  [
    "a product moves its factors and its result",
    [6, 8],
    ({ inputs: [x], weights }) => x.matmul(weights([8, 5])),
    48 + 40 + 30,
    2 * 6 * 8 * 5,
  ],
  [
    "a convolution multiplies for each tap",
    [1, 4, 3, 1],
    ({ inputs: [x], weights }) => x.permute([0, 3, 1, 2]).convolve(weights([5, 1, 2, 2])),
    12 + 20 + 30,
    2 * 30 * 4,
  ],
  ["a slice reads its part", [6, 8], ({ inputs: [x] }) => x.slice(0, 1, 3).neg(), 16 + 16, 0],
  [
    "a gather reads its rows",
    [60, 8],
    ({ inputs: [x], graph }) => x.gather(0, graph.from(i64, [3], [5, 1, 9])),
    2 * 3 + 24 + 24,
    0,
  ],
])("%s", (_, shape, body, words, flops) => {
  expect(launches([shape], body).map(workOf)).toMatchObject([{ bytes: 4 * words, flops }]);
});
