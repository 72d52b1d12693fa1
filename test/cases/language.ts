/** Sizes that are formulas, loops that step down or by a traced amount, activations, and random tensors. */
import assert from "node:assert/strict";
import { scramble } from "@core/runtime";
import { fillNormal } from "@library/kernels";
import { bf16, type DType, f16, f32, f64, i32, kernel, T, Tensor, u32, u64 } from "tilewright";
import { assertValues, type Case, reader, sumOver, tensorOf } from "./case.ts";

const formulas = {
  log1p: Math.log1p,
  sigmoid: (x: number) => 1 / (1 + Math.exp(-x)),
  silu: (x: number) => x / (1 + Math.exp(-x)),
  softplus: (x: number) => (x > 40 ? x : Math.log1p(Math.exp(x))),
};

const activations = (dtype: DType, rtol: number): Case => ({
  name: `log1p, sigmoid, silu and softplus of ${dtype.name} keep their digits`,
  run(device) {
    const points = [0, 1e-30, 1e-7, 1e-3, 0.1, 0.2499, 0.2501, 0.9, 1, 3, 17, 60, 1e30].flatMap((x) => [x, -x]);
    const [names, N] = [Object.keys(formulas) as (keyof typeof formulas)[], points.length + 2];
    const apply = kernel("activations", { x: T.input(dtype, [N]), y: T.output(dtype, [4, N]) }, ({ x, y }) => {
      for (const _ of T.grid([1])) for (const [row, name] of names.entries()) y.at(row).set(x[name]());
    });
    const x = Tensor.from(dtype, [N], [...points, Infinity, NaN], device);
    assertValues(apply({ x }).y, (row, at) => formulas[names[row]](reader(x)(at)), { rtol, atol: 1e-37 });
  },
});

const randomOnDevice = (dtype: DType): Case => ({
  name: `a kernel makes the same random ${dtype.name} as the host`,
  run(device) {
    const made = Tensor.empty(dtype, [5001], device);
    fillNormal(made, scramble(9), 0.3);
    assert.deepEqual(made.toBytes(), Tensor.random(dtype, [5001], device, { seed: 9, scale: 0.3 }).toBytes());
  },
});

const words = T.output(u32, [256]);

export const assembled = kernel(
  "assembled",
  { x: T.input(u32, [256]), h: T.input(f16, [256]), high: words, low: words, doubled: T.output(f16, [256]) },
  ({ x, h, high, low, doubled }) => {
    for (const _ of T.grid([1])) {
      const halves = T.asm([x, T.constant(u32, 0xfedcba98)], {
        ptx: "{ .reg .b64 %wide;\n mul.wide.u32 %wide, $2, $3; mov.b64 {$1, $0}, %wide; }",
        amdgcn: "v_mul_hi_u32 $0, $2, $3\nv_mul_lo_u32 $1, $2, $3",
        meaning: (a, b) => [a.to(u64).mul(b).shiftRight(32).to(u32), a.mul(b)],
      });
      high.set(halves[0]);
      low.set(halves[1]);
      doubled.set(T.asm([h], { ptx: "add.rn.f16 $0, $1, $1;", meaning: (a) => a.add(a) }));
    }
  },
);

export const languageCases: readonly Case[] = [
  ...[activations(f32, 1e-6), activations(f64, 2e-15), activations(bf16, 2 ** -8)],
  ...[f16, f64].map(randomOnDevice),
  {
    name: "assembly gives what its meaning does",
    run(device) {
      const x = tensorOf(u32, [256], (at) => Math.imul(at + 1, 0x9e3779b1) >>> 0, device);
      const h = tensorOf(f16, [256], (at) => at - 100.5, device);
      const { high, low, doubled } = assembled({ x, h });
      const product = (at: number): bigint => BigInt(reader(x)(at)) * 0xfedcba98n;
      assertValues(high, (at) => Number(product(at) >> 32n));
      assertValues(low, (at) => Number(BigInt.asUintN(32, product(at))));
      assertValues(doubled, (at) => 2 * at - 201);
    },
  },
  {
    name: "sizes that are formulas are worked out, in either direction, and must hold",
    run(device) {
      const parameters = {
        edges: T.input(i32, ["N+1"]),
        halves: T.input(i32, ["N/2"]),
        y: T.output(i32, ["N", "ceil(N/4)*2"]),
      };
      const widths = kernel("widths", parameters, ({ edges, halves, y }, { N }) => {
        for (const [n] of T.grid([N]))
          y.at(n)
            .tile([0], [8])
            .set(
              edges
                .at(n.add(1))
                .sub(edges.at(n))
                .add(halves.at(n.div(2))),
            );
      });
      const run = (edges: number, halves: number) =>
        widths({
          edges: tensorOf(i32, [edges], (n) => n * n, device),
          halves: tensorOf(i32, [halves], (n) => 100 * n, device),
        });
      const { y } = run(7, 3);
      assert.deepEqual(y.shape, [6, 4]);
      assertValues(y, (n) => 2 * n + 1 + 100 * (n >> 1));
      assert.throws(() => run(7, 4), /the axis N\/2 of halves does not have that length\n\s+--> \S+:\d+/);
      assert.throws(() => run(8, 3), /the size N\/2 is not whole/);
    },
  },
  {
    name: "a loop steps down, or by what is known only at run time",
    run(device) {
      const parameters = { bounds: T.input(i32, [6, 3]), y: T.output(i32, [6, 2]) };
      const walk = kernel("walk", parameters, ({ bounds, y }) => {
        for (const [row] of T.grid([6])) {
          const [start, end, traced] = [0, 1, 2].map((at) => bounds.at(row, at).load());
          for (const [column, step] of [traced, -2].entries()) {
            const digits = T.fragment(i32, [], 0);
            for (const i of T.serial([start, end], { step })) digits.set(digits.mul(10).add(i));
            y.at(row, column).set(digits);
          }
        }
      });
      const bounds = Tensor.from(i32, [6, 3], [1, 8, 3, 9, 1, -3, 9, 3, -3, 2, 7, -1, 7, 2, 1, 1, 5, 0], device);
      assertValues(
        walk({ bounds }).y,
        (row, column) =>
          [
            [147, 963, 96, 0, 0, 0],
            [0, 9753, 975, 0, 753, 0],
          ][column][row],
      );
    },
  },
  {
    name: "a pipelined product walks its terms backwards",
    run(device) {
      const parameters = { a: T.input(f16, [64, "K"]), c: T.output(f32, [64, 64]) };
      const fade = kernel("fade", parameters, ({ a, c }, { K }) => {
        for (const _ of T.grid([1])) {
          const sum = T.fragment(f32, [64, 64]);
          for (const k of T.pipelined([K.ceilDiv(32).sub(1), -1], { step: -1 })) {
            const part = T.shared(a.tile([0, k], [64, 32]));
            sum.set(T.gemm(part, part.transposed, { add: sum.mul(2) }));
          }
          T.copy(sum, c);
        }
      });
      const value = (i: number, k: number): number => ((i + k * k) % 5) - 2;
      const { c } = fade({ a: tensorOf(f16, [64, 136], value, device) });
      assertValues(c, (i, j) => sumOver(136, (k) => value(i, k) * value(j, k) * 2 ** (k >> 5)));
    },
  },
];
