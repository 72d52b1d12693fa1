import { i16, u8 } from "@core/ir";
import { overlap, Tensor } from "@core/runtime";
import fc from "fast-check";
import { expect, test } from "vitest";
import { overlapsAmong } from "./overlaps.ts";

const storages = [{ byteLength: 512 }, { byteLength: 512 }];
const axis = fc.tuple(fc.nat(4), fc.integer({ min: -6, max: 6 }));
const view = fc
  .tuple(fc.nat(1), fc.constantFrom(u8, i16), fc.array(axis, { maxLength: 2 }), fc.nat(20))
  .map(([which, dtype, axes, shift]) => {
    const [shape, strides] = [0, 1].map((part) => axes.map((each) => each[part]));
    return new Tensor(storages[which], dtype, shape, strides, 1600 / dtype.bits + shift);
  });

test("it finds what comparing every pair finds", () => {
  fc.assert(
    fc.property(fc.array(fc.option(view, { nil: undefined })), (tensors) => {
      const expected = tensors.map((a, at) =>
        tensors.flatMap((b, to) => (a && b && at !== to && overlap(a, b) ? to : [])),
      );
      expect(overlapsAmong(tensors).map((rivals) => rivals.sort((a, b) => a - b))).toEqual(expected);
    }),
    { numRuns: 500 },
  );
});
