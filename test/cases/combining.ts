/** Reductions and scans by an author's own function. */
import { f16, f32, i32, kernel, T, Tensor } from "tilewright";
import { assertValues, type Case, reader, sumOver, tensorOf } from "./case.ts";

const latestNonZero = (N: number, warps: number): Case => ({
  name: `a scan of ${N} that does not commute, with ${warps} warps`,
  run(device) {
    const scan = kernel("latest", { x: T.input(i32, [N]), out: T.output(i32, [N]) }, ({ x, out }) => {
      for (const _ of T.grid([1], { warps })) out.set(T.scan(x, 0, (left, right) => right.ne(0).select(right, left)));
    });
    const x = tensorOf(i32, [N], (i) => (i % 50 === 0 ? i + 1 : 0), device);
    assertValues(scan({ x }).out, (i) => 50 * Math.floor(i / 50) + 1);
  },
});

/** y ↦ a·y + b composes without commuting, and with wrapping integers any slip in the order shows. */
const recurrence = (shape: readonly [number, number], axis: 0 | 1, warps: number): Case => ({
  name: `a recurrence and a sum along axis ${axis} of ${shape.join("×")}, with ${warps} warps`,
  run(device) {
    const [input, output] = [T.input(i32, shape), T.output(i32, shape)];
    const total = T.output(i32, shape.with(axis, 1));
    const solve = kernel("recurrence", { a: input, b: input, y: output, total }, ({ a, b, y, total }) => {
      for (const _ of T.grid([1], { warps })) {
        const [, solved] = T.scan([a, b], axis, ([a0, b0], [a1, b1]) => [a0.mul(a1), b0.mul(a1).add(b1)]);
        y.set(solved);
        total.set(T.reduce(b, axis, (left, right) => left.add(right)));
      }
    });
    const [factor, term] = [(i: number, j: number) => 2 * (i + 3 * j) + 1, (i: number, j: number) => 7 * i - j];
    const results = solve({ a: tensorOf(i32, shape, factor, device), b: tensorOf(i32, shape, term, device) });
    const at = (i: number, j: number, step: number): [number, number] => (axis === 0 ? [step, j] : [i, step]);
    assertValues(results.y, (i, j) => {
      let y = 0;
      for (let step = 0; step <= [i, j][axis]; step++)
        y = (Math.imul(y, factor(...at(i, j, step))) + term(...at(i, j, step))) | 0;
      return y;
    });
    assertValues(results.total, (i, j) => sumOver(shape[axis], (step) => term(...at(i, j, step))));
  },
});

const columnSums = (rows: number, columns: number, warps: number): Case => ({
  name: `the sums of ${columns} columns, over ${warps} warps`,
  run(device) {
    const parameters = { x: T.input(f16, [rows, columns]), out: T.output(f32, [1, columns]) };
    const sums = kernel("sums", parameters, ({ x, out }) => {
      for (const _ of T.grid([1], { warps })) out.set(x.to(f32).sum(0));
    });
    const term = (i: number, j: number): number => (i * i + 3 * i * j + j) % 61;
    assertValues(sums({ x: tensorOf(f16, [rows, columns], term, device) }).out, (_, j) =>
      sumOver(rows, (i) => term(i, j)),
    );
  },
});

const shapes = [
  [[32, 64], 4],
  [[24, 80], 3],
  [[5, 197], 2],
  [[192, 8], 12],
  [[1, 1], 1],
] as const;

export const combiningCases: readonly Case[] = [
  ...[64, 128, 1024].flatMap((N) => [1, 4].map((warps) => latestNonZero(N, warps))),
  ...[
    [256, 64, 16],
    [120, 32, 12],
    [128, 128, 16],
  ].map(([rows, columns, warps]) => columnSums(rows, columns, warps)),
  ...shapes.flatMap(([shape, warps]) => [recurrence(shape, 0, warps), recurrence(shape, 1, warps)]),
  {
    name: "NaN and ties in an arg-max",
    run(device) {
      const rows = [
        [NaN, 2, 9, 9],
        [2, NaN, 9, 9],
        [2, 9, NaN, 9],
        [2, 9, 9, NaN],
        [2, 9, 9, 1],
        [1, NaN, 1, NaN],
        [3, 1, 1, 3],
      ];
      const column = <D extends typeof f32 | typeof i32>(dtype: D) => T.output(dtype, [rows.length, 1]);
      const parameters = {
        x: T.input(f32, [rows.length, 4]),
        peak: column(f32),
        where: column(i32),
        least: column(i32),
      };
      const find = kernel("find", parameters, ({ x, peak, where, least }) => {
        for (const _ of T.grid([1])) {
          peak.set(x.max(1));
          where.set(T.argmax(x, 1));
          least.set(T.argmin(x, 1));
        }
      });
      const { peak, where, least } = find({ x: tensorOf(f32, [rows.length, 4], (i, j) => rows[i][j], device) });
      assertValues(peak, (i) => Math.max(...rows[i]));
      assertValues(where, (i) => [0, 1, 2, 3, 1, 1, 0][i]);
      assertValues(least, (i) => [0, 1, 2, 3, 3, 1, 1][i]);
    },
  },
  {
    name: "Welford's variance of rows with a large mean",
    run(device) {
      const N = 1000;
      const variance = kernel("variance", { x: T.input(f32, [2, N]), out: T.output(f32, [2, 1]) }, ({ x, out }) => {
        for (const _ of T.grid([1])) {
          const [zeros, ones] = [0, 1].map((value) => T.full(f32, [2, N], value));
          const [, squares] = T.reduce([x, zeros, ones], 1, ([mean0, squares0, count0], [mean1, squares1, count1]) => {
            const [gap, count] = [mean1.sub(mean0), count0.add(count1)];
            const share = count1.div(count);
            return [gap.fma(share, mean0), squares0.add(squares1).add(gap.mul(gap).mul(count0).mul(share)), count];
          });
          out.set(squares.div(N));
        }
      });
      const x = tensorOf(f32, [2, N], (i, j) => 1000 + (i + 1) * Math.sin(j), device);
      const value = reader(x);
      const means = [0, 1].map((i) => sumOver(N, (j) => value(i, j)) / N);
      assertValues(variance({ x }).out, (i) => sumOver(N, (j) => (value(i, j) - means[i]) ** 2) / N, {
        rtol: 1e-4,
        atol: 0,
      });
    },
  },
  {
    name: "running sums of f16 pass 2048, and a scan of f16 keeps its type",
    run(device) {
      const [input, output] = [T.input(f16, [4096]), T.output(f16, [4096])];
      const running = kernel(
        "running",
        { ones: input, x: input, sums: output, peaks: output },
        ({ ones, x, sums, peaks }) => {
          for (const _ of T.grid([1])) {
            sums.set(T.cumsum(ones, 0));
            peaks.set(T.scan(x, 0, (left, right) => left.maximum(right)));
          }
        },
      );
      const x = Tensor.random(f16, [4096], device, { seed: 1 });
      const values = x.toArray();
      const { sums, peaks } = running({ ones: Tensor.full(f16, [4096], 1, device), x });
      assertValues(sums, (i) => i + 1, { rtol: 2 ** -11, atol: 0 });
      assertValues(peaks, (i) => Math.max(...values.slice(0, i + 1)));
    },
  },
];
