/**
 * Before CUDA 13.3, ptxas gives two products of one shape the same registers for their left factors, and then fills them outside
 * the loop for a factor that never changes. The other product overwrites it, and every iteration but the first is wrong. Such a
 * factor is therefore made anew in each iteration, in a way that ptxas cannot see through.
 *
 * So is a factor that is another product's result with its registers in a new order. ptxas would try to leave those where they are,
 * fail, and then wait for every instruction of the kernel's products by itself.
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

const renamings: readonly unknown[] = [block.ConvertLayout, block.Permute, block.Reshape];

function isBareResult({ producer }: Value): boolean {
  if (!producer || producer.regions.length > 0) return false;
  return renamings.includes(producer.definition) ? isBareResult(producer.operands[0]) : producer.is(schedule.Await);
}

function needsRenewal(dot: Product): boolean {
  if (dot.a.definedBy(block.ConvertLayout) && isBareResult(dot.a)) return true;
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
