/**
 * An attention need not visit the keys that its mask hides from a whole block of queries. This works out, once for all the heads and
 * layers that share a mask, how far the keys that count reach from either end.
 *
 *   mask    · · 0 0 0 · · ·      reaches 6 from the end, and 5 from the start
 *
 * A row that a finite penalty hides altogether still weighs its keys, so for such a row those count.
 */
import { arith, arithmetic, Builder, bool, f32, i32, type Value } from "@core/ir";
import { fixedValues } from "../../analysis/fixed.ts";
import { activationScale } from "../../analysis/magnitude.ts";
import { lowestSeen, type Masked, maskOnModerate } from "../../analysis/masks.ts";
import { Attend, counting, Extent, type GraphOp, Keep, queriesOfReach, Reduce, View } from "../../dialect/ops.ts";
import { inWholePieces } from "../../dialect/padding.ts";
import { ArrayType, arrayType } from "../../dialect/types.ts";
import { broadcast, reshaped, sliced } from "../../dialect/views.ts";
import { provesAtMost } from "../../sizes/bounds.ts";
import { isUsuallyAtMost } from "../../sizes/decisions.ts";
import { isSameShape, type Shape } from "../../sizes/shape.ts";
import { isNumber, minus, productOf, type Size, times } from "../../sizes/size.ts";
import { type BitMask, packed, unpacked, wordBits } from "./bit-masks.ts";

/** So many keys are two steps of a kernel, which then waits longer for its reach than it saves. Fewer queries are not worth the launch. */
const [fewKeys, fewestQueries] = [256, 16];

const sizeAs = (builder: Builder, size: Size, shape: Shape): Value =>
  isNumber(size)
    ? arithmetic(builder).number(size, new ArrayType(i32, shape))
    : builder.value(Extent, { size }, new ArrayType(i32, shape));

/** A mask with one element along each axis on which it repeats, but the keys'. */
function withoutRepeats(builder: Builder, mask: Value): Value {
  const strides = mask.definedBy(View)?.strides.slice(0, -1) ?? [];
  return strides.reduce<Value>((part, stride, axis) => (stride === 0 ? sliced(builder, part, axis, 0, 1) : part), mask);
}

/** From [batches…, rows, keys] to [batches…, 2, rows]. */
function reachOfRows(builder: Builder, { mask, penaltyOf }: Pick<Masked, "mask" | "penaltyOf">): Value {
  const { add, cast, equal, less, lessEqual, number, select, sub } = arithmetic(builder);
  const { element, shape } = arrayType(mask);
  const [batches, [rows, keys]] = [shape.slice(0, -2), shape.slice(-2)];
  const both = [...batches, 2, rows, keys];
  const spread = (source: Value, own: Shape): Value => broadcast(builder, reshaped(builder, source, own), both);
  const given = spread(mask, [...batches, 1, rows, keys]);
  const penalty =
    element.class === "float"
      ? cast(given, f32)
      : select(given, number(penaltyOf(1), new ArrayType(f32, both)), penaltyOf(0));
  const [key, all] = [spread(counting(builder, keys), [keys]), sizeAs(builder, keys, both)];
  const distance = select(equal(spread(counting(builder, 2), [2, 1, 1]), 0), sub(all, key), add(key, 1));
  // A key that is seen outranks all that are hidden.
  const ofHidden = select(equal(penalty, Number.NEGATIVE_INFINITY), 0, distance);
  const source = select(lessEqual(penalty, lowestSeen), ofHidden, add(distance, all));
  const rank = builder.value(Reduce, { source, kind: "max" });
  const lead = sizeAs(builder, keys, both.slice(0, -1));
  return select(less(lead, rank), sub(rank, lead), rank);
}

function reachOfBlocks(builder: Builder, source: Value): Value {
  const { shape } = arrayType(source);
  const [others, rows] = [shape.slice(0, -1), shape[shape.length - 1]];
  if (rows === 1) return source;
  const { whole, pieces } = inWholePieces(builder, { source, kind: "max" }, [productOf(others), rows], queriesOfReach);
  return builder.value(Reduce, { source: reshaped(builder, whole, [...others, pieces, queriesOfReach]), kind: "max" });
}

/** The same as `reachOfRows`, to the nearest word, which is as good as a kernel can use. */
function reachOfWords(builder: Builder, { penaltyOf }: Masked, bits: BitMask, isFixed: boolean): Value {
  const { type, seen, hidden, words } = bits;
  const { cast, equal, mul, select, sub } = arithmetic(builder);
  // What follows on from a sum would join its kernel, and not this one's.
  const mask = cast(isFixed ? words : builder.value(Keep, { source: words }), bool);
  const inWords = reachOfRows(builder, { mask, penaltyOf: (isSeen) => penaltyOf(isSeen ? seen : hidden) });
  const { shape } = arrayType(inWords);
  const [keys, count] = [type, arrayType(words)].map((each) => each.shape[each.shape.length - 1]);
  const isFromEnd = equal(broadcast(builder, reshaped(builder, counting(builder, 2), [2, 1]), shape), 0);
  const filling = sizeAs(builder, minus(times(count, wordBits), keys), shape);
  return sub(mul(inWords, wordBits), select(isFromEnd, filling, 0));
}

interface Summary {
  /** For each matrix of the mask. */
  readonly reach: Value;
  readonly bits?: BitMask;
}

/** Undefined unless it pays. */
function summarised(builder: Builder, masked: Masked, isFixed: boolean): Summary | undefined {
  const { shape, size } = arrayType(masked.mask);
  const [rows, keys] = shape.slice(-2);
  const own = { ...masked, mask: withoutRepeats(builder, masked.mask) };
  // To read a mask as large as the scores twice more would cost what might be saved.
  if (own.mask.definedBy(arith.Splat) || (!isFixed && arrayType(own.mask).size === size)) return undefined;
  if (provesAtMost(rows, fewestQueries - 1) || isUsuallyAtMost(keys, fewKeys)) return undefined;
  const bits = packed(builder, own);
  const reach = reachOfBlocks(builder, bits ? reachOfWords(builder, own, bits, isFixed) : reachOfRows(builder, own));
  return { reach: broadcast(builder, reach, [...shape.slice(0, -2), ...arrayType(reach).shape.slice(-2)]), bits };
}

export function skipHiddenKeys(graph: GraphOp): void {
  const [fixed, isModerate] = [fixedValues(graph), activationScale()];
  const known = new Map<string, Summary | undefined>();
  // A causal row may see only keys that the mask hides, and those after them must not count.
  const attentions = graph.findAll(Attend).filter(({ causal, reach }) => !causal && !reach);
  for (const [op, masked] of attentions.map((each) => [each, maskOnModerate(each.scores, isModerate)] as const)) {
    const { scores, values, guarded, causal } = op;
    const { shape } = arrayType(scores);
    if (!masked || !isSameShape(arrayType(masked.mask).shape.slice(-2), shape.slice(-2))) continue;
    const [builder, key] = [Builder.before(masked.op), `${masked.mask.id} ${[0, 1].map(masked.penaltyOf)}`];
    if (!known.has(key)) known.set(key, summarised(builder, masked, fixed.has(masked.mask)));
    const { reach: found, bits } = known.get(key) ?? {};
    if (bits)
      masked.op.replaceOperand(masked.mask, broadcast(builder, unpacked(builder, bits), arrayType(masked.mask).shape));
    const reach = found && reshaped(builder, found, [...shape.slice(0, -2), ...arrayType(found).shape.slice(-2)]);
    if (reach) op.replaceWith(Builder.before(op).value(Attend, { scores, values, guarded, causal, reach }));
  }
}
