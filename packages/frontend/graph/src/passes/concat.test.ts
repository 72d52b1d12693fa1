import { describe, expect, test } from "vitest";
import { Concat, Gather } from "../dialect/ops.ts";
import { fuseConcats } from "./concat.ts";
import { rewriting, transformed } from "./rewriting.fixture.ts";

const check = rewriting(fuseConcats);
const [a, b] = [
  [2, 3],
  [2, 6],
];

describe("nested concats", () => {
  test("on one axis flatten", () =>
    check(
      [a, a, a],
      ({ inputs: [x, y, z] }) => x.concat(1, y.exp().concat(1, z)),
      ({ inputs: [x, y, z] }) => x.concat(1, y.exp(), z),
    ));

  test("on two axes stay", () => check([b, a, a], ({ inputs: [x, y, z] }) => x.concat(0, y.concat(1, z))));

  test("stay if the inner has another user", () =>
    check([a, a], ({ inputs: [x, y] }) => {
      const inner = x.concat(1, y);
      return [inner.concat(1, x), inner];
    }));
});

describe("an op on a concat of views", () => {
  test("is done in each segment, with its other operand sliced, and joins the next concat", () =>
    check(
      [b, b, a],
      ({ inputs: [x, sine, rest] }) =>
        x
          .slice(1, 2)
          .concat(1, x.slice(1, 0, 2))
          .mul(sine)
          .concat(1, rest),
      ({ inputs: [x, sine, rest] }) =>
        x
          .slice(1, 2)
          .mul(sine.slice(1, 0, 4))
          .concat(1, x.slice(1, 0, 2).mul(sine.slice(1, 4)), rest),
    ));

  test("stays if a segment is computed", () => check([a, a], ({ inputs: [x, y] }) => x.neg().concat(1, y).exp()));

  test("stays if the concat has another user", () =>
    check([a, a], ({ inputs: [x, y] }) => {
      const joined = x.concat(1, y);
      return [joined.exp(), joined];
    }));

  test("stays if it reads the concat twice", () =>
    check([a, a], ({ inputs: [x, y] }) => {
      const joined = x.concat(1, y);
      return joined.mul(joined);
    }));

  test("stays if it has two users itself", () =>
    check([a, a], ({ inputs: [x, y] }) => {
      const grown = x.concat(1, y).exp();
      return [grown.neg(), grown.abs()];
    }));

  test("stays if the concat has one input", () =>
    check([a], ({ inputs: [x] }) => {
      const grown = x.exp();
      const op = grown.toValue().producer;
      const lone = Concat.create({ sources: [x.toValue()], axis: 1 });
      op?.region.insert(lone, op);
      op?.setOperand(0, lone.result);
      return grown;
    }));
});

describe("a concat of parts of one array", () => {
  const parts = (x, order: readonly number[]) => order.map((at) => x.slice(1, 2 * at, 2 * at + 2));
  const joined = ([first, ...others]) => first.concat(1, ...others);
  const shuffled = Array.from({ length: 100 }, (_, at) => (at * 37) % 100);

  test("is a view if they follow each other", () =>
    check(
      [b],
      ({ inputs: [x] }) => joined(parts(x, [1, 2])),
      ({ inputs: [x] }) => x.slice(1, 2),
    ));

  test("stays if they are few, and out of order", () => check([b], ({ inputs: [x] }) => joined(parts(x, [2, 0]))));

  test("is one gather if they are many", () => {
    const graph = transformed(fuseConcats, [[3, 200, 2]], ({ inputs: [x] }) => joined(parts(x.flip(0), shuffled)));
    expect([graph.findAll(Concat).length, graph.findAll(Gather).length]).toEqual([0, 1]);
  });

  test("is nested if they are many, and computed", () => {
    const graph = transformed(fuseConcats, [[3, 200]], ({ inputs: [x] }) =>
      joined(parts(x, shuffled).map((part) => part.exp())),
    );
    expect(graph.findAll(Concat).map(({ sources }) => sources.length)).toEqual([32, 32, 32, 4, 4]);
  });
});
