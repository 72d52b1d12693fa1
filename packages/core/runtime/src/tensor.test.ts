import { bf16, bool, f16, f32, i8, i32, i64, index } from "@core/ir";
import { expect, test } from "vitest";
import { hostElements } from "./host-device.ts";
import { MemoryDevice } from "./memory-device.fixture.ts";
import { Tensor } from "./tensor.ts";

const host = new MemoryDevice();
const other = new MemoryDevice("other");
const counting = (...shape: number[]) => Tensor.from(i32, shape, (position) => position, host);
const valuesOf = (tensor: Tensor) => [...tensor.toArray()];

test("16-bit floats are stored as their bits, and read back rounded", () => {
  expect([...hostElements(Tensor.from(f16, [2], [1, -2], host))]).toEqual([0x3c00, 0xc000]);
  expect([...hostElements(Tensor.from(bf16, [2], [1, -2], host))]).toEqual([0x3f80, 0xc000]);
  expect(valuesOf(Tensor.from(f16, [2], [2049, 1e6], host))).toEqual([2048, Number.POSITIVE_INFINITY]);
});

test("integers and booleans are exact or refused", () => {
  expect(valuesOf(Tensor.from(i64, [2], [-3, 2n ** 62n + 1n], host))).toEqual([-3n, 2n ** 62n + 1n]);
  expect(valuesOf(Tensor.from(bool, [2], [true, 0], host))).toEqual([1, 0]);
  expect(() => Tensor.from(i8, [2], [1, 128], host)).toThrow("element 1 is 128, which i8 cannot hold");
  expect(() => Tensor.full(i32, [1], 0.5, host)).toThrow("i32 cannot hold");
});

test("any byte but 0 is true", () => {
  expect(valuesOf(Tensor.fromBytes(bool, [4], Uint8Array.of(0, 1, 2, 255), host))).toEqual([0, 1, 1, 1]);
});

test("views read in their own row-major order", () => {
  expect(valuesOf(counting(2, 3).transposed)).toEqual([0, 3, 1, 4, 2, 5]);
  expect(valuesOf(counting(2, 2, 2).permute([2, 0, 1]))).toEqual([0, 2, 4, 6, 1, 3, 5, 7]);
  expect(valuesOf(counting(2, 5).slice(1, 1, 5, 3))).toEqual([1, 4, 6, 9]);
  expect(valuesOf(counting(3, 2).slice(0, 1).reshape([4]))).toEqual([2, 3, 4, 5]);
  expect(valuesOf(new Tensor(counting(3).storage, i32, [2, 3], [0, -1], 2))).toEqual([2, 1, 0, 2, 1, 0]);
  expect(valuesOf(counting())).toEqual([0]);
  expect(valuesOf(counting(2, 3).slice(0, 2).transposed)).toEqual([]);
});

test.each([
  [() => counting(2, 3).transposed.reshape([6]), "is not contiguous"],
  [() => counting(2, 3).reshape([5]), "i32[2, 3] cannot take the shape [5]"],
  [() => counting(2, 3).permute([0, 0]), "does not name each axis"],
  [() => counting(2, 3).slice(1, 1, 4), "has no slice from 1 to 4"],
  [() => counting(2, 3).slice(2, 0), "has no axis 2"],
  [() => new Tensor(counting(4).storage, i32, [2], [4]), "is not a view of 16 bytes"],
  [() => Tensor.empty(f32, [2, -1], host), "[2, -1] is not a shape"],
  [() => Tensor.empty(index, [1], host), "cannot hold index"],
  [() => Tensor.from(f32, [2, 2], [1], host), "takes 4 values, but 1 were given"],
])("refusal %#", (make, reason) => expect(make).toThrow(reason));

test.each([host, other])("a copy to $name is row-major, or keeps its strides and alignment", (device) => {
  const view = counting(3, 4).slice(1, 1, 3).transposed;
  const values = [1, 5, 9, 2, 6, 10];
  const [packed, kept] = [view.to(device), view.to(device, { keepStrides: true })];
  view.dispose();
  expect([packed.strides, packed.offset, valuesOf(packed)]).toEqual([[3, 1], 0, values]);
  expect([kept.strides, kept.offset, valuesOf(kept)]).toEqual([[1, 4], 1, values]);
  expect(kept.device).toBe(device);
});

test("zeroing a view leaves what lies between its rows", () => {
  const whole = counting(2, 4);
  whole.slice(1, 1, 3).transposed.zero();
  expect(valuesOf(whole)).toEqual([0, 0, 0, 3, 4, 0, 0, 7]);
});

test("disposing of a view disposes of its base", () => {
  const whole = counting(2, 2);
  whole.transposed[Symbol.dispose]();
  expect(() => whole.toArray()).toThrow("this i32[2, 2] has been disposed");
});

test("random values are standard normal, and follow the seed", () => {
  const draw = (seed: number) => Tensor.random(f32, [100_000], host, { seed }).toArray();
  const values = draw(1);
  const moment = (power: number) => values.reduce((sum, value) => sum + value ** power, 0) / values.length;
  expect(moment(1)).toBeCloseTo(0, 1);
  expect(moment(2)).toBeCloseTo(1, 1);
  expect(moment(4)).toBeCloseTo(3, 0);
  expect(draw(1).slice(0, 8)).toEqual(values.slice(0, 8));
  expect(draw(2)[0]).not.toBe(values[0]);
});

test("set copies a tensor of any strides, even a view of the same memory", () => {
  const square = Tensor.from(f32, [2, 2], [1, 2, 3, 4], host);
  expect([...square.set(square.transposed).toArray()]).toEqual([1, 3, 2, 4]);
  square.slice(0, 0, 1).set(square.slice(0, 1, 2));
  expect([...square.toArray()]).toEqual([2, 4, 2, 4]);
  expect(() => square.set(square.reshape([4]))).toThrow("cannot be set to");
  expect(() => square.transposed.set(square)).toThrow("contiguous");
});

test.each([
  ["expected an element type, such as f32, not 'f32'", () => Tensor.zeros("f32", [3], host)],
  ["a shape is a list of extents", () => Tensor.random(f32, 3, host)],
  ["expected a device", () => Tensor.full(f32, [3], 1, "cpu")],
  ["the bytes of a tensor are a Uint8Array", () => Tensor.fromBytes(f32, [1], new Float32Array(4), host)],
  ["the host has no room", () => Tensor.full(f32, [2 ** 30, 2 ** 30], 1, host)],
  ["expected a device", () => counting(3).to(f16)],
])("untyped code is told: %s", (cause, make) => expect(make).toThrow(cause));
