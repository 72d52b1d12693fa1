import { f16, f32 } from "@core/ir";
import { expect, test } from "vitest";
import { Attend } from "../../dialect/ops.ts";
import { arrayType } from "../../dialect/types.ts";
import { optimiseGraph } from "../pipeline.ts";
import { transformed } from "../rewriting.fixture.ts";

/** The shape of the scores, where six heads take their keys from `repeats[0]` copies of each, and their values from `repeats[1]`. */
function scoresWith(keys: number, repeats: readonly number[]): readonly unknown[] {
  const shapes = [[2, 6, 1, 2], ...repeats.map((count) => [2, 6 / count, 1, keys, 2])];
  const graph = transformed(
    (root) => optimiseGraph(root),
    shapes,
    ({ inputs: [q, ...shared], weights }) => {
      const [k, v] = shared.map((each, at) =>
        each
          .to(f16)
          .broadcast([2, 6 / repeats[at], repeats[at], keys, 2])
          .reshape([2, 6, keys, 2]),
      );
      const scores = q
        .to(f16)
        .matmul(k.transposed, { to: f32 })
        .add(weights([6, 1, 1]).mul(weights([keys])));
      return scores.softmax(-1).to(f16).matmul(v, { to: f32 });
    },
    1e-3,
  );
  return arrayType(graph.findAll(Attend)[0].scores).shape;
}

test.each([
  ["heads that share their keys and values become rows", 5500, [3, 3], [4, 3, 5500]],
  ["but not if their values differ", 5500, [3, 2], [2, 6, 1, 5500]],
  ["or if the keys are few", 50, [3, 3], [2, 6, 1, 50]],
])("%s", (_, keys, repeats, shape) => expect(scoresWith(keys, repeats)).toEqual(shape));
