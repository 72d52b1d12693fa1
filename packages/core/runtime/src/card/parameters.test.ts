import { bool, f16, f32, i32, i64 } from "@core/ir";
import { expect, test, vi } from "vitest";
import { Tensor } from "../tensor.ts";
import { ParameterBuffer } from "./parameters.ts";

const storage = { byteLength: 4096 };
const locate = (tensor: Tensor) => 0x7f12_8000_0000 + tensor.byteOffset;

test("each parameter is written little-endian at its offset", () => {
  const scalars = [bool, i32, i64, i64, f32].map((dtype) => ({ kind: "scalar", dtype }));
  const buffer = new ParameterBuffer([{ kind: "pointer" }, ...scalars], {}, locate);
  const bytes = Buffer.from(buffer.fill([new Tensor(storage, f16, [4], [1], 3), 1, -2, -3n, -(2 ** 32) - 1, 1.5]));
  const [pointer, flag, narrow, big, wide, float] = buffer.offsets;
  expect(bytes.readBigUInt64LE(pointer)).toBe(0x7f12_8000_0006n);
  expect([bytes[flag], bytes.readInt32LE(narrow), bytes.readFloatLE(float)]).toEqual([1, -2, 1.5]);
  expect([bytes.readBigInt64LE(big), bytes.readBigInt64LE(wide)]).toEqual([-3n, -(2n ** 32n) - 1n]);
});

test("a tensor map lists its axes innermost first, and is encoded again only for another view", () => {
  const encodeTensorMap = vi.fn();
  const descriptor = { kind: "descriptor", axes: [1, 2, 0], box: [64, 8, 1], swizzleBytes: 128 };
  const buffer = new ParameterBuffer([descriptor], { encodeTensorMap }, locate);
  const tensor = new Tensor(storage, f16, [1, 40, 6], [3, 1, 48], 8);
  buffer.fill([tensor]);
  buffer.fill([tensor]);
  const [extents, byteStrides, box] = [Float64Array.of(40, 6, 1), Float64Array.of(96, 16), Float64Array.of(64, 8, 1)];
  expect(encodeTensorMap.mock.calls).toEqual([
    [new Uint8Array(128), 0x7f12_8000_0010, 2, extents, byteStrides, box, 128],
  ]);
  buffer.fill([tensor.slice(2, 0, 5)]);
  expect(encodeTensorMap.mock.calls[1][3]).toEqual(Float64Array.of(40, 5, 1));
});

test("each storage keeps its tensor map while others take their turns", () => {
  const encodeTensorMap = vi.fn((map, address, _, extents) => map.set([address, extents[0]]));
  const descriptor = { kind: "descriptor", axes: [0], box: [8], swizzleBytes: 0 };
  const buffer = new ParameterBuffer(
    [descriptor],
    { encodeTensorMap },
    (each) => each.storage.address + each.byteOffset,
  );
  const [a, b] = [64, 128].map((address) => ({ ...storage, address }));
  const mapOf = (of, extent, offset = 0) =>
    `${buffer.fill([new Tensor(of, f16, [extent], [1], offset)]).subarray(0, 2)}`;
  expect([mapOf(a, 8), mapOf(b, 8), mapOf(a, 8), mapOf(b, 8)]).toEqual(["64,8", "128,8", "64,8", "128,8"]);
  expect(encodeTensorMap).toHaveBeenCalledTimes(2);
  expect([mapOf(a, 9), mapOf(a, 9, 8), mapOf(b, 8), mapOf(a, 9, 8)]).toEqual(["64,9", "80,9", "128,8", "80,9"]);
  expect(encodeTensorMap).toHaveBeenCalledTimes(4);
});
