/** Loops, branches, parameters of each kind, and kernels of several launches. */
import assert from "node:assert/strict";
import { bool, f16, f32, f64, i32, i64, index, kernel, T, Tensor, u8 } from "tilewright";
import { assertValues, type Case, sumOver, tensorOf } from "./case.ts";

const elementwise = kernel(
  "elementwise",
  {
    x: T.input(f32, ["M", "N"]),
    rows: T.input(f32, ["M"]),
    columns: T.input(f16, ["N"]),
    out: T.output(f32, ["N", "M"]),
  },
  ({ x, rows, columns, out }, { M, N }) => {
    for (const [m, n] of T.grid([M.ceilDiv(16), N.ceilDiv(32)])) {
      for (const [i, j] of T.parallel([16, 32])) {
        const [row, column] = [i.add(m.mul(16)), j.add(n.mul(32))];
        out.at(column, row).set(x.at(row, column).mul(rows.at(row)).add(columns.at(column)).add(i));
      }
    }
  },
);

const embedding = kernel(
  "embedding",
  { ids: T.input(i32, [24]), table: T.input(f16, ["V", 40]), out: T.output(f16, [24, 40]) },
  ({ ids, table, out }) => {
    for (const _ of T.grid([1])) {
      for (const [i, j] of T.parallel([24, 40])) out.at(i, j).set(table.at(ids.at(i), j));
    }
  },
);

const branches = kernel(
  "branches",
  { x: T.input(f32, ["B", 32]), out: T.output(f32, ["B", 32], { zeroed: true }) },
  ({ x, out }, { B }) => {
    for (const [b] of T.grid([B])) {
      const row = T.fragment(x.at(b));
      T.if(
        b.rem(2).eq(0),
        () => row.set(row.neg()),
        () => T.if(row.max(0).item().gt(60), () => row.set(row.sub(row.min(0)))),
      );
      T.if(b.ne(4), () => T.copy(row, out.at(b)));
    }
  },
);

const segments = kernel(
  "segments",
  { edges: T.input(i32, ["E"]), x: T.input(f32, ["N"]), sums: T.output(f32, ["S"]), steps: T.output(i32, ["S"]) },
  ({ edges, x, sums, steps }, { S }) => {
    for (const [s] of T.grid([S], { warps: 1 })) {
      const [start, end] = [edges.at(s).load(), edges.at(s.add(1)).load()];
      const sum = T.fragment(f32, [16], 0);
      const count = T.fragment(i32, [], 0);
      for (const at of T.serial([start, end], { step: 16 })) {
        sum.set(sum.add(x.slice(0, 0, end).tileAt([at], [16])));
        count.set(count.add(1));
      }
      sums.at(s).set(sum.sum(0).item());
      steps.at(s).set(count);
    }
  },
);

const fibonacci = kernel("fibonacci", { n: T.scalar(i32), out: T.output(i32, [2, 8]) }, ({ n, out }) => {
  for (const _ of T.grid([1])) {
    const [older, newer] = [T.fragment(T.iota([8]).to(i32)), T.fragment(i32, [8], 1)];
    for (const round of T.serial(n)) {
      for (const _step of T.serial(round, { unroll: 2 })) {
        const before = older.load();
        older.set(newer);
        newer.set(newer.add(before));
      }
    }
    T.copy(older, out.at(0));
    T.copy(newer, out.at(1));
  }
});

const scalars = kernel(
  "scalars",
  {
    flag: T.scalar(bool),
    byte: T.scalar(u8),
    half: T.scalar(f16),
    long: T.scalar(i64),
    double: T.scalar(f64),
    size: T.scalar(index),
    x: T.input(f32, ["M", "N"]),
    out: T.output(f64, [8]),
  },
  ({ flag, byte, half, long, double, size, x, out }, { M, N }) => {
    const onHost = double.mul(M).add(half);
    for (const _ of T.grid([1])) {
      const values = [
        flag.select(1, 2),
        byte,
        half,
        long.shiftRight(40),
        onHost,
        size.add(N),
        x.stride(0),
        x.stride(1),
      ];
      for (const [at, value] of values.entries()) out.at(at).set(value);
    }
  },
);

const twoLaunches = kernel(
  "less_the_total",
  { x: T.inout(f32, ["N"]), partial: T.scratch(f32, [16], { zeroed: true }) },
  ({ x, partial }, { N }) => {
    T.require(N.le(16 * 64), "x has at most 1024 elements");
    for (const [n] of T.grid([N.ceilDiv(64)], { warps: 2 })) partial.at(n).set(x.tile([n], [64]).sum(0).item());
    for (const [n] of T.grid([N.ceilDiv(256)])) x.tile([n], [256]).set(x.tile([n], [256]).sub(partial.sum(0)));
  },
);

const coordinates = kernel("coordinates", { out: T.output(i32, ["A", "B", "C", "D"]) }, ({ out }, { A, B, C, D }) => {
  for (const [a, b, c, d] of T.grid([A, B, C, D], { warps: 1 })) {
    out.at(a, b, c, d).set(a.mul(1000).add(b.mul(100)).add(c.mul(10)).add(d));
  }
});

const rotations = kernel("rotations", { x: T.input(f32, [256]), out: T.output(f32, [256]) }, ({ x, out }) => {
  for (const _ of T.grid([1])) {
    const ring = T.shared(x);
    for (const _round of T.serial(3)) ring.set(ring.at(T.iota([256]).add(50).rem(256)));
    T.copy(ring, out);
  }
});

const readsItsOwnWrite = kernel(
  "reads_its_own_write",
  { x: T.input(f32, [32, 32]), out: T.output(f32, [2, 32, 32]) },
  ({ x, out }) => {
    for (const _ of T.grid([1])) {
      T.copy(x, out.at(0));
      T.copy(out.at(0).transposed, out.at(1));
    }
  },
);

const softmax = kernel(
  "softmax",
  { x: T.input(f16, ["M", T.static("N")]), out: T.output(f32, ["M", "N"]) },
  ({ x, out }, { M, N }) => {
    for (const [m] of T.grid([M.ceilDiv(4)], { persistent: true })) {
      const rows = x.tile([m, 0], [4, N]).to(f32);
      const weights = rows.sub(rows.max(1)).exp();
      T.copy(weights.div(weights.sum(1)), out.tile([m, 0], [4, N]));
    }
  },
);

export const controlCases: readonly Case[] = [
  {
    name: "a parallel loop that broadcasts and transposes",
    run(device) {
      const x = tensorOf(f32, [20, 45], (i, j) => i - j, device);
      const [rows, columns] = [tensorOf(f32, [20], (i) => i + 1, device), tensorOf(f16, [45], (j) => j / 2, device)];
      assertValues(elementwise({ x, rows, columns }).out, (j, i) => (i - j) * (i + 1) + j / 2 + (i % 16));
    },
  },
  {
    name: "a parallel loop that gathers",
    run(device) {
      const id = (i: number): number => ((i * 7) % 13) - 1;
      const table = tensorOf(f16, [10, 40], (v, j) => 40 * v + j + 1, device);
      const { out } = embedding({ ids: tensorOf(i32, [24], id, device), table });
      assertValues(out, (i, j) => (id(i) >= 0 && id(i) < 10 ? 40 * id(i) + j + 1 : 0));
    },
  },
  {
    name: "nested branches that change a fragment",
    run(device) {
      const x = tensorOf(f32, [6, 32], (b, j) => 10 * b + j, device);
      const { out } = branches({ x, out: Tensor.full(f32, [6, 32], 5, device) });
      assertValues(out, (b, j) => [-j, 10 + j, -20 - j, j, 0, j][b]);
    },
  },
  {
    name: "loop bounds that are loaded",
    run(device) {
      const edges = [0, 5, 5, 53, 70, 60];
      const x = tensorOf(f32, [70], (i) => i, device);
      const { sums, steps } = segments({ edges: Tensor.from(i32, [6], edges, device), x, S: 5 });
      assertValues(sums, (s) => sumOver(edges[s + 1] - edges[s], (at) => edges[s] + at));
      assertValues(steps, (s) => [1, 0, 3, 2, 0][s]);
    },
  },
  {
    name: "fragments that trade places in a triangular nest",
    run(device) {
      assertValues(fibonacci({ n: 0 }, device).out, (row, j) => [j, 1][row]);
      assertValues(fibonacci({ n: 5 }, device).out, (row, j) => [34 * j + 55, 55 * j + 89][row]);
    },
  },
  {
    name: "scalars, sizes and strides",
    run(device) {
      const x = Tensor.zeros(f32, [7, 3], device).transposed;
      const { out } = scalars({ flag: false, byte: 200, half: 1.5, long: -(5n << 40n), double: 0.1, size: 2 ** 40, x });
      assertValues(out, (at) => [2, 200, 1.5, -5, 0.1 * 3 + 1.5, 2 ** 40 + 7, 1, 3][at]);
    },
  },
  {
    name: "two launches that share scratch memory",
    run(device) {
      for (const N of [700, 130]) {
        assertValues(twoLaunches({ x: tensorOf(f32, [N], (i) => i, device) }).x, (i) => i - (N * (N - 1)) / 2);
      }
    },
  },
  {
    name: "a requirement that fails changes nothing",
    run(device) {
      const x = Tensor.full(f32, [1025], 3, device);
      assert.throws(() => twoLaunches({ x }), { name: "Refusal", reason: "x has at most 1024 elements" });
      assertValues(x, () => 3);
    },
  },
  {
    name: "a grid of four axes",
    run(device) {
      assertValues(
        coordinates({ A: 2, B: 3, C: 1, D: 4 }, device).out,
        (a, b, c, d) => 1000 * a + 100 * b + 10 * c + d,
      );
      assert.equal(coordinates({ A: 2, B: 0, C: 1, D: 4 }, device).out.size, 0);
    },
  },
  {
    name: "a shared buffer that is read and written in a loop",
    run: (device) => assertValues(rotations({ x: tensorOf(f32, [256], (i) => i, device) }).out, (i) => (i + 150) % 256),
  },
  {
    name: "a block reads what it wrote to a tensor",
    run(device) {
      const { out } = readsItsOwnWrite({ x: tensorOf(f32, [32, 32], (i, j) => 100 * i + j, device) });
      assertValues(out, (copy, i, j) => (copy === 0 ? 100 * i + j : 100 * j + i));
    },
  },
  {
    name: "a softmax over rows of a static size",
    run(device) {
      const score = (i: number, j: number): number => ((i * 5 + j * 3) % 17) / 2 - 20;
      for (const N of [197, 64]) {
        const { out } = softmax({ x: tensorOf(f16, [10, N], score, device) });
        assertValues(out, (i, j) => Math.exp(score(i, j)) / sumOver(N, (at) => Math.exp(score(i, at))), { rtol: 1e-5 });
      }
    },
  },
];
