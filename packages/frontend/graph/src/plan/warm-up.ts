import { setImmediate } from "node:timers/promises";
import { Refusal, refuse } from "@core/ir";
import { Elements } from "../dialect/types.ts";
import { exampleOf } from "../sizes/decisions.ts";
import { samplesUpTo } from "../sizes/samples.ts";
import { isSameShape } from "../sizes/shape.ts";
import type { Blueprint } from "./blueprint.ts";
import { elementsIn, rowsOf } from "./request.ts";
import type { GivenTensor } from "./source.ts";

/** Has `compile` meet every range of sizes below those of a request that the blueprint admits. */
export async function compileUpTo(
  { scope, lifted }: Blueprint,
  largest: readonly GivenTensor[],
  compile: (given: readonly GivenTensor[]) => unknown,
): Promise<void> {
  const refused: number[][] = [];
  for (const rows of samplesUpTo(scope, rowsOf(largest, lifted))) {
    // What is too small for a model, as an image may be for its filters, stays so as it gets smaller.
    if (refused.some((sizes) => rows.flat().every((size, at) => size <= sizes[at]))) continue;
    const given = largest.map((input, at): GivenTensor => {
      const [{ dtype }, shape] = [input, rows[at]];
      if (lifted.includes(at))
        return {
          dtype,
          shape,
          elements: () => Elements.from(dtype, elementsIn(rows[largest.length + lifted.indexOf(at)]).map(exampleOf)),
        };
      return isSameShape(input.shape, shape)
        ? input
        : { dtype, shape, elements: () => refuse("its value decides a shape") };
    });
    try {
      await compile(given);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refused.push(rows.flat());
    }
    await setImmediate();
  }
}
