/** Samples meet the ranges that kernels are tiled for. A model's own constants, such as a window's length, make edges anywhere. */
import { sizeLimit } from "@core/runtime";
import type { Guards, Shapes, SizeScope } from "./scope.ts";

/** The shapes just outside what `guards` require, on each side of `inside`, as one symbol changes at a time. */
export function* shapesPast(scope: SizeScope, guards: Guards, inside: readonly number[]): Generator<Shapes> {
  for (const [at, start] of inside.entries())
    for (const end of [1, sizeLimit]) {
      const passes = (value: number): boolean => scope.valuesOf(inside.with(at, value)).pass(guards, "required");
      if (passes(end)) continue;
      let [within, past] = [start, end];
      while (Math.abs(past - within) > 1) {
        const middle = Math.floor((within + past) / 2);
        if (passes(middle)) within = middle;
        else past = middle;
      }
      yield scope.shapesAt(inside.with(at, past));
    }
}
