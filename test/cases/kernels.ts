/** Small programs of the kinds that GPU compilers are known to get wrong. */
import { type Device, f16, f32, i8, i32, i64, index, kernel, T, Tensor, type Traced } from "tilewright";
import { matmul } from "../../examples/matmul.ts";
import { assertValues, type Case, tensorOf, unlessRefused } from "./case.ts";

const ones = (shape: number[], device: Device): Tensor<typeof f16> => Tensor.full(f16, shape, 1, device);

const readBeforeCopy = (stages: number): Case => ({
  name: `a read before the copy, with ${stages} stages`,
  run(device) {
    const run = kernel("read_before_copy", { x: T.input(f32, [4, 128]), out: T.output(f32, [128]) }, ({ x, out }) => {
      for (const _ of T.grid([1])) {
        const row = T.shared(f32, [128], 100).named("carried_row");
        const sum = T.fragment(f32, [128], 0);
        for (const k of T.pipelined(4, { stages })) {
          sum.set(sum.add(row));
          T.copy(x.at(k), row);
        }
        T.copy(sum, out);
      }
    });
    const x = tensorOf(f32, [4, 128], (k) => k + 1, device);
    unlessRefused(/carried_row/, () => assertValues(run({ x }).out, () => 106));
  },
});

const oneIteration = (K: 64 | "K"): Case => ({
  name: `a loop of one iteration, with K ${K === "K" ? "known at run time" : "constant"}`,
  run(device) {
    const parameters = { a: T.input(f16, [128, K]), b: T.input(f16, [K, 128]), c: T.output(f32, [128, 128]) };
    const run = kernel("one_iteration", parameters, ({ a, b, c }, sizes) => {
      // A stage takes 32 KiB.
      const stages = Math.min(3, Math.floor(T.target.sharedBytes / 32_768));
      for (const _ of T.grid([1])) {
        const sum = T.fragment(f32, [128, 128], 0);
        for (const k of T.pipelined(K === "K" ? sizes.K.ceilDiv(64) : 1, { stages })) {
          sum.set(T.gemm(a.tile([0, k], [128, 64]), b.tile([k, 0], [64, 128]), { add: sum }));
        }
        T.copy(sum, c);
      }
    });
    assertValues(run({ a: ones([128, 64], device), b: ones([64, 128], device) }).c, () => 64);
  },
});

const sumOfPieces = (length: number, piece: number, stages: number) =>
  kernel("pieces", { x: T.input(f16, [length]), out: T.output(f32, [piece]) }, ({ x, out }) => {
    for (const _ of T.grid([1])) {
      const sum = T.fragment(f32, [piece], 0);
      for (const k of T.pipelined(length / piece, { stages })) sum.set(sum.add(T.shared(x.tile([k], [piece]))));
      T.copy(sum, out);
    }
  });

const biasedRows = kernel(
  "biased_rows",
  {
    q: T.input(f16, [2, "L", 64]),
    w: T.input(f16, [64, 64]),
    bias: T.input(f32, [2, "L"]),
    out: T.output(f32, [2, "L", 64]),
  },
  ({ q, w, bias, out }, { L }) => {
    for (const [h] of T.grid([2])) {
      const weights = T.shared(w);
      for (const k of T.pipelined(L.ceilDiv(64), { stages: 2 })) {
        const rows = T.shared(q.at(h).tile([k, 0], [64, 64]));
        const offsets = T.shared(bias.at(h).tile([k], [64]));
        T.copy(T.gemm(rows, weights).add(offsets.expand(1)), out.at(h).tile([k, 0], [64, 64]));
      }
    }
  },
);

const twoProducts = kernel(
  "two_products",
  { a: T.input(f16, [64, 64]), b: T.input(f16, [64, 128]), c: T.input(f16, [128, 64]), out: T.output(f32, [64, 64]) },
  ({ a, b, c, out }) => {
    for (const _ of T.grid([1], { warps: 8 })) {
      const first = T.fragment(T.gemm(a, b, { split: "columns" }));
      const narrowed = T.fragment(f16, [64, 128]);
      for (const [i, j] of T.parallel([64, 128])) narrowed.at(i, j).set(first.at(i, j));
      T.copy(T.gemm(narrowed, c, { split: "rows" }), out);
    }
  },
);

const oddReduction = (N: number, warps: number): Case => ({
  name: `reductions of ${N} elements by ${warps} warps`,
  run(device) {
    const run = kernel("odd_reduction", { x: T.input(f32, [1, N]), out: T.output(f32, [2]) }, ({ x, out }) => {
      for (const _ of T.grid([1], { warps })) {
        out.at(0).set(x.sum(1).item());
        out.at(1).set(x.max(1).item());
      }
    });
    const { out } = run({ x: tensorOf(f32, [1, N], (_, j) => j + 1, device) });
    assertValues(out, (at) => [(N * (N + 1)) / 2, N][at]);
  },
});

function assertOneTileProduct([M, N, K]: number[], warps: number, device: Device): void {
  const parameters = { a: T.input(f16, [M, K]), b: T.input(f16, [K, N]), c: T.output(f32, [M, N]) };
  const run = kernel("one_tile", parameters, ({ a, b, c }) => {
    for (const _ of T.grid([1], { warps })) T.copy(T.gemm(a, b), c);
  });
  const c = Tensor.full(f32, [M, N], Number.NaN, device);
  assertValues(run({ a: ones([M, K], device), b: ones([K, N], device), c }).c, () => K);
}

const filled = (route: "registers" | "a buffer" | "a pipeline"): Case => ({
  name: `a fill other than zero, through ${route}`,
  run(device) {
    const options = { fill: Number.NEGATIVE_INFINITY };
    const run = kernel("filled", { x: T.input(f32, ["M", "N"]), out: T.output(f32, [64, 1]) }, ({ x, out }, { N }) => {
      for (const _ of T.grid([1])) {
        const peak = T.fragment(f32, [64, 1], options.fill);
        for (const k of route === "a pipeline" ? T.pipelined(N.ceilDiv(64), { stages: 2 }) : [0]) {
          const part = x.tile([0, k], [64, 64]);
          peak.set(peak.maximum((route === "registers" ? part.load(options) : T.shared(part, options)).max(1)));
        }
        T.copy(peak, out);
      }
    });
    for (const columns of [52, 51]) {
      assertValues(run({ x: Tensor.full(f32, [50, columns], -5, device) }).out, (i) => (i < 50 ? -5 : options.fill));
    }
  },
});

const runningSums = kernel(
  "running_sums",
  { x: T.input(f32, ["n", 128]), y: T.inout(f32, [8, 128]), total: T.output(f32, [128]) },
  ({ x, y, total }, { n }) => {
    for (const _ of T.grid([1])) {
      const sum = T.fragment(f32, [128], 0);
      for (const k of T.pipelined(n, { stages: 4 })) {
        sum.set(sum.add(T.shared(x.at(k))));
        T.copy(sum, y.at(k));
      }
      T.copy(sum, total);
    }
  },
);

const negativeDivision = (dtype: typeof f32 | typeof i32): Case => ({
  name: `negative division in ${dtype.name}`,
  run(device) {
    const run = kernel("negative_division", { x: T.input(dtype, [2]), out: T.output(dtype, [2, 4]) }, ({ x, out }) => {
      const divide = (row: number, a: Traced, b: Traced): void => {
        const results = [a.rem(b), a.mod(b), a.div(b).trunc(), a.floorDiv(b)];
        for (const [column, result] of results.entries()) out.at(row, column).set(result);
      };
      for (const _ of T.grid([1])) {
        divide(0, T.constant(dtype, -7), T.constant(dtype, 4));
        divide(1, x.at(0), x.at(1));
      }
    });
    assertValues(run({ x: Tensor.from(dtype, [2], [-7, 4], device) }).out, (_, column) => [-3, 1, -1, -2][column]);
  },
});

export const kernelCases: readonly Case[] = [
  ...[1, 2, 3, 4].map(readBeforeCopy),
  oneIteration(64),
  oneIteration("K"),
  {
    name: "a loop of one iteration, whose one copy has one axis",
    run: (device) =>
      assertValues(sumOfPieces(128, 128, 3)({ x: tensorOf(f16, [128], (i) => i, device) }).out, (j) => j),
  },
  ...[190, 192].map((L) => ({
    name: `plain and bulk copies in one loop, over ${L} rows`,
    run(device: Device) {
      const bias = tensorOf(f32, [2, L], (_, i) => i, device);
      const { out } = biasedRows({ q: ones([2, L, 64], device), w: ones([64, 64], device), bias });
      assertValues(out, (_, i) => 64 + i);
    },
  })),
  ...[2, 3].map((stages) => ({
    name: `${stages} stages of 64 bytes`,
    run(device: Device) {
      assertValues(sumOfPieces(256, 32, stages)({ x: tensorOf(f16, [256], (i) => i, device) }).out, (j) => 896 + 8 * j);
    },
  })),
  {
    name: "misaligned rows between two aligned calls",
    run(device) {
      const run = matmul({ bm: 64, bn: 64, warps: 4 });
      for (const [K, N] of [
        [96, 72],
        [100, 70],
        [104, 64],
      ]) {
        assertValues(run({ a: ones([64, K], device), b: ones([K, N], device) }).c, () => K);
      }
    },
  },
  {
    name: "two products that want different layouts",
    run(device) {
      const { out } = twoProducts({
        a: ones([64, 64], device),
        b: ones([64, 128], device),
        c: ones([128, 64], device),
      });
      assertValues(out, () => 8192);
    },
  },
  ...[24, 80, 96].flatMap((N) => [1, 3, 4].map((warps) => oddReduction(N, warps))),
  ...[
    [72, 8],
    [136, 8],
    [104, 12],
  ].map(([N, warps]) => ({
    name: `${warps} warps on a 16×${N} tile`,
    run(device: Device) {
      const namesBoth = new RegExp(`^(?=.*\\b${N}\\b)(?=.*\\b${warps} warps)`, "s");
      unlessRefused(namesBoth, () => assertOneTileProduct([16, N, 32], warps, device));
    },
  })),
  filled("registers"),
  filled("a buffer"),
  filled("a pipeline"),
  {
    name: "fewer iterations than stages",
    run(device) {
      for (let n = 0; n <= 5; n++) {
        const x = tensorOf(f32, [n, 128], (k) => k + 1, device);
        const { y, total } = runningSums({ x, y: Tensor.full(f32, [8, 128], -1, device) });
        assertValues(total, () => (n * (n + 1)) / 2);
        assertValues(y, (k) => (k < n ? ((k + 1) * (k + 2)) / 2 : -1));
      }
    },
  },
  {
    name: "an offset past 32 bits",
    run(device) {
      const parameters = {
        rows: T.input(i8, ["R"]),
        columns: T.input(i8, ["C"]),
        row: T.scalar(index),
        out: T.output(i64, [2]),
      };
      const run = kernel("wide_offset", parameters, ({ row, out }, { R, C }) => {
        for (const [block] of T.grid([1])) {
          out.at(0).set(R.sub(1).add(block).mul(C));
          out.at(1).set(row.mul(65536));
        }
      });
      const [rows, columns] = [70000, 65536].map((size) => Tensor.empty(i8, [size], device));
      assertValues(run({ rows, columns, row: 69999 }).out, () => 4587454464n);
    },
  },
  negativeDivision(f32),
  negativeDivision(i32),
  {
    name: "a store next to live data",
    run(device) {
      const run = kernel("store_ones", { out: T.output(f16, ["M", "N"]) }, ({ out }) => {
        for (const _ of T.grid([1])) out.tile([0, 0], [16, 128]).set(1);
      });
      const buffer = Tensor.full(f16, [16, 128], 9, device);
      run({ out: buffer.slice(1, 0, 100) });
      assertValues(buffer, (_, j) => (j < 100 ? 1 : 9));
    },
  },
  {
    name: "a K that the instruction does not divide",
    run: (device) => unlessRefused(/multiple of \d+/, () => assertOneTileProduct([32, 32, 40], 4, device)),
  },
  {
    name: "a maximum over a NaN in each position",
    run(device) {
      const run = kernel("row_maxima", { x: T.input(f32, [5, 4]), out: T.output(f32, [5, 1]) }, ({ x, out }) => {
        for (const _ of T.grid([1])) out.set(x.max(1));
      });
      const x = tensorOf(f32, [5, 4], (i, j) => (i === j ? Number.NaN : [2, 9, 9, 1][j]), device);
      assertValues(run({ x }).out, (i) => (i < 4 ? Number.NaN : 9));
    },
  },
  {
    name: "f32 stays f32",
    run(device) {
      const a = Tensor.full(f32, [32, 32], 1 + 2 ** -16, device);
      const b = tensorOf(f32, [32, 32], (i, j) => Number(i === j), device);
      assertValues(matmul({ dtype: f32, bm: 32, bn: 32, warps: 4 })({ a, b }).c, () => 1 + 2 ** -16);
    },
  },
  ...[0, 1].map((group) => ({
    name: `a store into group ${group} leaves the other alone`,
    run(device: Device) {
      const run = kernel("groups", { edges: T.input(i32, [3]), x: T.inout(f16, ["R", 64]) }, ({ edges, x }) => {
        for (const [m] of T.grid([2]))
          x.slice(0, edges.at(group), edges.at(group + 1))
            .tile([m, 0], [64, 64])
            .set(1);
      });
      const { x } = run({
        edges: Tensor.from(i32, [3], [0, 70, 100], device),
        x: Tensor.full(f16, [100, 64], 9, device),
      });
      assertValues(x, (i) => (Number(i >= 70) === group ? 1 : 9));
    },
  })),
  {
    name: "a square tile less its row maxima",
    run(device) {
      const run = kernel("square", { x: T.input(f32, [64, 64]), out: T.output(f32, [64, 64]) }, ({ x, out }) => {
        for (const _ of T.grid([1])) out.set(x.sub(x.max(1)));
      });
      assertValues(run({ x: tensorOf(f32, [64, 64], (i, j) => 100 * i + j, device) }).out, (_, j) => j - 63);
    },
  },
];
