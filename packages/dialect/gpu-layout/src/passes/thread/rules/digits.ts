/** Arithmetic that evaluates a layout's digits at run time. */
import { arithmetic, type Builder, i32, type Operand, type Value } from "@core/ir";
import { isPowerOfTwo, log2 } from "../../../layout/extent.ts";
import { isCopy, type Layout, type PlacedDigit } from "../../../layout/layout.ts";
import type { Context } from "./context.ts";

/** A digit of some number, and what each step of that digit is worth. */
export interface WeightedDigit {
  readonly radix: number;
  readonly weight: number;
}

/** Each digit of `number` times its weight, with neighbours whose weights run on taken as one field. */
export function weightedFields(builder: Builder, number: Value, digits: readonly WeightedDigit[]): Value[] {
  const { and, div, mul, rem, shiftRight } = arithmetic(builder);
  const fields: { place: number; span: number; weight: number }[] = [];
  let place = 1;
  for (const { radix, weight } of digits) {
    const last = fields.at(-1);
    if (last && last.place * last.span === place && last.weight * last.span === weight) last.span *= radix;
    else if (weight !== 0) fields.push({ place, span: radix, weight });
    place *= radix;
  }
  return fields.map(({ place, span, weight }) => {
    const shifted = isPowerOfTwo(place) ? shiftRight(number, log2(place)) : div(number, place);
    return mul(isPowerOfTwo(span) ? and(shifted, span - 1) : rem(shifted, span), weight);
  });
}

/** Combines terms by `add` or `xor`. No terms give zero. */
export function combine(builder: Builder, how: "add" | "xor", terms: readonly Operand[]): Value {
  const math = arithmetic(builder);
  const [first = math.number(0, i32), ...rest] = terms.filter((term) => typeof term !== "number");
  return [...rest, ...terms.filter((term) => typeof term === "number")].reduce<Value>(
    (total, term) => math[how](total, term),
    first,
  );
}

/** The fields of this thread's lane and warp, with each of the layout's digits weighted by `weigh`. */
export function threadFields(
  builder: Builder,
  context: Context,
  layout: Layout,
  weigh: (digit: PlacedDigit) => number,
): Value[] {
  return (["lane", "warp"] as const).flatMap((input) =>
    weightedFields(
      builder,
      context[input],
      layout.placed(input).map((digit) => ({ radix: digit.radix, weight: weigh(digit) })),
    ),
  );
}

/** Along one axis, the coordinate of this thread's first element. */
export const threadCoordinate = (builder: Builder, context: Context, layout: Layout, axis: number): Value =>
  combine(
    builder,
    "add",
    threadFields(builder, context, layout, ({ basis }) => basis[axis] ?? 0),
  );

/** Whether this thread is the first of those that hold the same elements. Undefined where no two do. */
export function isFirstCopy(builder: Builder, context: Context, layout: Layout): Value | undefined {
  const fields = threadFields(builder, context, layout, (digit) => (isCopy(digit) ? digit.place : 0));
  return fields.length > 0 ? arithmetic(builder).equal(combine(builder, "add", fields), 0) : undefined;
}
