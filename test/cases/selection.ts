/** The greatest few, sorts with a payload, histograms, and updates of shared memory. */
import { bf16, type DType, f16, f32, f64, i8, i32, i64, kernel, T, u8, u32 } from "tilewright";
import { assertValues, type Case, clusterOf, sumOver, tensorOf } from "./case.ts";

/** Many are equal, and the floats have their extremes among them. */
function element(dtype: DType, i: number, j: number): number {
  const edges = dtype.class === "float" ? [NaN, -Infinity, Infinity, NaN] : [];
  const value = Math.round(120 * Math.sin(j * j + i));
  return (
    edges[(j - 3 * i) / 2] ?? (dtype.class === "unsigned" ? value + 120 : value + 0) * (dtype === u32 ? 2 ** 24 : 1)
  );
}

/** A row's positions by rising value, with NaN last, and equals in their order. */
function ranked(length: number, value: (j: number) => number, falls: boolean): number[] {
  const key = (j: number): number =>
    Number.isNaN(value(j)) ? Number.MAX_VALUE : Math.max(-1e300, Math.min(value(j), 1e300));
  return [...Array(length).keys()].sort((a, b) => (falls ? key(b) - key(a) : key(a) - key(b)));
}

const top = (dtype: DType, rows: number, length: number, k: number, smallest = false, cluster: 1 | 2 = 1): Case => ({
  name: `the ${smallest ? "least" : "greatest"} ${k} of ${rows}×${length} ${dtype.name}${cluster > 1 ? ", in a cluster" : ""}`,
  run(device) {
    const parameters = {
      x: T.input(dtype, [rows, length]),
      values: T.output(dtype, [rows, k]),
      positions: T.output(i32, [rows, k]),
    };
    const select = kernel("top", parameters, ({ x, values, positions }) => {
      for (const _ of T.grid([1], { cluster: clusterOf(cluster, T.target) })) {
        const [best, places] = T.topK(x, k, { smallest });
        values.set(best);
        positions.set(places);
      }
    });
    const { values, positions } = select({
      x: tensorOf(dtype, [rows, length], (i, j) => element(dtype, i, j), device),
    });
    const orders = Array.from({ length: rows }, (_, i) => ranked(length, (j) => element(dtype, i, j), !smallest));
    assertValues(positions, (i, j) => orders[i][j]);
    assertValues(values, (i, j) => element(dtype, i, orders[i][j]));
  },
});

const carrying = (dtype: DType, rows: number, length: number, descending: boolean): Case => ({
  name: `a stable sort of ${rows}×${length} ${dtype.name} carries a payload`,
  run(device) {
    const shape = [rows, length];
    const parameters = { x: T.input(dtype, shape), keys: T.output(dtype, shape), carried: T.output(f16, shape) };
    const sort = kernel("sort", parameters, ({ x, keys, carried }) => {
      for (const _ of T.grid([1])) {
        const [sorted, payload] = T.sort([x, T.iota([length]).to(f16)], { descending });
        keys.set(sorted);
        carried.set(payload);
      }
    });
    const { keys, carried } = sort({ x: tensorOf(dtype, shape, (i, j) => element(dtype, i, j), device) });
    const orders = Array.from({ length: rows }, (_, i) => ranked(length, (j) => element(dtype, i, j), descending));
    assertValues(carried, (i, j) => orders[i][j]);
    assertValues(keys, (i, j) => element(dtype, i, orders[i][j]));
  },
});

export const selectionCases: readonly Case[] = [
  ...[
    top(f32, 1, 1000, 50),
    top(bf16, 16, 60, 8),
    top(i64, 2, 64, 9, true),
    top(u8, 3, 130, 20),
    top(i8, 2, 512, 16, true, 2),
  ],
  ...[carrying(u32, 1, 512, true), carrying(f64, 3, 16, false)],
  {
    name: "a histogram counts what has a bin and is not masked",
    run(device) {
      const count = kernel("count", { x: T.input(i32, [6, 100]), counts: T.output(i32, [50]) }, ({ x, counts }) => {
        for (const _ of T.grid([1])) counts.set(T.histogram(x, 50, { mask: T.iota([100]).ne(3) }));
      });
      const value = (at: number): number => ((at * at) % 61) - 5;
      const { counts } = count({ x: tensorOf(i32, [6, 100], (i, j) => value(100 * i + j), device) });
      assertValues(counts, (bin) => sumOver(600, (at) => Number(value(at) === bin && at % 100 !== 3)));
    },
  },
  {
    name: "a shared buffer is scattered to and gathered from in runs, some of which lie past its edges",
    run(device) {
      const parameters = { x: T.input(f16, [32, 64]), y: T.output(f16, [32, 64]) };
      const shuffle = kernel("shuffle", parameters, ({ x, y }) => {
        for (const _ of T.grid([1])) {
          const [rows, columns, buffer] = [T.iota([32, 1], 0), T.iota([1, 64], 1), T.shared(f16, [32, 64], 0)];
          T.scatter(buffer.at(rows.mul(5).rem(32), columns.add(8)), x.load());
          y.set(buffer.at(rows.sub(1), columns.add(4)).load());
        }
      });
      const { y } = shuffle({ x: tensorOf(f16, [32, 64], (i, j) => 64 * i + j, device) });
      // 13 is the inverse of 5.
      assertValues(y, (i, j) => (i < 1 || j < 4 || j >= 60 ? 0 : 64 * ((13 * (i - 1)) % 32) + j - 4));
    },
  },
  {
    name: "atomics and scatters in shared memory deal elements to queues",
    run(device) {
      const parameters = { queues: T.output(i32, [4, 64]), peaks: T.output(f16, [4]), sums: T.output(f32, [4]) };
      const deal = kernel("deal", parameters, ({ queues, peaks, sums }) => {
        for (const _ of T.grid([1])) {
          const number = T.iota([200]).to(i32);
          const queue = number.rem(4);
          const [lengths, slots] = [T.shared(i32, [4], 0), T.shared(i32, [4, 64], 999)];
          const [greatest, totals] = [T.shared(f16, [4], 0), T.shared(f32, [4], 0)];
          T.scatter(slots.at(queue, T.atomicAdd(lengths.at(queue), 1)), number);
          T.atomicMax(greatest.at(queue), number);
          T.atomicAdd(totals.at(queue), number);
          queues.set(T.sort(slots));
          peaks.set(greatest);
          sums.set(totals);
        }
      });
      const { queues, peaks, sums } = deal({}, device);
      assertValues(queues, (queue, slot) => (slot < 50 ? 4 * slot + queue : 999));
      assertValues(peaks, (queue) => 196 + queue);
      assertValues(sums, (queue) => 4900 + 50 * queue);
    },
  },
];
