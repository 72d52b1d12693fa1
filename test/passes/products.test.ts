/** start-products, overlap-products, rotate-loop and count-waits. `await(n)` leaves n products in flight. */

import { block } from "@dialect/gpu-layout";
import { f16, f32, T, type Tile, type Traced } from "tilewright";
import { attention, sparseMatmul } from "tilewright/kernels";
import { describe, expect, test } from "vitest";
import { heldFactor } from "../cases/fused.ts";
import { hopper, lowered, loweredKernel, outline, type Scope, square } from "./lowered.ts";

type Sum = ReturnType<typeof T.fragment<typeof f32>>;
type Operands = Readonly<Record<"query" | "key" | "value", Tile<typeof f16>>>;
type Step = (scope: Scope & Operands & { k: Traced; sum: Sum; other: Sum }) => void;

/** The order of starts, waits and releases in the warps that compute, for a loop of `step`. */
function scheduleOf(step: Step, stages = 2): string {
  const body = (scope: Scope) => {
    const { x, y, out, n } = scope;
    const query = T.shared(x.tile([0, 0], square).neg());
    const [sum, other] = [T.fragment(f32, square, 0), T.fragment(f32, square, 0)];
    for (const k of T.pipelined(n, { stages })) {
      const [key, value] = [0, 1].map((column) => T.shared(y.tile([k, column], square)));
      step({ ...scope, k, query, key, value, sum, other });
    }
    T.copy(sum.add(other), out.tile([0, 0], square));
  };
  const [, consumer] = lowered("schedule", body, hopper).findAll(block.Role);
  // A wait with no count only hands over a result that is complete already.
  return outline(consumer, /start_dot|await|release/)
    .replace(/ await(?!\()/g, "")
    .replaceAll("start_dot", "start");
}

const isRotated = (steps: string) => steps.startsWith("if");

describe("a loop of one product", () => {
  const accumulate: Step = ({ key, value, sum }) => sum.set(T.gemm(key, value, { add: sum }));

  test("keeps one in flight, and releases each slot an iteration late", () => {
    expect(scheduleOf(accumulate)).toBe("if { start for { start await(1) release } await(0) release }");
  });

  test("waits at once with a single slot", () => {
    expect(scheduleOf(accumulate, 1)).toBe("for { start await(0) release }");
  });

  test("waits for the next slot first, where arithmetic takes the product", () => {
    expect(scheduleOf(({ key, value, sum }) => sum.set(sum.add(T.gemm(key, value))))).toBe(
      "if { start for { await(0) release start } await(0) release }",
    );
  });

  test.each<[string, Step]>([
    ["its sum is read", ({ key, value, sum }) => sum.set(T.gemm(key, value, { add: sum }).neg())],
    ["its result is reduced", ({ key, value, sum }) => sum.set(sum.add(T.gemm(key, value).sum(1)))],
    ["it fills its left operand's registers", ({ key, value, sum }) => sum.set(T.gemm(key.neg(), value, { add: sum }))],
    [
      "it writes memory",
      (scope) => {
        scope.out.at(scope.k, 64).set(1);
        accumulate(scope);
      },
    ],
  ])("waits at once if %s", (_, step) => {
    expect(scheduleOf(step)).toMatch(/^for \{.* start await\(0\) release \}$/);
  });
});

test("warps that gather for themselves do so while their product runs", () => {
  const body = ({ x, out, n }: Scope) => {
    const sum = T.fragment(f32, square, 0);
    for (const k of T.pipelined(n, { stages: 2 })) {
      const rows = T.shared(x.at(T.iota([64, 1], 0).mul(k), T.iota([1, 64], 1)));
      sum.set(T.gemm(rows, rows.transposed, { add: sum }));
    }
    T.copy(sum, out.tile([0, 0], square));
  };
  expect(outline(lowered("schedule", body, hopper), /gather|start_dot|await|barrier/)).toContain(
    "for { barrier start_dot if { gather_async } await(0) }",
  );
});

describe("the barrier that frees a buffer for a product's next result", () => {
  const passedOn = (staged: boolean) => {
    const body = ({ x, y, out, n }: Scope) => {
      const held = T.shared(x.tile([0, 0], square));
      const sum = T.fragment(f32, square, 0);
      for (const k of T.pipelined(n, { stages: 2 })) {
        const left = staged ? T.shared(y.tile([k, 0], square)) : y.tile([k, 0], square).load();
        const result = T.shared(T.gemm(left, staged ? left : held).to(f16));
        sum.set(sum.add(result.transposed.add(staged ? left : 0).to(f32)));
      }
      T.copy(sum, out.tile([0, 0], square));
    };
    return outline(lowered("schedule", body, hopper), /start_dot|^await$|barrier|^store$/);
  };

  test("stands where the warps wait for that product anyway", () => {
    expect(passedOn(true)).toContain("start_dot barrier await(0) store");
  });

  test("follows the wait of a product that reads an ordinary buffer", () => {
    expect(passedOn(false)).toContain("await(0) barrier store");
  });
});

describe("a loop with arithmetic between two products", () => {
  const between =
    (extra: Step): Step =>
    (scope) => {
      const weights = T.gemm(scope.query, scope.key).exp2().to(f16);
      extra(scope);
      scope.sum.set(T.gemm(weights, scope.value, { add: scope.sum }));
    };
  const plain = between(() => {});

  test("runs the last product beside the next iteration's arithmetic", () => {
    expect(scheduleOf(plain)).toBe(
      "if { start await(0) release for { start start await(1) release await(0) release } start await(0) release }",
    );
  });

  test("does not with a single slot", () => {
    expect(scheduleOf(plain, 1)).toBe("for { start await(0) release start await(0) release }");
  });

  test.each<[string, Step]>([
    ["the sum's old value is carried on", ({ sum, other }) => other.set(sum)],
    [
      "what goes with the last product reads an early slot",
      ({ k, sum, key }) => T.if(k.ne(1), () => sum.set(sum.add(key))),
    ],
    ["the arithmetic reads the last product's slot", ({ other, value }) => other.set(other.add(value))],
  ])("does not if %s", (_, extra) => {
    expect(isRotated(scheduleOf(between(extra)))).toBe(false);
  });

  test("does not if the first product needs the last one's result", () => {
    const recurrent: Step = ({ query, key, value, sum }) =>
      sum.set(T.gemm(T.gemm(query, key, { add: sum }).to(f16), value));
    expect(isRotated(scheduleOf(recurrent))).toBe(false);
  });
});

test("a left factor that a loop never changes is renewed beside another in registers, unless the two overlap", () => {
  const renewals = (made, sizes = {}) => outline(loweredKernel("thread", made, "sm_90a", { sizes }), /renew/);
  expect(renewals(heldFactor(false))).toContain("for { renew }");
  expect(renewals(heldFactor(false, (held) => held.neg()))).toContain("for { renew }");
  expect(renewals(heldFactor(true))).toBe("");
  expect(renewals(attention(), { B: 1, H: 1, G: 1, L: 512, S: 512, D: 128, E: 128 })).toBe("");
});

test.each([
  [4, "for { if { load for { start_dot load await(0) release } start_dot await(0) release } }"],
  [3, "for { for { load start_dot await(0) release } }"],
])("with %i stages, a sparse product's positions are loaded so", (stages, expected) => {
  const [, consumer] = loweredKernel("schedule", sparseMatmul({ bm: 64, stages }), "sm_90a").findAll(block.Role);
  expect(outline(consumer, /^(load|start_dot|await|release)$/).replace(/ await(?!\()/g, "")).toBe(expected);
});
