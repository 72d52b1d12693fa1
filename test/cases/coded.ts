/** Coded types in both languages, and bitcasts that change the width. Codes are packed and read here by their definitions. */
import {
  B,
  blockKernel,
  type Device,
  type DType,
  f4e2m1,
  f8e8m0,
  f16,
  f32,
  i2,
  i4,
  i32,
  kernel,
  T,
  u2,
  u4,
  u8,
  u16,
  u32,
  u64,
} from "tilewright";
import { assertValues, type Case, type Formula, reader, sumOver, tensorOf } from "./case.ts";

/** The value of each code. MXFP4's are from the Open Compute Project's table. */
const meanings = new Map<DType, readonly number[]>([
  [u2, [0, 1, 2, 3]],
  [i2, [0, 1, -2, -1]],
  [u4, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]],
  [i4, [0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1]],
  [f4e2m1, [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6]],
  [f8e8m0, Array.from({ length: 256 }, (_, code) => (code === 255 ? Number.NaN : 2 ** (code - 127)))],
]);

const anyByte: Formula = (i, j) => (101 * i + 37 * j + 11) % 256;

/** The values of a matrix of bytes. */
function valuesOf(bytes: (i: number, j: number) => number | bigint, dtype: DType): (i: number, j: number) => number {
  const [perByte, values] = [8 / dtype.bits, meanings.get(dtype) as number[]];
  return (i, j) => values[(Number(bytes(i, Math.floor(j / perByte))) >> ((j % perByte) * dtype.bits)) % values.length];
}

function matrixOf(dtype: DType, [rows, columns]: number[], device: Device) {
  const tensor = tensorOf(u8, [rows, (columns * dtype.bits) / 8], anyByte, device).bitcast(dtype);
  return [tensor, valuesOf(anyByte, dtype)] as const;
}

const everyType = [...meanings.keys()].map(
  (dtype): Case => ({
    name: `${dtype.name} is read and written by tiles that pass its edges`,
    run(device) {
      const parameters = {
        x: T.input(dtype, ["M", "N"]),
        y: T.output(f32, ["M", "N"]),
        z: T.output(dtype, ["M", "N"]),
      };
      const [x, value] = matrixOf(dtype, [9, 44], device);
      const { y, z } = kernel("both_ways", parameters, ({ x, y, z }, { M, N }) => {
        for (const [m, n] of T.grid([M.ceilDiv(8), N.ceilDiv(32)])) {
          const wide = x.tile([m, n], [8, 32]).to(f32);
          y.tile([m, n], [8, 32]).set(wide);
          z.tile([m, n], [8, 32]).set(wide);
        }
      })({ x });
      assertValues(y, value);
      assertValues(z.bitcast(u8), anyByte);
    },
  }),
);

/** One block computes `y`, of 8 × 16, from a matrix of i4. */
const fromNibbles = (name: string, compute, expected: (x: (i: number, j: number) => number) => Formula): Case => ({
  name,
  run(device) {
    const [x, value] = matrixOf(i4, [16, 20], device);
    const { y } = kernel("from_nibbles", { x: T.input(i4, [16, "N"]), y: T.output(i32, [8, 16]) }, ({ x, y }) => {
      for (const [block] of T.grid([1])) y.set(compute(x, block));
    })({ x });
    assertValues(y, expected(value));
  },
});

const widths = [
  [u32, u8],
  [u8, u32],
  [u16, u64],
  [u32, u4],
  [u4, u16],
  [u2, u4],
].map(
  ([from, to]): Case => ({
    name: `the bits of ${from.name} as ${to.name}`,
    run(device) {
      // One of the rows' counts is no power of two.
      for (const rows of [4, 3]) {
        const bytes = tensorOf(u8, [rows, 32], anyByte, device);
        const [x, { shape }] = [bytes.bitcast(from), bytes.bitcast(to)];
        const { y } = kernel("recast", { x: T.input(from, x.shape), y: T.output(to, shape) }, ({ x, y }) => {
          for (const _ of T.grid([1])) y.set(x.load().bitcast(to));
        })({ x });
        assertValues(y.bitcast(u8), anyByte);
      }
    },
  }),
);

export const codedCases: readonly Case[] = [
  ...everyType,
  ...widths,
  fromNibbles(
    "a view may start inside a byte, and has its fill past the edge",
    (x, zero) => x.tileAt([1, zero.add(7)], [8, 16]).load({ fill: -3 }),
    (x) => (i, j) => (j < 13 ? x(i + 1, j + 7) : -3),
  ),
  fromNibbles(
    "whole bytes have their fill too, and keep it through shared memory",
    (x) => T.shared(x.tile([1, 1], [8, 16]), { fill: -3 }),
    (x) => (i, j) => (j < 4 ? x(i + 8, j + 16) : -3),
  ),
  fromNibbles(
    "a transposed view is unpacked down its columns",
    (x) => x.transposed.tile([1, 0], [8, 16]).add(T.shared(x.transposed.tile([0, 0], [8, 16]))),
    (x) => (i, j) => x(j, i + 8) + x(j, i),
  ),
  fromNibbles(
    "single codes are picked and gathered",
    (x) => x.at(T.iota([8, 16], 1), T.iota([8, 16], 0).mul(3)).mul(x.at(2, 5)),
    (x) => (i, j) => (i < 7 ? x(j, 3 * i) * x(2, 5) : 0),
  ),
  fromNibbles(
    "arithmetic widens, and a conversion and a fragment wrap",
    (x) => {
      const sum = T.fragment(x.tile([0, 0], [8, 16]));
      sum.set(sum.add(7));
      return sum
        .to(i32)
        .mul(100)
        .add(x.tile([1, 0], [8, 16]).mul(3).to(i4));
    },
    (x) => (i, j) => 100 * (((x(i, j) + 7) << 28) >> 28) + (((3 * x(i + 8, j)) << 28) >> 28),
  ),
  fromNibbles(
    "packed codes are read as words",
    (x) => x.tile([0, 0], [8, 4]).bitcast(u16).broadcast([8, 16]),
    () => (i) => Number(anyByte(i, 0)) + 256 * Number(anyByte(i, 1)),
  ),
  {
    name: "floats round to the even code and saturate, and a transposed view is written",
    run(device) {
      const given = [0.25, 0.26, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 5.1, 100, -0.75, -2.5, -5, -7, 0.1, Infinity];
      const rounded = [0, 0.5, 1, 1, 2, 2, 4, 4, 6, 6, -1, -2, -4, -6, 0, 6];
      const x = tensorOf(f32, [16, 2], (i) => given[i], device);
      const { y } = kernel("rounding", { x: T.input(f32, [16, 2]), y: T.output(f4e2m1, [2, 16]) }, ({ x, y }) => {
        for (const _ of T.grid([1])) y.transposed.set(x);
      })({ x });
      assertValues(tensorOf(f32, [2, 16], valuesOf(reader(y.bitcast(u8)), f4e2m1), device), (_, j) => rounded[j]);
    },
  },
  {
    name: "pointers and descriptors count codes",
    run(device) {
      const [x, value] = matrixOf(u4, [4, 6], device);
      const parameters = { x: B.input(u4, ["M", "N"]), y: B.output(i32, [4, 8]), z: B.output(u4, ["M", "N"]) };
      const { y, z } = blockKernel("by_pointers", parameters, ({ x, y, z }, { N }) => {
        for (const _ of B.grid([1])) {
          const [rows, columns] = [B.iota([4, 8], 0), B.iota([4, 8], 1)];
          const codes = B.load(x.add(rows.mul(x.stride(0))).add(columns), { mask: columns.lt(N), other: 9 });
          B.descriptor(y, [4, 8]).store([0, 0], codes);
          B.descriptor(z, [4, 8]).store([0, 0], B.descriptor(x, [4, 8]).load([0, 0]).xor(15));
        }
      })({ x });
      assertValues(y, (i, j) => (j < 6 ? value(i, j) : 9));
      assertValues(z.bitcast(u8), (i, j) => 255 - Number(anyByte(i, j)));
    },
  },
  {
    name: "a product with MXFP4 weights, whose bytes are pipelined",
    run(device) {
      const [M, N, K] = [16, 72, 192];
      const parameters = {
        w: T.input(f4e2m1, ["N", "K"]),
        scales: T.input(f8e8m0, ["N", "G"]),
        a: T.input(f16, ["M", "K"]),
        c: T.output(f32, ["M", "N"]),
      };
      const product = kernel("mxfp4", parameters, ({ w, scales, a, c }, { N, K }) => {
        for (const [n] of T.grid([N.ceilDiv(64)])) {
          const sum = T.fragment(f32, [64, 16]);
          for (const k of T.pipelined(K.ceilDiv(32), { stages: 2 })) {
            const weights = T.shared(w.tile([n, k], [64, 32])).mul(scales.tile([n, k], [64, 1]));
            sum.set(T.gemm(weights.to(f16), T.shared(a.tile([0, k], [16, 32])).transposed, { add: sum }));
          }
          T.copy(sum, c.transposed.tile([n, 0], [64, 16]));
        }
      });
      const [w, weight] = matrixOf(f4e2m1, [N, K], device);
      const power = (n: number, group: number): number => ((n + group) % 5) - 2;
      const scales = tensorOf(u8, [K / 32, N], (group, n) => 127 + power(n, group), device).bitcast(f8e8m0).transposed;
      const input = (m: number, k: number): number => ((m * 7 + k) % 5) - 2;
      const { c } = product({ w, scales, a: tensorOf(f16, [M, K], input, device) });
      assertValues(c, (m, n) => sumOver(K, (k) => input(m, k) * weight(n, k) * 2 ** power(n, k >> 5)));
    },
  },
];
