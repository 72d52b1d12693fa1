/**
 * Before CUDA 13.3, ptxas gives two products of one shape the same registers for their left factors, and then fills them outside
 * the loop for a factor that never changes. The other product overwrites it, and every iteration but the first is wrong. Such a
 * factor is therefore made anew in each iteration, in a way that ptxas cannot see through.
 */
import { arith, flow, isPure, type Operation, type OpOf, type Value } from "@core/ir";
import { controlAround } from "../../../analysis/dependence.ts";
import { isTile } from "../../../ir/block/types.ts";
import { kernelOf } from "../../../ir/kernels.ts";
import { StartDot } from "../../../ir/schedule/ops.ts";

/** The values that the vendor's compiler cannot compute before the loop, in any of their registers. */
function changingIn(loop: Operation): Set<Value> {
  const changing = new Set<Value>();
  const isChanging = (value: Value): boolean => changing.has(value);
  for (const op of [loop, ...loop.nested]) {
    // A select by position may be decided for each register as it is compiled.
    const inherits = op.is(arith.Select)
      ? isChanging(op.condition) || (isChanging(op.whenTrue) && isChanging(op.whenFalse))
      : op.operands.some(isChanging);
    const made = [...op.regions.flatMap((region) => region.arguments), ...op.results];
    if (inherits || op.regions.length > 0 || !isPure(op)) for (const value of made) changing.add(value);
  }
  return changing;
}

export function needsRenewal(dot: OpOf<typeof StartDot>): boolean {
  return controlAround(dot, kernelOf(dot)).some((loop) => {
    if (!loop.is(flow.For)) return false;
    const products = loop.findAll(StartDot).filter(({ a }) => isTile(a));
    // Two that are in flight together have registers of their own.
    const areApart = loop.annotations.overlapsArithmetic && loop.findAll(StartDot).length === 2;
    return !areApart && products.some(({ a }) => a !== dot.a) && !changingIn(loop).has(dot.a);
  });
}
