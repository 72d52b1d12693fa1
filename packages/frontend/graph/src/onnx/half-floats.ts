/**
 * A model that is stored as f16 or bf16 is computed in f32, from node to node, as ONNX Runtime computes it on a cpu. A spelt-out
 * norm needs that: the square of 256 is past f16's range. The pass `use-half-precision` then rounds what is safe to round.
 *
 *   %square = arith.mul %x, %x : f16             %wide = arith.cast %x : f32
 *   %y = arith.sqrt %square : f16         →      %y = arith.cast (arith.sqrt (arith.mul %wide, %wide)) : f16
 */
import {
  arith,
  arithmetic,
  Builder,
  bf16,
  type DType,
  elementOf,
  eliminateDeadCode,
  f16,
  f32,
  type Operation,
  type Value,
  withElement,
} from "@core/ir";
import { extremeValues } from "../analysis/magnitude.ts";
import { Concat, Constant, checkedHalf, Gather, type GraphOp, Scatter, standsAlone, View } from "../dialect/ops.ts";
import { ArrayType } from "../dialect/types.ts";
import { beforeViews, mapOf, viewOf } from "../dialect/views.ts";

export const isHalf = (dtype: DType): boolean => dtype === f16 || dtype === bf16;
const holdsHalves = ({ type }: Value): boolean => type instanceof ArrayType && isHalf(type.element);

const onlyMoves = (op: Operation): boolean =>
  op.is(Concat) || op.is(Gather) || (op.is(Scatter) && op.kind === "replace");

/** `isStated` tells the casts that the model asks for by name. One such cast of another's result rounds, since that is all it can be for. */
export function widenHalfFloats(graph: GraphOp, isStated: (cast: Operation) => boolean): void {
  /** For each computed value, itself before it was rounded. */
  const unrounded = new Map<Value, Value>();
  const widened = new Map<Value, Value>();
  if (!graph.body.operations.some(({ results }) => results.some(holdsHalves))) return;
  const extreme = extremeValues(graph);

  function wide(value: Value): Value {
    const known = holdsHalves(value) ? (unrounded.get(value) ?? widened.get(value)) : value;
    if (known) return known;
    const [builder, view] = [Builder.afterDefinition(value), value.definedBy(View)];
    widened.set(value, view ? viewOf(builder, wide(view.source), mapOf(view)) : arithmetic(builder).cast(value, f32));
    return wide(value);
  }

  const isComputed = (value: Value): boolean => unrounded.has(beforeViews(value));

  const isStored = (value: Value, reader: Operation): boolean =>
    !isComputed(value) &&
    !value.definedBy(arith.Splat) &&
    !(reader.is(Concat) && beforeViews(value).definedBy(Constant));
  const isExtreme = (value: Value): boolean => isComputed(value) && extreme.has(beforeViews(value));

  function checkComputed(op: Operation, operands: readonly Value[]): void {
    for (const operand of operands.filter((each) => isComputed(each) && elementOf(each.type) === f16))
      op.replaceOperand(operand, checkedHalf(Builder.afterDefinition(operand), operand));
  }

  function widenCast(op: Operation, source: Value): void {
    const maker = beforeViews(source).producer;
    const roundsOnPurpose = isStated(op) && maker?.is(arith.Cast) && isStated(maker);
    if (holdsHalves(source) && (roundsOnPurpose || !isComputed(source))) return;
    const [{ cast }, exact] = [arithmetic(Builder.before(op)), wide(source)];
    if (!holdsHalves(op.result)) op.replaceWith(cast(exact, elementOf(op.result.type)));
    else unrounded.set(op.result, cast(exact, f32));
  }

  function widen(op: Operation): void {
    const builder = Builder.before(op);
    const copy = builder.clone(op, new Map(op.operands.map((operand) => [operand, wide(operand)])));
    const element = elementOf(op.result.type);
    if (isHalf(element)) copy.result.type = withElement(op.result.type, f32);
    const result = arithmetic(builder).cast(copy.result, element);
    if (isHalf(element)) unrounded.set(result, copy.result);
    if (extreme.has(op.result)) extreme.add(result);
    op.replaceWith(result);
  }

  for (const op of graph.body.operations) {
    const halves = op.operands.filter(holdsHalves);
    if (op.is(arith.Cast) && (halves.length > 0 || holdsHalves(op.result))) widenCast(op, op.source);
    else if (halves.length === 0 || op.definition.terminator || standsAlone(op) || op.is(View)) continue;
    // A cache that is only added to, or a table that is only looked up, stays as it is stored.
    else if (onlyMoves(op) && halves.some((each) => isStored(each, op)) && !halves.some(isExtreme))
      checkComputed(op, halves);
    else widen(op);
  }
  eliminateDeadCode(graph);
}
