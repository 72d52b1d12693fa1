/**
 * Before CUDA 13.3, ptxas gives two products of one shape the same registers for their left factors, and then fills them outside
 * the loop for a factor that never changes. The other product overwrites it, and every iteration but the first is wrong. Such a
 * factor is therefore made anew in each iteration, in a way that ptxas cannot see through.
 */
import { arith, Builder, flow, isPure, type Operation, type OpOf, type Value } from "@core/ir";
import { block, controlAround, kernelOf, overlapsArithmetic, schedule } from "@dialect/gpu-layout";
import { Renew } from "./ops.ts";

const { StartDot } = schedule;
type Product = OpOf<typeof StartDot>;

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

function needsRenewal(dot: Product): boolean {
  return controlAround(dot, kernelOf(dot)).some((loop) => {
    if (!loop.is(flow.For)) return false;
    const products = loop.findAll(StartDot).filter(({ a }) => block.isTile(a));
    // Two that are in flight together have registers of their own.
    const areApart = overlapsArithmetic.of(loop) && loop.findAll(StartDot).length === 2;
    return !areApart && products.some(({ a }) => a !== dot.a) && !changingIn(loop).has(dot.a);
  });
}

export function renewed(builder: Builder, product: Product, source: Value): Value {
  if (!needsRenewal(product)) return source;
  // With no wait between them, a select and the renewal are one instruction for each register.
  const select = source.definedBy(arith.Select);
  return (select?.region === builder.region ? Builder.after(select) : builder).value(Renew, { source });
}
