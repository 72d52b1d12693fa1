import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { convertScalar } from "../arith/scalar.ts";
import { dtypes, isInteger } from "../dtype.ts";
import type { Value } from "../structure/operation.ts";
import { elementOf } from "../structure/type.ts";
import { functionOf, interpret, valueNamed, valuesIn } from "../test-dialect.fixture.ts";
import { provesAtMost } from "./inequality.ts";
import { IntegerFacts } from "./integer-facts.ts";

describe("what a mask needs", () => {
  const tiledLoop = functionOf(
    "%any: index",
    `%M = test.bounded %any {least = 0, greatest = 1000000} : index
     %zero = arith.constant {value = 0} : index
     %one = arith.constant {value = 1} : index
     %tile = arith.constant {value = 128} : index
     %spare = arith.rem %M, %tile : index
     %isWhole = arith.equal %spare, %zero : bool
     %count = arith.ceil_div %M, %tile : index
     flow.for %zero, %count, %one do (%m: index) {
       %start = arith.mul %m, %tile : index
       flow.yield
     }`,
  );
  const [M, start, isWhole] = ["M", "start", "isWhole"].map((name) => valueNamed(tiledLoop, name));

  test("a tile's start has a range and a divisor", () => {
    const facts = new IntegerFacts();
    expect(facts.of(start)).toMatchObject({ least: 0, greatest: 999_936, divisor: 128 });
    expect([dtypes.i32, dtypes.i16].map((dtype) => facts.fits(start, dtype))).toEqual([true, false]);
  });

  test("it starts inside the tensor, and may end outside", () => {
    expect([1, 2, 128].map((length) => provesAtMost(start, M, new IntegerFacts(), length))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("it ends inside, given that its extent divides the tensor's", () => {
    expect([128, 129].map((length) => provesAtMost(start, M, new IntegerFacts([isWhole]), length))).toEqual([
      true,
      false,
    ]);
  });
});

test("a sum that may wrap is not known to grow", () => {
  const grows = (greatest: number): boolean => {
    const root = functionOf(
      "%any: i8",
      `%x = test.bounded %any {least = 0, greatest = ${greatest}} : i8
       %one = arith.constant {value = 1} : i8
       %y = arith.add %x, %one : i8`,
    );
    return provesAtMost(valueNamed(root, "x"), valueNamed(root, "y"), new IntegerFacts(), 1);
  };
  expect([126, 127].map(grows)).toEqual([true, false]);
});

describe("nothing that is proved is false", () => {
  const binary = ["add", "sub", "mul", "div", "rem", "ceil_div", "min", "max", "and", "or", "xor", "shift_right"];
  const steps = fc.array(
    fc.record({
      op: fc.constantFrom(...binary, "neg", "abs", "select", "narrow", "constant", "constant", "loop"),
      left: fc.nat(),
      right: fc.nat(),
      number: fc.integer({ min: -9, max: 33 }),
    }),
    { minLength: 3, maxLength: 8 },
  );
  const inputs = fc.record({
    first: fc.integer({ min: -4, max: 4 }),
    spread: fc.nat(6),
    divisor: fc.constantFrom(1, 2, 3, 4, 8),
  });
  type Of<Source> = Source extends fc.Arbitrary<infer Made> ? Made : never;

  /** Each step defines `%v` and its number, from earlier values. A loop holds all the steps after it. */
  function textOf(type: string, bounds: readonly Of<typeof inputs>[], program: Of<typeof steps>): string {
    const heads = bounds.map(({ first, spread, divisor }, at) => {
      const range = `least = ${first * divisor}, greatest = ${(first + spread) * divisor}, divisor = ${divisor}`;
      return `%v${at} = test.bounded %x${at} {${range}} : ${type}`;
    });
    const lines = program.map(({ op, left, right, number }, step) => {
      const at = bounds.length + step;
      const [result, a, b, t] = [`%v${at}`, `%v${left % at}`, `%v${right % at}`, `%t${at}`];
      const constant = (name: string, value: number): string => `${name} = arith.constant {value = ${value}} : ${type}`;
      if (op === "constant") return constant(result, number);
      if (op === "neg" || op === "abs") return `${result} = arith.${op} ${a} : ${type}`;
      if (op === "select")
        return `${t} = arith.less ${b}, %v0 : bool\n${result} = arith.select ${t}, ${a}, ${b} : ${type}`;
      if (op === "narrow")
        return `${t} = arith.cast ${a} {to = u8} : u8\n${result} = arith.cast ${t} {to = ${type}} : ${type}`;
      if (op !== "loop") return `${result} = arith.${op} ${a}, ${b} : ${type}`;
      // The inputs are small, and so keep the loop short.
      return `${constant(t, 4 + (left % 5))}\nflow.for %v${left % 2}, %v${right % 2}, ${t} do (${result}: ${type}) {`;
    });
    return [...heads, ...lines, ...program.filter(({ op }) => op === "loop").map(() => "flow.yield\n}")].join("\n");
  }

  test.each(["i8", "i32", "index"] as const)("of random programs in %s", (type) => {
    let proofs = 0;
    const holds = (bounds: Of<typeof inputs>[], program: Of<typeof steps>): void => {
      const text = textOf(type, bounds, program);
      const root = functionOf(`%x0: ${type}, %x1: ${type}`, text);
      const facts = new IntegerFacts();
      const integers = valuesIn(root).filter((value) => isInteger(elementOf(value.type)));
      const earlierThan = (value: Value): Value[] => integers.filter(({ id }) => id < value.id);
      const proved = (low: Value, high: Value): [Value, Value, number][] =>
        [8, 1, 0, -1].filter((gap) => provesAtMost(low, high, facts, gap)).map((gap) => [low, high, gap]);
      const claims = new Map(
        integers.map((a) => [a, earlierThan(a).flatMap((b) => [...proved(a, b), ...proved(b, a)])]),
      );
      const [xs, ys] = bounds.map(({ first, spread, divisor }) =>
        Array.from({ length: spread + 1 }, (_, at) => convertScalar((first + at) * divisor, dtypes[type])),
      );
      for (const args of xs.flatMap((x) => ys.map((y) => [x, y]))) {
        interpret(root, args, (op, values) => {
          const at = (value: Value): number => Number(values.get(value));
          for (const value of [...op.region.arguments, ...op.results].filter((defined) => claims.has(defined))) {
            // An index is exact only up to 2^53, by its definition.
            fc.pre(Number.isSafeInteger(at(value)));
            const { least, greatest, divisor, below } = facts.of(value);
            const isMultiple = divisor === 0 ? at(value) === 0 : at(value) % divisor === 0;
            const isInRange = least <= at(value) && at(value) <= greatest && (!below || at(value) < at(below));
            const broken = claims.get(value)?.find(([low, high, gap]) => at(low) + gap > at(high));
            proofs += claims.get(value)?.length ?? 0;
            const claim = broken
              ? `%${broken[0].name} + ${broken[2]} ≤ %${broken[1].name}`
              : `the fact of %${value.name}`;
            if (broken || !isMultiple || !isInRange) expect.fail(`${claim} is false at (${args}) in\n${text}`);
          }
        });
      }
    };
    fc.assert(fc.property(fc.array(inputs, { minLength: 2, maxLength: 2 }), steps, holds), { seed: 1, numRuns: 500 });
    expect(proofs).toBeGreaterThan(10_000);
  });
});
