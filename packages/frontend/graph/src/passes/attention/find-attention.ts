/** Finds softmax(f(q · k)) · v, for any elementwise f, in the primitives that every exporter's spelling comes down to. */
import {
  applyPatterns,
  arith,
  arithmetic,
  constantOf,
  elementOf,
  f64,
  isFloat,
  type Operation,
  pattern,
  type Value,
} from "@core/ir";
import { fixedValues } from "../../analysis/fixed.ts";
import { Masks } from "../../analysis/masks.ts";
import { coneOf, productsBehind } from "../../analysis/scores.ts";
import { Attend, type GraphOp, Matmul, Reduce, View } from "../../dialect/ops.ts";
import { Position } from "../../dialect/position.ts";
import { asScaling } from "../../dialect/scaling.ts";
import { arrayType } from "../../dialect/types.ts";
import { beforeReshapes, mapOf, reshaped, throughMap, viewOf } from "../../dialect/views.ts";
import { codeSizeOfAll, largestKernel } from "../../fusion/code-size.ts";
import { isAtMost, pinned } from "../../sizes/decisions.ts";
import { isSameShape } from "../../sizes/shape.ts";
import type { Size } from "../../sizes/size.ts";

/** The longest rows of queries and of values that a block can hold. */
const longestHead = 256;

/** Tiles hold a head whole, and so its size is fixed. */
const isHead = (size: Size): boolean => isAtMost(size, longestHead) && pinned(size) > 0;

/** Rounding the weights, and widening them again, is left to the kernel. */
function beforeCasts(value: Value): Value {
  const cast = beforeReshapes(value).definedBy(arith.Cast);
  return cast && isFloat(elementOf(cast.source.type)) ? beforeCasts(cast.source) : beforeReshapes(value);
}

/** Whether each element of `value` is that reduction of its row of `source`. */
function isRowTotal(value: Value, kind: "add" | "max", source: Value, length: Size): boolean {
  const own = Position.variable("i", arrayType(value).size);
  let [total, position] = [value, own];
  for (let view = total.definedBy(View); view; view = total.definedBy(View))
    [total, position] = [view.source, throughMap(mapOf(view), position)];
  const reduce = total.definedBy(Reduce);
  return (
    reduce?.kind === kind &&
    beforeReshapes(reduce.source) === beforeReshapes(source) &&
    arrayType(reduce.source).shape.at(-1) === length &&
    position.key === own.div(length).key
  );
}

/** The scores of e / sum(e), where e = exp(scores − max(scores)). */
function scoresOf(weights: Value, length: Size): Value | undefined {
  const quotient = weights.producer?.definition === arith.Div ? weights.producer.operands : undefined;
  if (!quotient || !isRowTotal(quotient[1], "add", quotient[0], length)) return undefined;
  const exponential = beforeReshapes(quotient[0]).producer;
  const difference =
    exponential?.definition === arith.Exp ? beforeReshapes(exponential.operands[0]).producer : undefined;
  const [scores, peak] = difference?.definition === arith.Sub ? difference.operands : [];
  return scores && isRowTotal(peak, "max", scores, length) ? scores : undefined;
}

/** The x of select(x ≠ x, 0, x), by which exporters give zeros for a row that is masked altogether. */
function unguarded(value: Value): Value | undefined {
  const select = value.definedBy(arith.Select);
  const test = select?.condition.producer;
  const isGuard =
    select && test?.definition === arith.NotEqual && test.operands.every((side) => side === select.whenFalse);
  return isGuard && constantOf(select.whenTrue) === 0 ? select.whenFalse : undefined;
}

/** Whether `product` reaches the scores only element by element. */
function isElementwiseIn(product: Value, scores: Value): boolean {
  const reached = new Set([product]);
  for (const value of reached) {
    for (const user of value === beforeReshapes(scores) ? [] : value.users) {
      if (!user.definition.elementwise && beforeReshapes(user.results[0]) === user.results[0]) return false;
      reached.add(user.result);
    }
  }
  return true;
}

/** matmul(view(x · c), y) → matmul(view(x), y) · c, which exporters do to both factors of the scores. */
const scaleAfterProduct = pattern(Matmul, (product, rewrite) => {
  const unscaled = (value: Value): readonly [Value, number] | undefined => {
    if (!value.hasOneUse) return undefined;
    const view = value.definedBy(View);
    if (!view) return asScaling(value);
    const inner = unscaled(view.source);
    return inner && [viewOf(rewrite, inner[0], mapOf(view)), inner[1]];
  };
  const found = product.operands.map(unscaled);
  if (!found.some(Boolean)) return;
  const [[a, left], [b, right]] = product.operands.map((operand, side) => found[side] ?? [operand, 1]);
  rewrite.replace(product, arithmetic(rewrite).mul(rewrite.value(Matmul, { a, b }), left * right));
});

export function findAttention(graph: GraphOp): void {
  const fixed = fixedValues(graph);
  const masks = new Masks(fixed);
  const scoring: Operation[] = [];
  const attend = pattern(Matmul, (second, rewrite) => {
    const { shape, element } = arrayType(second.a);
    const weights = beforeCasts(second.a);
    const guardedWeights = unguarded(weights);
    const given = scoresOf(beforeCasts(guardedWeights ?? weights), shape[shape.length - 1]);
    const [first, ...others] = given ? productsBehind(given, second) : [];
    if (!given || !first || others.length > 0 || !isElementwiseIn(first.result, given)) return;
    // A product of weights is computed once, beforehand.
    if (fixed.has(first.result)) return;
    // The kernel must take all that lies between its products.
    const between = coneOf(given).filter((op) => op.definition.elementwise && !fixed.has(op.result));
    if (codeSizeOfAll(between) > largestKernel) return;
    const isHeld = [first.a, second.b].every(
      (factor) => arrayType(factor).element === element && isHead(arrayType(factor).shape.slice(-1)[0]),
    );
    if (
      !isHeld ||
      !isFloat(element) ||
      element === f64 ||
      !isSameShape(arrayType(first.result).shape.slice(-2), shape.slice(-2))
    )
      return;
    const { scores, causal } = masks.stripped(rewrite, given, shape.slice(-2));
    const fields = {
      scores: reshaped(rewrite, scores, shape),
      values: second.b,
      guarded: guardedWeights !== undefined,
      causal,
    };
    rewrite.replace(second, rewrite.value(Attend, fields));
    scoring.push(first);
  });
  applyPatterns(graph, [attend]);
  applyPatterns(graph, [scaleAfterProduct], scoring);
}
