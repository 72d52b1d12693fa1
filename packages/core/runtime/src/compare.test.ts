import { f64, i64 } from "@core/ir";
import { expect, test } from "vitest";
import { compareTensors } from "./compare.ts";
import { MemoryDevice } from "./memory-device.fixture.ts";
import { Tensor } from "./tensor.ts";

const host = new MemoryDevice();
const [nan, infinity] = [Number.NaN, Number.POSITIVE_INFINITY];

test("it gives the worst errors and the first mismatch", () => {
  const actual = Tensor.from(f64, [2, 2], [0.25, 104, 3, 12], host);
  expect(compareTensors(actual, [0, 100, 2, 10], { rtol: 0.05, atol: 0.25 })).toEqual({
    passed: false,
    mismatches: 2,
    firstMismatch: { coordinates: [1, 0], actual: 3, expected: 2 },
    worstAbsoluteError: 4,
    worstRelativeError: 0.5,
  });
});

test.each([
  [nan, nan, true],
  [nan, 1, false],
  [1, nan, false],
  [infinity, infinity, true],
  [1, infinity, false],
  [-infinity, infinity, false],
  [-0, 0, true],
])("%d against %d, whatever the tolerance: %s", (actual, expected, passed) => {
  expect(compareTensors(Tensor.full(f64, [], actual, host), [expected], { rtol: 9, atol: 9 }).passed).toBe(passed);
});

test("64-bit integers are told apart in their last bit", () => {
  expect(compareTensors(Tensor.full(i64, [1], 2n ** 60n + 1n, host), [2n ** 60n]).worstAbsoluteError).toBe(1);
});

test("different shapes are refused", () => {
  const actual = Tensor.zeros(f64, [2, 3], host);
  expect(() => compareTensors(actual, actual.transposed)).toThrow("values of the shape [3, 2]");
  expect(() => compareTensors(actual, [0])).toThrow("values of the shape [1]");
});
