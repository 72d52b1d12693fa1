import { f4e2m1, f8e8m0, f32, i2, i4, u4, u8, u16 } from "@core/ir";
import { expect, test } from "vitest";
import { MemoryDevice } from "./memory-device.fixture.ts";
import { overlap } from "./overlap.ts";
import { Tensor } from "./tensor.ts";

const device = new MemoryDevice();

test.each([
  [i4, [1, -8, -1], [0x81, 0x0f]],
  [u4, [15, 2], [0x2f]],
  [i2, [1, -2, -1, 0, 1], [0b00111001, 0b01]],
  [f4e2m1, [0.5, -6, 3], [0xf1, 0x05]],
  [f8e8m0, [1, 2 ** -127, Number.NaN], [127, 0, 255]],
])("%o lies in bytes from the lowest bits up", (dtype, values, bytes) => {
  const tensor = Tensor.from(dtype, [values.length], values, device);
  expect([[...tensor.toBytes()], [...tensor.to(device).toArray()]]).toEqual([bytes, values]);
});

test("a tie of f4e2m1 goes to the even code, and a scale rounds up", () => {
  const rounded = (dtype, values) => [...Tensor.from(dtype, [values.length], values, device).toArray()];
  expect(rounded(f4e2m1, [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -99])).toEqual([0, 1, 1, 2, 2, 4, 4, -6]);
  expect(rounded(f8e8m0, [0, 1.1, 4, Infinity])).toEqual([2 ** -127, 2, 4, 2 ** 127]);
});

test("a view never parts a byte", () => {
  const matrix = Tensor.from(u4, [3, 2], [1, 2, 3, 4, 5, 6], device);
  matrix.slice(0, 1, 2).zero();
  expect([...matrix.toArray()]).toEqual([1, 2, 0, 0, 5, 6]);
  expect([1, 2].map((row) => overlap(matrix.slice(0, 0, 2), matrix.slice(0, row)))).toEqual([true, false]);
  const list = matrix.reshape([6]);
  for (const view of [() => matrix.transposed, () => list.slice(0, 1), () => list.slice(0, 0, 3)])
    expect(view).toThrow("would part elements that share a byte");
  expect(() => Tensor.from(i4, [1], [8], device)).toThrow("i4 cannot hold");
});

test("a bitcast changes the last axis", () => {
  const words = Tensor.from(u16, [2, 1], [0x4321, 0x8765], device);
  const nibbles = words.bitcast(u4);
  expect([nibbles.shape, [...nibbles.toArray()]]).toEqual([
    [2, 4],
    [1, 2, 3, 4, 5, 6, 7, 8],
  ]);
  expect([...nibbles.slice(0, 1).bitcast(u8).toArray()]).toEqual([0x65, 0x87]);
  expect(() => words.bitcast(f32)).toThrow("cannot be read as f32");
});
