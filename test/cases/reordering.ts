/** Reshapes, joins, gathers and sorts, and random numbers. */
import assert from "node:assert/strict";
import { type DType, f8e4m3fnuz, f8e5m2, f16, f32, i32, kernel, T, type Tensor, u16, u32, u64 } from "tilewright";
import { assertValues, type Case, reader, tensorOf } from "./case.ts";

const reshaping = (from: readonly number[], to: readonly number[]): Case => ({
  name: `a reshape of ${from.join("×")} to ${to.join("×")}`,
  run(device) {
    const reshape = kernel("reshape", { x: T.input(i32, from), out: T.output(i32, to) }, ({ x, out }) => {
      for (const _ of T.grid([1])) out.set(T.reshape(x, to));
    });
    const flat =
      (shape: readonly number[]) =>
      (...at: number[]) =>
        at.reduce((total, position, axis) => total * shape[axis] + position, 0);
    assertValues(reshape({ x: tensorOf(i32, from, flat(from), device) }).out, flat(to));
  },
});

const sorting = (dtype: DType, rows: number, length: number, descending: boolean): Case => ({
  name: `a ${descending ? "falling" : "rising"} sort of ${rows}×${length} ${dtype.name}`,
  run(device) {
    const shape = [rows, length];
    const sort = kernel("sort", { x: T.input(dtype, shape), out: T.output(dtype, shape) }, ({ x, out }) => {
      for (const _ of T.grid([1])) out.set(T.sort(x, { descending }));
    });
    const edges = dtype === i32 ? [] : [NaN, -Infinity, Infinity, 0];
    const x = tensorOf(dtype, shape, (i, j) => edges[j - i] ?? Math.round(100 * Math.sin(j * j + i)), device);
    const values = Float64Array.from(x.toArray(), Number);
    const sorted = Array.from({ length: rows }, (_, i) => values.slice(i * length, (i + 1) * length).sort());
    assertValues(sort({ x }).out, (i, j) => sorted[i][descending ? length - 1 - j : j]);
  },
});

export const reorderingCases: readonly Case[] = [
  ...[
    reshaping([16, 64], [4, 2, 128]),
    reshaping([1024], [32, 32]),
    reshaping([6, 20], [8, 15]),
    reshaping([24, 32], [24, 4, 8]),
    reshaping([3, 17, 4, 2], [3, 17, 8]),
    reshaping([1, 1], [1]),
  ],
  {
    name: "a reshape through a buffer in which an axis steps by 3·2¹¹ elements",
    run(device) {
      const parameters = { x: T.input(u16, [96, 128]), out: T.output(u16, [96, 128]) };
      const doubling = kernel("doubling", parameters, ({ x, out }) => {
        for (const _ of T.grid([1], { warps: 3 }))
          out.set(T.reshape(T.reshape(x, [48, 2, 16, 4, 2]).mul(2), [96, 128]));
      });
      const x = tensorOf(u16, [96, 128], (i, j) => 128 * i + j, device);
      assertValues(doubling({ x }).out, (i, j) => 2 * (128 * i + j));
    },
  },
  ...[sorting(f32, 4, 32, false), sorting(f16, 1, 256, true), sorting(i32, 8, 2, true)],
  ...[sorting(f8e5m2, 2, 32, false), sorting(f8e4m3fnuz, 2, 32, true)],
  {
    name: "pairs are split, turned and joined",
    run(device) {
      const turn = kernel("turn", { x: T.input(f16, [8, 64]), out: T.output(f16, [8, 64]) }, ({ x, out }) => {
        for (const _ of T.grid([1])) {
          const [even, odd] = T.split(T.reshape(x, [8, 32, 2]));
          out.set(T.reshape(T.join(odd.neg(), even), [8, 64]));
        }
      });
      const value = (i: number, j: number): number => 64 * i + j + 1;
      assertValues(turn({ x: tensorOf(f16, [8, 64], value, device) }).out, (i, j) =>
        j % 2 ? value(i, j - 1) : -value(i, j + 1),
      );
    },
  },
  {
    name: "a gather along an axis gives zero for a position outside",
    run(device) {
      const parameters = { x: T.input(f32, [8, 16]), positions: T.input(i32, [8, 4]), out: T.output(f32, [8, 4]) };
      const take = kernel("take", parameters, ({ x, positions, out }) => {
        for (const _ of T.grid([1])) out.set(T.gather(x.add(1), positions, 1));
      });
      const position = (i: number, j: number): number => 5 * j + i - 2;
      const { out } = take({
        x: tensorOf(f32, [8, 16], (i, j) => 16 * i + j, device),
        positions: tensorOf(i32, [8, 4], position, device),
      });
      assertValues(out, (i, j) => (position(i, j) >= 0 && position(i, j) < 16 ? 16 * i + position(i, j) + 1 : 0));
    },
  },
  {
    name: "Philox gives its published answer for a key and a counter of zero",
    run(device) {
      const bits = kernel("bits", { seed: T.scalar(u64), out: T.output(u32, [4, 2]) }, ({ seed, out }) => {
        for (const _ of T.grid([1]))
          for (const [at, word] of T.randomBits(seed, T.iota([2])).entries()) out.at(at).set(word);
      });
      const word = reader(bits({ seed: 0 }, device).out);
      assert.deepEqual(
        [0, 1, 2, 3].map((at) => word(at, 0)),
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
      );
      assert.notEqual(word(0, 1), word(0, 0));
      assert.notEqual(reader(bits({ seed: 1n << 32n }, device).out)(0, 0), word(0, 0));
    },
  },
  {
    name: "uniform and normal numbers have their moments",
    run(device) {
      const N = 8192;
      const draw = kernel("draw", { flat: T.output(f32, [N]), bell: T.output(f32, [N]) }, ({ flat, bell }) => {
        for (const [block] of T.grid([N / 512])) {
          const offsets = T.iota([512]).add(block.mul(512));
          flat.tile([block], [512]).set(T.uniform(7, offsets));
          bell.tile([block], [512]).set(T.normal(8, offsets));
        }
      });
      const { flat, bell } = draw({}, device);
      const moment = (x: Tensor, power: number): number =>
        Array.from(x.toArray(), Number).reduce((sum, value) => sum + value ** power, 0) / N;
      // Each allowance is about four standard errors.
      const moments = [
        [flat, 1, 1 / 2, 0.013],
        [flat, 2, 1 / 3, 0.014],
        [bell, 1, 0, 0.045],
        [bell, 2, 1, 0.063],
        [bell, 4, 3, 0.44],
      ] as const;
      for (const [x, power, expected, allowance] of moments)
        assert.ok(Math.abs(moment(x, power) - expected) < allowance);
      assert.ok(flat.toArray().every((value) => value >= 0 && value < 1));
    },
  },
];
