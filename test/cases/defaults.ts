/** Kernels that state no schedule, for which the compiler takes its less usual ways to copy and to add. */
import { bf16, type DType, f16, f32, i8, i32, kernel, T, u8 } from "tilewright";
import { assertValues, type Case, sumOver, tensorOf } from "./case.ts";

const small = (i: number, k: number): number => ((3 * i + k * k) % 5) - 2;

/** Rows that a list names, times a matrix, added to the rows that the list names. */
export const routedProduct = (warps: number, dtype: DType) =>
  kernel(
    "routed",
    {
      x: T.input(f16, ["M", "K"]),
      rows: T.input(i32, ["R"]),
      w: T.input(f16, [64, "K"]),
      y: T.output(dtype, ["M", 64], { zeroed: true }),
    },
    ({ x, rows, w, y }, { K, R }) => {
      const bm = 16 * warps;
      for (const [m] of T.grid([R.ceilDiv(bm)], { warps })) {
        const named = rows.tile([m], [bm]).load({ fill: -1 }).expand(1);
        const sum = T.fragment(f32, [bm, 64]);
        for (const k of T.pipelined(K.ceilDiv(32))) {
          const left = T.shared(x.at(named, T.iota([32]).add(k.mul(32))));
          sum.set(T.gemm(left, T.shared(w.tile([0, k], [64, 32])).transposed, { add: sum }));
        }
        T.accumulate(y.at(named, T.iota([64])), sum);
      }
    },
  );

const routed = (warps: number, dtype: DType): Case => ({
  name: `${warps} warps multiply gathered rows by a copied matrix, and add them to rows of ${dtype.name}`,
  run(device) {
    const [M, K, R] = [50, 296, 16 * warps + 9];
    const row = (r: number): number => ((7 * r) % 53) - 1;
    const weight = (j: number, k: number): number => Number((j + k) % 37 === 0);
    const { y } = routedProduct(
      warps,
      dtype,
    )({
      ...{ x: tensorOf(f16, [M, K], small, device), w: tensorOf(f16, [64, K], weight, device) },
      rows: tensorOf(i32, [R], row, device),
    });
    assertValues(
      y,
      (i, j) => sumOver(R, (r) => Number(row(r) === i)) * sumOver(K, (k) => small(i, k) * weight(j, k)) + 0,
    );
  },
});

/** Each step of 32 terms has `each` scales for a row. */
export const scaledRows = (each: number) =>
  kernel(
    "scaled",
    { a: T.input(f16, [64, "K"]), scales: T.input(u8, [64, "G"]), c: T.output(f32, [64, 64]) },
    ({ a, scales, c }, { K }) => {
      for (const _ of T.grid([1])) {
        const sum = T.fragment(f32, [64, 64]);
        for (const k of T.pipelined(K.ceilDiv(32))) {
          const part = T.shared(a.tile([0, k], [64, 32]));
          const own = T.shared(scales.tile([0, k], [64, each]));
          const factor = own
            .to(f16)
            .sum(1)
            .add(
              own
                .tileAt([0, each - 1], [64, 2])
                .load({ fill: 1 })
                .sum(1),
            );
          sum.set(T.gemm(part.mul(factor), part.transposed, { add: sum }));
        }
        T.copy(sum, c);
      }
    },
  );

const narrowScales = (each: number, G: number): Case => ({
  name: `a pipeline brings ${each} of ${G} bytes of scales for each row`,
  run(device) {
    const scale = (i: number, g: number): number => (g < G ? (i + 2 * g) % 3 : 0);
    const factor = (i: number, step: number): number =>
      sumOver(each, (at) => scale(i, step * each + at)) + scale(i, step * each + each - 1) + 1;
    const { c } = scaledRows(each)({
      a: tensorOf(f16, [64, 320], small, device),
      scales: tensorOf(u8, [64, G], scale, device),
    });
    assertValues(c, (i, j) => sumOver(320, (k) => small(i, k) * factor(i, k >> 5) * small(j, k)) + 0);
  },
});

/** Each block of rows is multiplied by the one before it and its own, in a loop of two steps. */
export const banded = kernel(
  "banded",
  { a: T.input(f16, ["M", 64]), c: T.output(f32, ["M", 64]) },
  ({ a, c }, { M }) => {
    for (const [m] of T.grid([M.ceilDiv(64)])) {
      const own = T.shared(a.tile([m, 0], [64, 64]));
      const sum = T.fragment(f32, [64, 64]);
      for (const n of T.pipelined([m.sub(1).maximum(0), m.add(1)]))
        sum.set(T.gemm(own, T.shared(a.tile([n, 0], [64, 64])), { add: sum }));
      T.copy(sum, c.tile([m, 0], [64, 64]));
    }
  },
);

export const chained = kernel(
  "chained",
  { a: T.input(f16, ["B", 3, 64, 64]), c: T.output(f32, ["B", 64, 64]) },
  ({ a, c }, { B }) => {
    for (const _ of T.grid([1])) {
      for (const b of T.serial(B)) {
        const first = T.gemm(T.shared(a.at(b, 0)), T.shared(a.at(b, 1)));
        T.copy(T.gemm(first.to(f16), T.shared(a.at(b, 2))), c.at(b));
      }
    }
  },
);

/** (a · b) · −b, where the first result is converted to `dtype`. */
export const twoProducts = (dtype: DType) =>
  kernel("two", { a: T.input(f16, [64, 64]), b: T.input(f16, [64, 64]), c: T.output(f32, [64, 64]) }, ({ a, b, c }) => {
    for (const _ of T.grid([1])) {
      const [first, second] = [T.gemm(T.shared(a), T.shared(b)), b.to(f32).neg()].map((factor) => factor.to(dtype));
      T.copy(T.gemm(first, second, dtype === f32 ? { precision: "tf32" } : {}), c);
    }
  });

/** Each chunk of each head: its rows' products with each other, in diagonal blocks of 8, times its rows and their running weights. */
export const chunked = kernel(
  "chunked",
  { x: T.input(f16, ["L", "H", 64]), weights: T.input(f32, ["L", "H"]), y: T.output(f32, ["L", "H", 64]) },
  ({ x, weights, y }, { L, H }) => {
    for (const [c, h] of T.grid([L.ceilDiv(64), H])) {
      const running = T.cumsum(weights.at(":", h).tile([c], [64]), 0);
      const rows = T.shared(x.at(":", h).tile([c, 0], [64, 64]));
      const isNear = T.iota([64, 1], 0)
        .div(8)
        .eq(T.iota([64]).div(8));
      const near = isNear.select(T.gemm(rows, rows.transposed), 0);
      T.copy(T.gemm(near.to(f16), rows).mul(running.expand(1)), y.at(":", h).tile([c, 0], [64, 64]));
    }
  },
);

/** (a · bᵀ)ᵀ, in tiles of so many rows and columns of the product. */
export const transposedProduct = (rows: number, columns: number) =>
  kernel(
    "transposed",
    { a: T.input(f16, ["M", 16]), b: T.input(f16, ["N", 16]), c: T.output(f16, ["N", "M"]) },
    ({ a, b, c }, { M, N }) => {
      for (const [m, n] of T.grid([M.ceilDiv(rows), N.ceilDiv(columns)], { warps: rows / 16 })) {
        const [left, right] = [T.shared(a.tile([m, 0], [rows, 16])), T.shared(b.tile([n, 0], [columns, 16]))];
        T.copy(T.gemm(left, right.transposed), c.transposed.tile([m, n], [rows, columns]));
      }
    },
  );

const reorderedTerms = (dtype: DType): Case => ({
  name: `a product's result is the next one's left factor of ${dtype.name}`,
  run(device) {
    const weight = (k: number, j: number): number => (k === (5 * j + 3) % 64 ? 1 + (j % 3) : 0);
    const { c } = twoProducts(dtype)({
      a: tensorOf(f16, [64, 64], small, device),
      b: tensorOf(f16, [64, 64], weight, device),
    });
    assertValues(c, (i, j) => sumOver(64, (n) => sumOver(64, (k) => small(i, k) * weight(k, n)) * -weight(n, j)) + 0);
  },
});

const vectorSums = (dtype: DType): Case => ({
  name: `whole vectors of ${dtype.name} are added to rows that repeat`,
  run(device) {
    const parameters = { x: T.input(dtype, [16, 64]), y: T.output(dtype, [5, "N"], { zeroed: true }) };
    const add = kernel("add", parameters, ({ x, y }) => {
      for (const _ of T.grid([2])) T.accumulate(y.at(T.iota([16, 1], 0).div(3), T.iota([64])), x);
    });
    const { y } = add({ x: tensorOf(dtype, [16, 64], small, device), N: 56 });
    assertValues(y, (i, j) => 2 * sumOver(3, (at) => small(3 * i + at, j)) + 0);
  },
});

export const defaultCases: readonly Case[] = [
  ...[f32, f16, bf16].map(vectorSums),
  ...[routed(8, f32), routed(4, bf16), routed(2, f16)],
  ...[f32, i8].map(reorderedTerms),
  ...[narrowScales(2, 16), narrowScales(4, 36)],
  {
    name: "chunks are walked head by head, and the last is ragged",
    run(device) {
      const [L, H] = [76, 3];
      const value = (t: number, h: number, d: number): number => (t < L ? small(t + h, d + h * t) : 0);
      const { y } = chunked({
        x: tensorOf(f16, [L, H, 64], value, device),
        weights: tensorOf(f32, [L, H], (_, h) => h + 1, device),
      });
      const near = (t: number, s: number, h: number): number => sumOver(64, (d) => value(t, h, d) * value(s, h, d));
      const mixed = (t: number, h: number, d: number): number =>
        sumOver(8, (at) => near(t, (t & ~7) + at, h) * value((t & ~7) + at, h, d));
      assertValues(y, (t, h, d) => mixed(t, h, d) * ((t % 64) + 1) * (h + 1) + 0);
    },
  },
  {
    name: "neighbouring warps fill the boxes of a transposed result together",
    run(device) {
      const other = (j: number, k: number): number => small(j + (j >> 2), k + 1);
      const { c } = transposedProduct(
        128,
        192,
      )({
        a: tensorOf(f16, [104, 16], small, device),
        b: tensorOf(f16, [150, 16], other, device),
      });
      assertValues(c, (j, i) => sumOver(16, (k) => small(i, k) * other(j, k)) + 0);
    },
  },
  {
    name: "a short loop makes its grid persistent",
    run(device) {
      const inside = (i: number, k: number): number => (i >= 0 && i < 300 ? small(i, k) : 0);
      const { c } = banded({ a: tensorOf(f16, [300, 64], small, device) });
      assertValues(c, (i, j) => sumOver(128, (k) => small(i, k % 64) * inside((i & ~63) - 64 + k, j)) + 0);
    },
  },
  {
    name: "copies outside a pipeline are in flight together, again and again",
    run(device) {
      const value = (b: number, n: number, i: number, j: number): number =>
        n === 1 ? Number(i === (j + b) % 64) : small(i + n, j + b);
      const { c } = chained({ a: tensorOf(f16, [2, 3, 64, 64], value, device) });
      assertValues(c, (b, i, j) => sumOver(64, (k) => value(b, 0, i, (k + b) % 64) * value(b, 2, k, j)) + 0);
    },
  },
];
