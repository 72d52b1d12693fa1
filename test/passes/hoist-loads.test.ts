/** hoist-loads: which of an epilogue's loads go before the loop. */
import { f32, i32, kernel, T, type Traced } from "tilewright";
import { expect, test } from "vitest";
import { hopper, lowered, loweredKernel, outline, type Scope } from "./lowered.ts";

type Addend = (scope: Scope, sum: Traced) => Traced;

function steps(shape: readonly [number, number], addend: Addend): string {
  const body = (scope: Scope): void => {
    const { x, y, n, out, point } = scope;
    const sum = T.fragment(f32, shape, 0);
    for (const k of T.pipelined(n, { stages: 2 })) {
      const [a, b] = [T.shared(x.tile([point, k], [shape[0], 64])), T.shared(y.tile([k, 0], [64, shape[1]]))];
      sum.set(T.gemm(a, b, { add: sum }));
    }
    out.tile([point, 0], shape).set(sum.add(addend(scope, sum)));
  };
  return outline(lowered("schedule", body, hopper), /^(load|gather|wait)$/).replace(/if { wait (for { wait }) }/, "$1");
}

const whole: Addend = ({ fixed }, { shape }) => fixed.tile([0, 0], shape);
const row: Addend = ({ fixed }, { shape }) => fixed.at(0, T.iota([1, shape[1]], 1).mul(3).rem(256));

test("a load and a gather go before the loop", () => {
  expect(steps([64, 64], whole)).toBe("load for { wait }");
  expect(steps([64, 64], row)).toBe("gather for { wait }");
});

test("a scalar needs no spare registers", () => {
  expect(steps([128, 256], ({ fixed }) => fixed.at(0, 0))).toBe("load for { wait }");
});

test("the smaller go first, while registers last", () => {
  expect(steps([128, 128], (...given) => whole(...given).add(row(...given)))).toBe("gather for { wait } load");
});

test.each<[string, Addend, string]>([
  ["the kernel writes its tensor", ({ out }, { shape }) => out.tile([0, 1], shape), "load"],
  ["the loop's result says where it reads", ({ fixed }, sum) => fixed.at(0, sum.to(i32)), "gather"],
])("a load stays if %s", (_, addend, name) => expect(steps([64, 64], addend)).toBe(`for { wait } ${name}`));

test("a gather between two products goes before the first", () => {
  const body = ({ x, y, n, fixed, out, point }: Scope): void => {
    const sum = T.fragment(f32, [64, 64], 0);
    for (const k of T.pipelined(n, { stages: 2 })) {
      const [a, b] = [T.shared(x.tile([point, k], [64, 64])), T.shared(y.tile([k, 0], [64, 64]))];
      const scores = T.gemm(a, b).add(fixed.at(0, T.iota([1, 64], 1).mul(3).add(k).rem(256)));
      sum.set(T.gemm(scores.to(a.dtype), b, { add: sum }));
    }
    out.tile([point, 0], [64, 64]).set(sum);
  };
  const order = outline(lowered("schedule", body, hopper), /^(gather|start_dot)$/).match(/gather|start_dot/g);
  expect(order?.slice(0, 2)).toEqual(["gather", "start_dot"]);
});

test("a small load goes before the products of its region, and a large one stays", () => {
  const body = ({ x, fixed, out }: Scope): void => {
    const factor = T.shared(x.tile([0, 0], [64, 64]));
    const product = T.gemm(factor, factor);
    out.tile([0, 0], [64, 64]).set(product.fma(fixed.at(0, 0), fixed.tile([1, 0], [64, 64])));
  };
  expect(outline(lowered("schedule", body, hopper), /^(load|start_copy|start_dot)$/)).toBe(
    "load start_copy start_dot load",
  );
});

test.each([
  [true, 1, "load load barrier load"],
  [true, 4096, "load barrier load load"],
  [false, 1, "load barrier load load"],
])(
  "with earlyLaunch %s, %i elements that are added to a block's total are loaded as in: %s",
  (earlyLaunch, count, expected) => {
    const parameters = { x: T.input(f32, [4096]), residual: T.input(f32, [count]), y: T.output(f32, [count]) };
    const total = kernel("total", parameters, ({ x, residual, y }) => {
      for (const _ of T.grid([1])) y.set(x.sum(0).add(residual));
    });
    const program = loweredKernel("schedule", total.withOptions({ earlyLaunch }), "sm_90a");
    expect(outline(program, /^(load|barrier)$/)).toBe(expected);
  },
);
