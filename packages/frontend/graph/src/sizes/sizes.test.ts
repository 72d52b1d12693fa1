import fc from "fast-check";
import { expect, test } from "vitest";
import { type Atom, Position } from "../dialect/position.ts";
import { provesAtMost, quotientBounds } from "./bounds.ts";
import { areEqual, coincide, decided, isAtMost, pinned } from "./decisions.ts";
import { samplesUpTo } from "./samples.ts";
import { SizeScope } from "./scope.ts";
import { commonFactor, exactQuotient, floorDiv, minus, modulo, plus, type Size, times } from "./size.ts";

const scopeAt = (...extents: number[]) => SizeScope.of([extents], (_, axis) => `${axis}`);

/** A size, and the same arithmetic on plain numbers. */
type Formula = (a, b, math) => unknown;
const symbolic = { plus, times, floorDiv };
const plain = { plus: (a, b) => a + b, times: (a, b) => a * b + 0, floorDiv: (a, b) => Math.floor(a / b) };

const { formula } = fc.letrec<{ formula: Formula }>((tie) => ({
  formula: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom<Formula>(
      (a) => a,
      (_, b) => b,
    ),
    fc.integer({ min: -5, max: 8 }).map(
      (number): Formula =>
        () =>
          number,
    ),
    fc.tuple(fc.constantFrom("plus", "times"), tie("formula"), tie("formula")).map(
      ([name, f, g]): Formula =>
        (a, b, math) =>
          math[name](f(a, b, math), g(a, b, math)),
    ),
    fc.tuple(tie("formula"), fc.constantFrom(2, 3, 4, 6)).map(
      ([f, by]): Formula =>
        (a, b, math) =>
          math.floorDiv(f(a, b, math), by),
    ),
  ),
}));
const point = fc.tuple(fc.integer({ min: 1, max: 13 }), fc.integer({ min: 1, max: 13 }));

test("a size has the value of its formula, and what is proved of two holds", () => {
  let proofs = 0;
  const holds = fc.property(formula, formula, point, (f, g, [a, b]) => {
    const scope = scopeAt(a, b);
    const [[left, right], [x, y]] = [
      [f, g].map((each) => each(...scope.shapes[0], symbolic)),
      [f, g].map((each) => each(a, b, plain)),
    ];
    const { of } = scope.example;
    expect([of(left), of(right)]).toEqual([x + 0, y + 0]);
    if (provesAtMost(left, right)) expect(x, `proof ${++proofs}`).toBeLessThanOrEqual(y);
    if (y <= 0) return;
    const quotient = exactQuotient(left, right);
    if (quotient !== undefined) expect(of(quotient) * y).toBeCloseTo(x);
    const [least, greatest] = quotientBounds(left, right).map(of);
    expect(least <= Math.floor(x / y) && Math.floor(x / y) <= greatest).toBe(true);
    const factor = of(commonFactor(left, right));
    expect(Math.abs((x % factor) + (y % factor))).toBe(0);
  });
  fc.assert(holds, { numRuns: 3000 });
  expect(proofs).toBeGreaterThan(300);
});

test("positions with free extents have the quotients and remainders of their values", () => {
  const extents = (a, b): Size[] => [a, b, 4, plus(a, b), times(a, 4), times(a, b), floorDiv(plus(a, 3), 2)];
  const pick = fc.nat(6);
  const step = fc.tuple(fc.constantFrom("div", "mod", "scale", "flip", "digits"), pick, pick);
  const holds = fc.property(
    fc.array(step, { maxLength: 5 }),
    point,
    fc.nat(),
    fc.nat(),
    (steps, [a, b], first, second) => {
      const scope = scopeAt(a, b);
      const [sizes, { of }] = [extents(...scope.shapes[0]), scope.example];
      const at = { i: first % (a * b) };
      let [position, value] = [Position.variable("i", sizes[5]), at.i];
      for (const [number, [kind, one, other]] of steps.entries()) {
        const [by, n, m] = [sizes[one], of(sizes[one]), of(sizes[other])];
        at[number] = second % n;
        const floorMod = (x, y) => x - y * Math.floor(x / y);
        [position, value] = {
          div: () => [position.div(by), Math.floor(value / n)],
          mod: () => [position.mod(by), floorMod(value, n)],
          scale: () => [position.times(by).plus(Position.variable(`${number}`, by)), value * n + at[number]],
          flip: () => [position.times(-1).plus(minus(by, 1)), n - 1 - value],
          digits: () => [position.div(by).mod(sizes[other]).times(by).plus(position.mod(by)), floorMod(value, n * m)],
        }[kind]();
      }
      const atomAt = (atom: Atom): number => {
        if (atom.kind === "variable") return at[atom.key];
        const laps = Math.floor(valueAt(atom.of) / of(atom.by));
        return atom.kind === "quotient" ? laps : valueAt(atom.of) - laps * of(atom.by);
      };
      const valueAt = ({ terms, constant }: Position): number =>
        terms.reduce((total, [atom, coefficient]) => total + of(coefficient) * atomAt(atom), of(constant));
      expect(valueAt(position) + 0).toBe(value + 0);
      expect(of(position.least) <= value && value <= of(position.greatest)).toBe(true);
    },
  );
  fc.assert(holds, { numRuns: 3000 });
});

test("the windows of a pooling are proved to lie in their padded image", () => {
  const [[side]] = scopeAt(224).shapes;
  const [image, windows] = [floorDiv(plus(side, 1), 2), floorDiv(plus(side, 3), 4)];
  expect([1, 0].map((padding) => provesAtMost(times(windows, 2), plus(image, padding)))).toEqual([true, false]);
});

test("what could not be proved is, once a guard has narrowed a symbol inside a quotient", () => {
  const [[side]] = scopeAt(224).shapes;
  const half = floorDiv(side, 2);
  expect(provesAtMost(4, half)).toBe(false);
  isAtMost(8, side);
  expect([4, 5].map((least) => provesAtMost(least, half))).toEqual([true, false]);
});

test("a decision admits the shapes that it would be the same for", () => {
  const [scope] = scopeAt(3, 40).settle(({ shapes: [[batch, length]] }) => isAtMost(times(batch, length), 128));
  expect(
    [
      [1, 128],
      [4, 32],
      [3, 43],
      [0, 5],
    ].map((shape) => scope.admit([shape]) !== undefined),
  ).toEqual([true, true, false, false]);
});

test.each([
  [
    "a sum stays a sum",
    ([past, length, total]) => areEqual(total, plus(past, length)),
    [5, 2, 7],
    [9, 1, 10],
    [9, 1, 11],
  ],
  ["sizes that differ may do so either way", ([a, b]) => coincide(a, b), [5, 2, 7], [2, 5, 7], [3, 3, 7]],
  ["sizes too large to square differ one way", ([a, b]) => coincide(a, b), [1e9 + 1, 1e9], [2e9, 1e9], [1e9, 1e9]],
  ["a pinned size leaves the others free", ([, length]) => pinned(length), [5, 2, 7], [6, 2, 1], [5, 3, 7]],
  ["a remainder fixes no more than itself", ([side]) => decided(modulo(side, 4)), [7, 1, 1], [19, 2, 3], [8, 1, 1]],
])("%s", (_, work, example, admitted, refused) => {
  const [scope] = scopeAt(...example).settle(({ shapes }) => work(shapes[0]));
  expect([example, admitted, refused].map((shape) => scope.admit([shape]) !== undefined)).toEqual([true, true, false]);
});

test("samples keep the sizes that go together, and start from the largest", () => {
  const [scope] = scopeAt(4, 2, 6).settle(({ shapes: [[past, length, total]] }) => areEqual(total, plus(past, length)));
  const samples = [...samplesUpTo(scope, [[4, 2, 6]])].map(([shape]) => shape.join(""));
  expect(samples.join(" ")).toBe("426 415 325 314 224 213 123 112");
});
