/** Which kernels a graph ends as, and what lies between them. */

import { f32, i32 } from "@core/ir";
import { describe, expect, test } from "vitest";
import type { GraphValue } from "../builder/index.ts";
import { arrayType, type Shape } from "../dialect/types.ts";
import { graphText, sourceFromText } from "../model/text.ts";
import { kinds, launches } from "./launches.fixture.ts";
import { optimiseGraph } from "./pipeline.ts";
import { type Body, transformed } from "./rewriting.fixture.ts";

const rotated = (x: GraphValue, cos: GraphValue, sin: GraphValue): GraphValue =>
  x.mul(cos).add(
    x
      .slice(-1, 4)
      .neg()
      .concat(-1, x.slice(-1, 0, 4))
      .mul(sin),
  );
const centred = (x: GraphValue): GraphValue => x.sub(x.mean(-1));
const matrix = [[6, 16]];

test.each<[string, readonly Shape[], Body, string]>([
  [
    "a layer norm, from centred values",
    matrix,
    ({ inputs: [x] }) => centred(x).div(centred(x).mul(centred(x)).mean(1).sqrt()),
    "rows",
  ],
  [
    "a layer norm, from two moments",
    matrix,
    ({ inputs: [x] }) =>
      centred(x).mul(
        x
          .mul(x)
          .mean(1)
          .sub(x.mean(1).mul(x.mean(1)))
          .rsqrt(),
      ),
    "rows",
  ],
  ["a softmax down the columns", [[16, 6]], ({ inputs: [x] }) => x.softmax(0), "rows"],
  ["a softmax by its logarithm", matrix, ({ inputs: [x] }) => x.sub(x.exp().sum(1).log()).exp(), "rows"],
  ["norms along two axes", matrix, ({ inputs: [x] }) => centred(centred(x).transposed), "rows rows"],
  [
    "a norm of a pooling's result",
    [[2, 8, 4]],
    ({ inputs: [x] }) => [centred(x.max(2).squeeze(2))].map((y) => y.div(y.mul(y).mean(1).sqrt())),
    "pointwise rows",
  ],
  ["a pooling", [[2, 9, 9]], ({ inputs: [x] }) => x.pad(1, 1, 1).windows(1, 3).max(-1), "pointwise"],
  [
    "a rotation of part of a head into a cache",
    [
      [3, 12],
      [3, 8],
      [3, 8],
      [5, 12],
    ],
    ({ inputs: [x, cos, sin, past] }) => past.concat(0, rotated(x.slice(1, 0, 8), cos, sin).concat(1, x.slice(1, 8))),
    "pointwise",
  ],
  [
    "two rotations of one buffer",
    [
      [3, 16],
      [3, 8],
      [3, 8],
    ],
    ({ inputs: [x, cos, sin] }) => [0, 8].map((at) => rotated(x.slice(1, at, at + 8), cos, sin)),
    "pointwise",
  ],
  [
    "a product with a bias, an activation and a residual",
    matrix,
    ({ inputs: [x], weights }) =>
      x
        .matmul(weights([16, 16]))
        .add(weights([16]))
        .tanh()
        .add(x),
    "matmul",
  ],
  [
    "a product between transposes",
    matrix,
    ({ inputs: [x], weights }) => x.transposed.matmul(weights([6, 4])).exp().transposed,
    "matmul",
  ],
  [
    "a gated pair of products",
    matrix,
    ({ inputs: [x], weights }) =>
      x
        .matmul(weights([16, 8]))
        .tanh()
        .mul(x.matmul(weights([16, 8], 1))),
    "matmul",
  ],
  [
    "a product and then a norm",
    matrix,
    ({ inputs: [x], weights }) => centred(x.matmul(weights([16, 16])).add(x)),
    "matmul rows",
  ],
  [
    "a product that is read at two places",
    matrix,
    ({ inputs: [x], weights }) => [x.matmul(weights([16, 8]))].map((y) => y.add(y.flip(1))),
    "matmul pointwise",
  ],
  [
    "attention with arithmetic after it",
    matrix,
    ({ inputs: [x] }) => x.matmul(x.transposed).softmax(-1).matmul(x).tanh().add(x),
    "attend",
  ],
  [
    "attention with grouped heads, from and to rows of all heads",
    [
      [5, 32],
      [5, 16],
      [5, 16],
    ],
    ({ inputs }) => {
      const [q, k, v] = inputs.map((x) =>
        x.reshape([5, 2, -1, 8]).permute([1, 2, 0, 3]).broadcast([2, 2, 5, 8]).reshape([4, 5, 8]),
      );
      return q.matmul(k.transposed).softmax(-1).matmul(v).permute([1, 0, 2]).reshape([5, 32]);
    },
    "attend",
  ],
])("%s", (_, shapes, body, expected) => {
  expect(kinds(shapes, body)).toBe(expected);
});

describe("a kernel has a greatest size", () => {
  const sines = (x: GraphValue, count: number): GraphValue => (count === 0 ? x : sines(x.sin(), count - 1));

  test("so a long chain of sines is cut into kernels of a dozen", () => {
    const counts = launches(matrix, ({ inputs: [x] }) => sines(x, 100)).map(({ body }) => body.operations.length - 1);
    expect(counts).toEqual([4, 12, 12, 12, 12, 12, 12, 12, 12]);
  });

  test.each([
    [3, "matmul"],
    [4, "matmul pointwise"],
  ])("and a product with %i sines after it is %s", (count, expected) => {
    expect(kinds(matrix, ({ inputs: [x], weights }) => sines(x.matmul(weights([16, 8])), count))).toBe(expected);
  });

  test("and many results of one buffer take several launches", () => {
    const columns: Body = ({ inputs: [x] }) => Array.from({ length: 100 }, (_, at) => x.slice(1, at, at + 1));
    expect(kinds([[2, 100]], columns)).toBe("pointwise pointwise");
  });
});

describe("in fp16", () => {
  const stored = (body: Body): string =>
    launches(matrix, body, true)
      .flatMap(({ results }) => results.map((result) => arrayType(result).element.name))
      .join(" ");

  test("activations are stored as f16, and outputs as they were", () => {
    expect(stored(({ inputs: [x], weights }) => centred(x.matmul(weights([16, 16]))).matmul(weights([16, 4])))).toBe(
      "f16 f16 f32",
    );
  });

  test.each<[string, (y: GraphValue) => GraphValue]>([
    ["a square", (y) => y.mul(y)],
    ["an exponential", (y) => y.exp()],
    ["a masked value", (y) => y.gt(0).select(y, -3.4e38)],
  ])("%s that passes between kernels stays f32", (_, make) => {
    const twice: Body = ({ inputs: [x], weights }) =>
      [make(x.matmul(weights([16, 16]).mul(0.1)))].flatMap((y) => [y.max(0), y.max(1)]);
    expect(stored(twice)).toBe("f32 f32 f32");
  });

  test("so do the rows of a table of masks", () => {
    const masked: Body = ({ inputs: [x], graph }) => {
      const rows = graph.from(f32, [2, 2], [-3e38, -3e38, 0, -3e38]).gather(0, x.gt(0).to(i32));
      return [rows.softmax(2), rows.softmax(0)];
    };
    expect(stored(masked)).toBe("f32 f32 f32");
  });

  test("a mask of 0 and −∞ is stored as f16, and fails no check", () => {
    const masked: Body = ({ inputs: [x], graph }) =>
      [x.gt(-0.9).select(graph.full(f32, [], 0), -Infinity)].flatMap((mask) => [mask.max(0), mask.max(1)]);
    expect(stored(masked)).toBe("f16 f32 f32");
  });

  test("the greatest of rounded values is stored as f16, and their sum as f32", () => {
    const pooled =
      (kind: "max" | "sum"): Body =>
      ({ inputs: [x], weights }) =>
        [
          x
            .matmul(weights([16, 64]))
            .reshape([-1, 16, 2])
            [kind](2)
            .squeeze(2),
        ].flatMap((y) => [y.softmax(0), y.softmax(1)]);
    expect([stored(pooled("max")), stored(pooled("sum"))]).toEqual(["f16 f16 f32 f32", "f16 f32 f32 f32"]);
  });

  test("an outer product, as of positions and frequencies, is not rounded", () => {
    const angles: Body = ({ inputs: [x], weights }) =>
      x
        .mul(3000)
        .reshape([-1, 1])
        .matmul(weights([1, 4]))
        .cos();
    expect(stored(angles)).toBe("f32");
  });

  test("nor is a product of weights", () => {
    const table: Body = ({ inputs: [x], weights }) =>
      weights([300, 2])
        .mul(3000)
        .matmul(weights([2, 300]))
        .cos()
        .add(x.max());
    expect(stored(table)).not.toContain("f16");
  });
});

test("a fused graph reads back from its text, and fuses alike again", () => {
  const body: Body = ({ inputs: [x], weights }) =>
    centred(
      x
        .matmul(x.transposed)
        .softmax(1)
        .matmul(x)
        .add(weights([16])),
    );
  const text = graphText(transformed(optimiseGraph, matrix, body));
  expect(graphText(optimiseGraph(sourceFromText(text, "stored").specialise([])))).toBe(text);
});
