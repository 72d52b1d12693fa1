import assert from "node:assert/strict";
import { convertScalar } from "../arith/scalar.ts";
import { isFloat } from "../dtype.ts";
import type { Operation } from "../structure/operation.ts";
import { elementOf } from "../structure/type.ts";
import { canonicalText, functionOf, interpret } from "../test-dialect.fixture.ts";

const integers = [0, 1, 7, -3, 2];
const floats = [-0, 1.5, Number.POSITIVE_INFINITY, Number.NaN, -7];

/**
 * Makes the check that `transform` turns one function body into another, or leaves it alone if there is no other, and
 * that the program emits the same values as before. `samples` are the integers to call it with.
 */
export function rewriting(transform: (root: Operation) => void, samples: readonly number[] = integers) {
  return (parameters: string, before: string, after: string = before): void => {
    const [original, changed] = [functionOf(parameters, before), functionOf(parameters, before)];
    transform(changed);
    assert.equal(canonicalText(changed), canonicalText(functionOf(parameters, after)));
    for (const first of samples.keys()) {
      const args = original.regions[0].arguments.map(({ type }, at) => {
        const pool = isFloat(elementOf(type)) ? floats : samples;
        return convertScalar(pool[(first + at) % pool.length], elementOf(type));
      });
      assert.deepEqual(interpret(changed, args), interpret(original, args));
    }
  };
}
