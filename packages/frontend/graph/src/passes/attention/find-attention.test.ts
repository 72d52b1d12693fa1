import { f16, f32, i32 } from "@core/ir";
import { describe, expect, test } from "vitest";
import type { GraphValue } from "../../builder/index.ts";
import { Attend, Matmul } from "../../dialect/ops.ts";
import { type Body, graphOf, type Scope, transformed } from "../rewriting.fixture.ts";
import { simplify } from "../simplify.ts";
import { findAttention } from "./find-attention.ts";

const shapes = (size = 4) => [
  [2, 3, size],
  [2, 5, size],
  [2, 5, size],
];
const found = (body: Body, size?: number) =>
  transformed((graph) => [simplify, findAttention].map((pass) => pass(graph)), shapes(size), body);

const attention =
  (score: (products: GraphValue, scope: Scope) => GraphValue): Body =>
  (scope) => {
    const [q, k, v] = scope.inputs;
    return score(q.matmul(k.transposed), scope).softmax(-1).matmul(v);
  };

/** Whether each of 3 rows sees each of 5 columns, up to that far past the diagonal. */
const seen = ({ graph }: Scope, reach: number) => graph.arange(5).le(graph.arange(3).expand(1).add(reach));

describe("attention is found", () => {
  test.each<[string, Body, boolean]>([
    [
      "with a capped score and a bias",
      attention((s, { weights }) =>
        s
          .tanh()
          .mul(3)
          .add(weights([3, 5])),
      ),
      false,
    ],
    ["with a causal mask that selects", attention((s, scope) => seen(scope, 2).select(s, -Infinity)), true],
    [
      "with a causal mask that is added",
      attention((s, scope) => s.add(seen(scope, 2).select(scope.graph.full(f32, [], 0), -3.4e38))),
      true,
    ],
    [
      "with a causal mask on narrow scores",
      attention((s, scope) => seen(scope, 2).select(s.to(f16), -Infinity).to(f32)),
      true,
    ],
    [
      "with another diagonal, which is not taken as causal",
      attention((s, scope) => seen(scope, 1).select(s, -Infinity)),
      false,
    ],
    [
      "with a finite causal mask after another, which may leave a row only what that hides",
      attention((s, scope) => seen(scope, 2).select(seen(scope, -1).select(s, -Infinity), -3.4e38)),
      false,
    ],
    ["with a mild penalty, which is not either", attention((s, scope) => seen(scope, 2).select(s, -2)), false],
  ])("%s", (_, body, causal) => {
    expect(found(body).findAll(Attend)).toMatchObject([{ causal, guarded: false }]);
  });

  test("with zeros for a row that sees nothing", () => {
    const graph = found((scope) => {
      const [q, k, v] = scope.inputs;
      const weights = seen(scope, -1).select(q.matmul(k.transposed), -Infinity).softmax(-1);
      return weights.ne(weights).select(0, weights).matmul(v);
    });
    expect(graph.findAll(Attend)).toMatchObject([{ guarded: true }]);
  });

  test("and the scales of its factors go to the scores", () => {
    const graph = found(({ inputs: [q, k, v] }) => q.mul(0.5).matmul(k.div(4).transposed).softmax(-1).matmul(v));
    const [{ a, b }] = graph.findAll(Matmul);
    expect([a, b.producer?.operands[0]]).toEqual(graph.body.arguments.slice(0, 2));
  });
});

test.each<[string, Body, number?]>([
  ["the softmax is down the columns", ({ inputs: [q, k, v] }) => q.matmul(k.transposed).softmax(1).matmul(v)],
  ["the scores are moved about", attention((s) => s.add(s.flip(2)))],
  ["the scores are normalised first", attention((s) => s.sub(s.mean(2)))],
  ["two products make the scores", attention((s, { inputs: [q, , v] }) => s.add(q.matmul(v.transposed)))],
  [
    "the values are made from the scores",
    ({ inputs: [, k, v] }) => k.matmul(v.transposed).softmax(-1).matmul(k.matmul(v.transposed)),
  ],
  [
    "the factors are integers",
    ({ inputs }) => {
      const [q, k, v] = inputs.map((input) => input.mul(4).to(i32));
      return q.matmul(k.transposed).to(f32).softmax(-1).to(i32).matmul(v);
    },
  ],
  [
    "the scores are a product of weights",
    ({ inputs: [q], weights }) =>
      weights([300, 4])
        .matmul(weights([4, 300]))
        .softmax(-1)
        .matmul(q.sum().broadcast([1, 300, 2])),
  ],
  ["a head is too long to hold", attention((s) => s.mul(0.01)), 264],
  [
    "the weights are an output",
    ({ inputs: [q, k, v] }) => {
      const weights = q.matmul(k.transposed).softmax(-1);
      return [weights.matmul(v), weights];
    },
  ],
])("it is left alone where %s", (_, body, size) => {
  expect(found(body, size).findAll(Attend)).toEqual([]);
});

test.each<[string, number, (rows: GraphValue, columns: GraphValue) => GraphValue, boolean]>([
  ["causal", 2 ** 15, (rows, columns) => columns.le(rows), true],
  ["causal, by its opposite", 2 ** 15, (rows, columns) => columns.gt(rows).not(), true],
  ["one off the diagonal", 2 ** 15, (rows, columns) => columns.le(rows.add(1)), false],
  ["the other triangle", 2 ** 15, (rows, columns) => columns.ge(rows), false],
  ["a window", 2 ** 15, (rows, columns) => columns.le(rows).and(columns.gt(rows.sub(9))), false],
  ["causal but for one column", 128, (rows, columns) => columns.le(rows).and(columns.ne(5)), false],
  ["causal twice over", 128, (rows, columns) => columns.le(rows).and(columns.lt(rows.add(3))), true],
])("a mask of positions is read without making all of a long one: %s", (_, length, sees, causal) => {
  const graph = graphOf([[length, 4]], ({ inputs: [x], graph }) => {
    const positions = graph.arange(length);
    return sees(positions.expand(1), positions).select(x.matmul(x.transposed), -Infinity).softmax(-1).matmul(x);
  });
  simplify(graph);
  findAttention(graph);
  expect(graph.findAll(Attend).map((op) => op.causal)).toEqual([causal]);
});
