/** Scatters and atomics, an instruction for each register. */
import { arithmetic, type Builder, type OpOf, type Value } from "@core/ir";
import { Atomic, type AtomicOp, Scatter } from "../block/scatter.ts";
import { layoutOf, memoryType } from "../block/types.ts";
import { range } from "../layout/extent.ts";
import * as thread from "../thread/ops.ts";
import { type Context, concatenate, pickScalar, type Rule, rule } from "./context.ts";
import { isFirstCopy } from "./digits.ts";
import { tensorOffset } from "./global-memory.ts";
import { recast, storedAs } from "./places.ts";

interface Write {
  readonly tensor: Value;
  readonly offset: Value;
  readonly mask: Value;
  readonly value: Value;
}

function writesOf(
  { base, mask, value, indices }: AtomicOp | OpOf<typeof Scatter>,
  builder: Builder,
  context: Context,
): Write[] {
  const isFirst = isFirstCopy(builder, context, layoutOf(value));
  const stored = recast(builder, context.get(value), storedAs(memoryType(base).element));
  return range(layoutOf(value).size("register")).map((register) => {
    const [isInside, ...coordinates] = [mask, ...indices].map((tile) =>
      pickScalar(builder, context.get(tile), register),
    );
    return {
      tensor: base,
      offset: tensorOffset(builder, context, base, coordinates),
      mask: arithmetic(builder).all([isInside, isFirst]),
      value: pickScalar(builder, stored, register),
    };
  });
}

export const scatterRules: readonly Rule[] = [
  rule(Scatter, (op, builder, context) => {
    for (const write of writesOf(op, builder, context)) builder.create(thread.StoreGlobal, write);
  }),
  rule(Atomic, (op, builder, context) => {
    const { kind, order, scope } = op;
    const found = writesOf(op, builder, context).map((write, register) => {
      const expected = op.expected && pickScalar(builder, context.get(op.expected), register);
      return builder.value(thread.Atomic, { ...write, expected, kind, order, scope });
    });
    return concatenate(builder, found);
  }),
];
