/** The ops that move elements only among a thread's registers, or a warp's lanes. */
import { arith, arithmetic, type Builder, bool, elementOf, type Value, widened, withElement } from "@core/ir";
import { Broadcast, Iota, Item, Permute, Reshape, Slice } from "../../../ir/block/tiles.ts";
import { layoutOf, tileType } from "../../../ir/block/types.ts";
import { Stretch, Unzip } from "../../../ir/schedule/ops.ts";
import { Shuffle } from "../../../ir/thread/ops.ts";
import type { Coordinates } from "../../../layout/layout.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import { type Context, pick, pickScalar, type Rule, rule } from "./context.ts";
import { conversionRule } from "./conversions.ts";
import { threadCoordinate } from "./digits.ts";

/** Each register of the result is the one of the source that holds the element which `from` names. */
function rename(
  builder: Builder,
  context: Context,
  { source, result }: { source: Value; result: Value },
  from: (at: Coordinates) => Coordinates,
): Value {
  const find = registerFinder(layoutOf(source));
  return pick(
    builder,
    [context.get(source)],
    registerCoordinates(layoutOf(result)).map((at) => find(from(at))),
  );
}

const lowerUnzip = rule(Unzip, ({ source, axis, step, results }, builder, context) => {
  const layout = layoutOf(source);
  const digit = layout.placed("register", "lane").find(({ basis }) => basis[axis] === step);
  const restored = (at: number, value: number): number =>
    (Math.floor(at / step) * results.length + value) * step + (at % step);
  const { and, cast, equal, select } = arithmetic(builder);
  if (digit?.input === "lane") {
    const [element, result] = [elementOf(source.type), results[0]];
    const taken = layoutOf(result).apply({ lane: digit.place });
    const [low, high] = [0, 1].map((side) => {
      const from = (at: Coordinates): Coordinates =>
        at.map((coordinate, each) => (each === axis ? restored(coordinate, 0) : coordinate + side * taken[each]));
      return cast(rename(builder, context, { source, result }, from), widened(element));
    });
    const isLow = builder.value(
      arith.Splat,
      { scalar: equal(and(context.lane, digit.place), 0) },
      withElement(low.type, bool),
    );
    const [own, offered] = taken.some(Boolean) ? [select(isLow, low, high), select(isLow, high, low)] : [low, low];
    const other = builder.value(Shuffle, { source: offered, mask: digit.place });
    context.set(results[0], [cast(select(isLow, own, other), element)]);
    context.set(results[1], [cast(select(isLow, other, own), element)]);
    return;
  }
  for (const [value, result] of results.entries())
    context.set(result, [
      rename(builder, context, { source, result }, (at) => at.with(axis, restored(at[axis], value))),
    ]);
});

export const tileRules: readonly Rule[] = [
  rule(Iota, ({ axis, result }, builder, context) => {
    const { add, cast } = arithmetic(builder);
    const layout = layoutOf(result);
    const first = threadCoordinate(builder, context, layout, axis);
    const steps = registerCoordinates(layout).map((step) => step[axis]);
    const distinct = [...new Set(steps)];
    return cast(
      pick(
        builder,
        distinct.map((step) => add(first, step)),
        steps.map((step) => distinct.indexOf(step)),
      ),
      elementOf(result.type),
    );
  }),
  rule(Broadcast, (op, builder, context) => {
    const { shape } = tileType(op.source);
    return rename(builder, context, op, (at) => at.map((coordinate, axis) => (shape[axis] === 1 ? 0 : coordinate)));
  }),
  rule(Slice, (op, builder, context) =>
    rename(builder, context, op, (at) => at.map((coordinate, axis) => coordinate + op.origin[axis])),
  ),
  conversionRule,
  lowerUnzip,
  rule(Stretch, (op, builder, context) => {
    const repeats = tileType(op.result).shape[op.axis] / tileType(op.source).shape[op.axis];
    return rename(builder, context, op, (at) => at.with(op.axis, Math.floor(at[op.axis] / repeats)));
  }),
  rule(Reshape, ({ source }, _, context) => context.get(source)),
  rule(Permute, ({ source }, _, context) => context.get(source)),
  rule(Item, ({ source }, builder, context) => pickScalar(builder, context.get(source), 0)),
];
