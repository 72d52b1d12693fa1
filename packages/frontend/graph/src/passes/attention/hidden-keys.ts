/**
 * An attention need not visit the keys that its mask hides from a whole block of queries. This works out, once for all the heads and
 * layers that share a mask, how far the keys that count reach from either end.
 *
 *   mask    · · 0 0 0 · · ·      reaches 6 from the end, and 5 from the start
 *
 * A row that a finite penalty hides altogether still weighs its keys, so for such a row those count.
 */
import { arith, arithmetic, Builder, f32, i32, i64, type Value } from "@core/ir";
import { fixedValues } from "../../analysis/fixed.ts";
import { activationScale } from "../../analysis/magnitude.ts";
import { lowestSeen, type Masked, maskOnModerate } from "../../analysis/masks.ts";
import { Attend, Extent, type GraphOp, Iota, queriesOfReach, Reduce, View } from "../../dialect/ops.ts";
import { inWholePieces } from "../../dialect/padding.ts";
import { ArrayType, arrayType } from "../../dialect/types.ts";
import { broadcast, reshaped, sliced } from "../../dialect/views.ts";
import { provesAtMost } from "../../sizes/bounds.ts";
import { isUsuallyAtMost } from "../../sizes/decisions.ts";
import { isSameShape, type Shape } from "../../sizes/shape.ts";
import { isNumber, productOf, type Size } from "../../sizes/size.ts";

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
function reachOfRows(builder: Builder, { mask, penaltyOf }: Masked): Value {
  const { add, cast, equal, less, lessEqual, number, select, sub } = arithmetic(builder);
  const { element, shape } = arrayType(mask);
  const [batches, [rows, keys]] = [shape.slice(0, -2), shape.slice(-2)];
  const both = [...batches, 2, rows, keys];
  const spread = (source: Value, own: Shape): Value => broadcast(builder, reshaped(builder, source, own), both);
  const counting = (count: Size): Value => cast(builder.value(Iota, {}, new ArrayType(i64, [count])), i32);
  const given = spread(mask, [...batches, 1, rows, keys]);
  const penalty =
    element.class === "float"
      ? cast(given, f32)
      : select(given, number(penaltyOf(1), new ArrayType(f32, both)), penaltyOf(0));
  const [key, all] = [spread(counting(keys), [keys]), sizeAs(builder, keys, both)];
  const distance = select(equal(spread(counting(2), [2, 1, 1]), 0), sub(all, key), add(key, 1));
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

/** For each matrix of the mask, if that pays. */
function reachOf(builder: Builder, masked: Masked, isFixed: boolean): Value | undefined {
  const { shape, size } = arrayType(masked.mask);
  const [rows, keys] = shape.slice(-2);
  const mask = withoutRepeats(builder, masked.mask);
  // To read a mask as large as the scores twice more would cost what might be saved.
  if (mask.definedBy(arith.Splat) || (!isFixed && arrayType(mask).size === size)) return undefined;
  if (provesAtMost(rows, fewestQueries - 1) || isUsuallyAtMost(keys, fewKeys)) return undefined;
  const reach = reachOfBlocks(builder, reachOfRows(builder, { ...masked, mask }));
  return broadcast(builder, reach, [...shape.slice(0, -2), ...arrayType(reach).shape.slice(-2)]);
}

export function skipHiddenKeys(graph: GraphOp): void {
  const [fixed, isModerate] = [fixedValues(graph), activationScale()];
  const known = new Map<string, Value | undefined>();
  // A causal row may see only keys that the mask hides, and those after them must not count.
  for (const op of graph.findAll(Attend).filter(({ causal, reach }) => !causal && !reach)) {
    const { scores, values, guarded, causal } = op;
    const [builder, { shape }, masked] = [Builder.before(op), arrayType(scores), maskOnModerate(scores, isModerate)];
    if (!masked || !isSameShape(arrayType(masked.mask).shape.slice(-2), shape.slice(-2))) continue;
    const key = `${masked.mask.id} ${[0, 1].map(masked.penaltyOf)}`;
    if (!known.has(key)) known.set(key, reachOf(builder, masked, fixed.has(masked.mask)));
    const found = known.get(key);
    const reach = found && reshaped(builder, found, [...shape.slice(0, -2), ...arrayType(found).shape.slice(-2)]);
    if (reach) op.replaceWith(builder.value(Attend, { scores, values, guarded, causal, reach }));
  }
}
