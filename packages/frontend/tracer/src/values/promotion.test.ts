import { bf16, bool, dtypes, f16, f32, f64, i8, i16, i32, i64, index, u8, u16, u32, u64 } from "@core/ir";
import { expect, test } from "vitest";
import { commonType, promote, scalarOf } from "./promotion.ts";

test.each(
  [
    [bool, u8, u8],
    [i8, i32, i32],
    [u8, i8, i16],
    [u16, i32, i32],
    [u32, i32, i64],
    [u32, index, index],
    [i64, index, i64],
    [i64, f16, f16],
    [f16, bf16, f32],
    [bf16, f64, f64],
  ].map((row) => row.map(({ name }) => name)),
)("%s and %s meet in %s", (a, b, expected) => {
  expect(promote(dtypes[a], dtypes[b]).name).toBe(expected);
  expect(promote(dtypes[b], dtypes[a]).name).toBe(expected);
});

test("no type holds u64 and a signed integer", () => {
  expect(() => promote(u64, i32)).toThrow("no type holds both u64 and i32");
});

test("literals alone take the type that holds them", () => {
  const types = [[true], [1, 0], [2 ** 40], [1n], [0, Number.NEGATIVE_INFINITY]].map(commonType);
  expect(types).toEqual([bool, i32, index, i64, f32]);
});

test("a literal may round, but may not overflow, wrap or lose its fraction", () => {
  expect(scalarOf(0.1, f32)).toBe(Math.fround(0.1));
  expect(scalarOf(Number.NEGATIVE_INFINITY, f16)).toBe(Number.NEGATIVE_INFINITY);
  expect(scalarOf(5, i64)).toBe(5n);
  expect(() => scalarOf(-1e30, f16)).toThrow("f16 cannot hold -1e+30");
  expect(() => scalarOf(-1, u32)).toThrow("u32 cannot hold -1");
  expect(() => scalarOf(0.5, i32)).toThrow("i32 cannot hold 0.5");
});
