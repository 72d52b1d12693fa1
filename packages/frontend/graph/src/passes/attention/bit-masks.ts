/**
 * A mask that differs from query to query is as large as a head's scores, and an attention's threads load theirs two elements at a
 * time. So one that only hides or shows each key is packed as bits, once for all the heads and layers:
 *
 *   key    0 1 2 3 … 31 | 32 33 …
 *   seen   0 1 1 0 …  0 |  1  0 …      the words 0b0110 and 0b0001
 */
import { arith, arithmetic, type Builder, bool, constantOf, i32, type Value } from "@core/ir";
import { lowestSeen, type Masked } from "../../analysis/masks.ts";
import { counting, Keep, Reduce } from "../../dialect/ops.ts";
import { inWholePieces } from "../../dialect/padding.ts";
import { ArrayType, arrayType } from "../../dialect/types.ts";
import { beforeViews, broadcast, reshaped, sliced } from "../../dialect/views.ts";
import type { Shape } from "../../sizes/shape.ts";
import { productOf, times } from "../../sizes/size.ts";

export const wordBits: number = i32.bits;

export interface BitMask {
  /** The type of the mask, and its elements for a key that is seen and for one that is not. */
  readonly type: ArrayType;
  readonly seen: number;
  readonly hidden: number;
  /** […, rows, words], with zeros past the last key. */
  readonly words: Value;
}

/** Along the last axis, each key's place in its word. */
const placesOver = (builder: Builder, shape: Shape): Value => broadcast(builder, counting(builder, wordBits), shape);

/** The two elements of a mask that has no others. */
function elementsOf(mask: Value): number[] {
  if (arrayType(mask).element === bool) return [0, 1];
  const choice = beforeViews(mask).definedBy(arith.Select);
  return choice ? [choice.whenFalse, choice.whenTrue].map((side) => Number(constantOf(side))) : [];
}

export function packed(builder: Builder, { mask, penaltyOf }: Masked): BitMask | undefined {
  const [type, elements] = [arrayType(mask), elementsOf(mask)];
  const seen = elements.find((element) => penaltyOf(element) > lowestSeen);
  const hidden = elements.find((element) => penaltyOf(element) <= lowestSeen);
  const [rows, keys] = [type.shape.slice(0, -1), type.shape[type.shape.length - 1]];
  if (seen === undefined || hidden === undefined || rows.at(-1) === 1) return undefined;
  const { cast, equal } = arithmetic(builder);
  const source = cast(equal(mask, seen), i32);
  const { whole, pieces } = inWholePieces(builder, { source, kind: "add" }, [productOf(rows), keys], wordBits);
  const shape = [...rows, pieces, wordBits];
  const terms = builder.value(arith.ShiftLeft, {
    left: reshaped(builder, whole, shape),
    right: placesOver(builder, shape),
  });
  return { type, seen, hidden, words: builder.value(Reduce, { source: terms, kind: "add" }) };
}

/** The mask again, for one attention. No other shares what follows from its `graph.keep`, so that is never stored. */
export function unpacked(builder: Builder, { type, seen, hidden, words }: BitMask): Value {
  const { and, equal, number, select, shiftRight } = arithmetic(builder);
  const [{ shape }, axis] = [arrayType(words), type.shape.length - 1];
  const spread = [...shape, wordBits];
  const own = reshaped(builder, builder.value(Keep, { source: words }), [...shape, 1]);
  const bits = and(shiftRight(broadcast(builder, own, spread), placesOver(builder, spread)), 1);
  const elements = select(equal(bits, 0), number(hidden, new ArrayType(type.element, spread)), seen);
  const rows = reshaped(builder, elements, shape.with(axis, times(shape[axis], wordBits)));
  return sliced(builder, rows, axis, 0, type.shape[axis]);
}
