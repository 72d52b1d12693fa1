import { i16, u8 } from "@core/ir";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryDevice } from "./memory-device.fixture.ts";
import { overlap } from "./overlap.ts";
import { Tensor } from "./tensor.ts";

const host = new MemoryDevice();
const storage = host.allocate(512);

const axis = fc.tuple(fc.integer({ min: 0, max: 4 }), fc.integer({ min: -9, max: 9 }));
const view = fc
  .tuple(fc.constantFrom(u8, i16), fc.array(axis, { maxLength: 3 }), fc.integer({ min: 0, max: 12 }))
  .map(([dtype, axes, shift]) => {
    const [shape, strides] = [axes.map(([extent]) => extent), axes.map(([, stride]) => stride)];
    return new Tensor(storage, dtype, shape, strides, 1600 / dtype.bits + shift);
  });

function bytesOf({ shape, strides, offset, dtype }: Tensor): number[] {
  const upTo = (count: number) => [...Array(count).keys()];
  const spread = (starts: number[], extent: number, position: number) =>
    starts.flatMap((start) => upTo(extent).map((step) => start + step * strides[position]));
  const width = dtype.bits / 8;
  return shape.reduce(spread, [offset]).flatMap((element) => upTo(width).map((byte) => element * width + byte));
}

const settings = { seed: 1, numRuns: 3000 };

test("two views overlap exactly when listing their bytes says so", () => {
  const agrees = (a: Tensor, b: Tensor) => {
    const taken = new Set(bytesOf(a));
    expect(overlap(a, b)).toBe(bytesOf(b).some((byte) => taken.has(byte)));
  };
  fc.assert(fc.property(view, view, agrees), settings);
});

test("a view that is said not to overlap itself has no byte twice", () => {
  const isSound = (tensor: Tensor) => {
    if (!tensor.overlapsItself) expect(new Set(bytesOf(tensor)).size).toBe(bytesOf(tensor).length);
  };
  fc.assert(fc.property(view, isSound), settings);
});

test("the halves of a large matrix, and its odd and even columns, are apart", () => {
  const matrix = Tensor.empty(i16, [2048, 2048], host);
  expect(overlap(matrix.slice(1, 0, 1024), matrix.slice(1, 1024).transposed)).toBe(false);
  expect(overlap(matrix.slice(1, 0, 2048, 2), matrix.slice(1, 1, 2048, 2))).toBe(false);
  expect(matrix.slice(1, 0, 2048, 3).transposed.overlapsItself).toBe(false);
});
