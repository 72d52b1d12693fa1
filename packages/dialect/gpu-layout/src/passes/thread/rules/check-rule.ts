/** Each thread checks its own registers, and stores only if one is at fault. */
import {
  arith,
  arithmetic,
  type Builder,
  buildIf,
  elementOf,
  f16,
  floatFormats,
  i64,
  type Value,
  widened,
} from "@core/ir";
import { checkWords } from "@core/runtime";
import { Check, type CheckOp } from "../../../ir/block/messages.ts";
import { Atomic, HoldsInfinity, lengthOf, StoreGlobal, StoreRelaxed } from "../../../ir/thread/ops.ts";
import { range } from "../../../layout/extent.ts";
import { type Context, pick, pickScalar, type Rule, rule } from "./context.ts";

const elementsOf = (builder: Builder, vector: Value): Value[] =>
  range(lengthOf(vector.type)).map((at) => pickScalar(builder, vector, at));

const either = (builder: Builder, conditions: readonly Value[]): Value =>
  conditions.reduce((left, right) => builder.value(arith.Or, { left, right }));

function holdsInfinity(builder: Builder, halves: Value): Value {
  const length = lengthOf(halves.type);
  const pairs = range(length + (length % 2)).map((at) => at % length);
  return builder.value(HoldsInfinity, { source: pick(builder, [halves], pairs) });
}

/**
 * Nearly every launch of a model in f16 ends with this, so it is short. The mask is only looked at once an infinity is found.
 * Where it is known to be true, both tests are one, and all that is left is a predicated store. That can be
 * a plain one, since every thread at fault stores the same 1.
 */
function checkFinite({ words: tensor, mask, value }: CheckOp, builder: Builder, context: Context): void {
  const halves = context.get(value);
  buildIf(builder, holdsInfinity(builder, halves), (inner) => {
    const { number, select } = arithmetic(inner);
    inner.create(StoreGlobal, {
      tensor,
      offset: number(checkWords.any, context.offsetType(tensor)),
      mask: holdsInfinity(inner, select(context.get(mask), halves, 0)),
      value: number(1, i64),
    });
  });
}

function checkEach(check: CheckOp, builder: Builder, context: Context): void {
  const { words: tensor, mask, value, positions, least, greatest } = check;
  const { and, cast, less } = arithmetic(builder);
  const own = cast(context.get(value), widened(elementOf(value.type)));
  const faults = elementsOf(builder, and(context.get(mask), either(builder, [less(own, least), less(greatest, own)])));
  buildIf(builder, either(builder, faults), (inner) => {
    const { add, all, cast, max, min, mul, number, select, sub } = arithmetic(inner);
    const wordAt = (offset: number) => ({ tensor, offset: number(offset, context.offsetType(tensor)) });
    const atFirstFault = (vector: Value): Value =>
      elementsOf(inner, vector).reduceRight((later, each, at) => select(faults[at], each, later));
    const offender = positions ? cast(atFirstFault(own), i64) : number(1, i64);
    // Each thread at fault has an offender of its own.
    inner.create(StoreRelaxed, { ...wordAt(checkWords.any), value: offender });
    if (!positions) return;
    const { lastPosition, largestOffender } = checkWords;
    const rank = sub(lastPosition + 1, min(atFirstFault(context.get(positions)), lastPosition));
    const word = add(mul(rank, 2 ** 32), max(min(offender, largestOffender), -largestOffender));
    const update = { kind: "max", order: "relaxed", scope: "device" } as const;
    inner.create(Atomic, { ...wordAt(checkWords.first), mask: all([]), value: word, ...update });
  });
}

export const checkRule: Rule = rule(Check, (op, builder, context) => {
  const { largest } = floatFormats.f16;
  const findsInfinity = elementOf(op.value.type) === f16 && op.least <= -largest && op.greatest >= largest;
  if (findsInfinity) checkFinite(op, builder, context);
  else checkEach(op, builder, context);
});
