/**
 * No op of a kernel takes a coded type. Each array of one becomes its *codes*, a byte for each element, and its conversions become arithmetic.
 * Where it lies in memory, as an input, an output, a constant or a weight that is kept, its codes are packed.
 */
import {
  arith,
  arithmetic,
  Builder,
  bitsOf,
  constantOf,
  decoded,
  encoded,
  isCoded,
  type Operation,
  Refusal,
  u8,
  type Value,
} from "@core/ir";
import { Concat, Constant, Gather, type GraphOp, Keep, Scatter, View } from "../dialect/ops.ts";
import { ArrayType, arrayType } from "../dialect/types.ts";
import { reshaped, sliced } from "../dialect/views.ts";
import { positiveOrNumber } from "../sizes/decisions.ts";
import { ceilDiv, minus, times } from "../sizes/size.ts";

const bytesType = ({ element, size }: ArrayType): ArrayType => new ArrayType(u8, [ceilDiv(size, 8 / element.bits)]);

function unpacked(builder: Builder, bytes: Value, { element: { bits }, shape, size }: ArrayType): Value {
  const { and, number, shiftRight } = arithmetic(builder);
  if (size === 0) return number(0, new ArrayType(u8, shape));
  if (bits === 8) return reshaped(builder, bytes, shape);
  const [count, perByte] = [arrayType(bytes).size, 8 / bits];
  const column = reshaped(builder, bytes, [count, 1]);
  const sources = Array.from({ length: perByte }, (_, at) => and(shiftRight(column, at * bits), 2 ** bits - 1));
  const codes = reshaped(builder, builder.value(Concat, { sources, axis: 1 }), [times(count, perByte)]);
  return reshaped(builder, sliced(builder, codes, 0, 0, size), shape);
}

function packed(builder: Builder, codes: Value, type: ArrayType): Value {
  const { add, mul, number } = arithmetic(builder);
  if (type.size === 0) return number(0, bytesType(type));
  const [{ size: count }, perByte] = [bytesType(type), 8 / type.element.bits];
  const [list, spare] = [
    reshaped(builder, codes, [type.size]),
    positiveOrNumber(minus(times(count, perByte), type.size)),
  ];
  const whole =
    spare === 0 ? list : builder.value(Concat, { sources: [list, number(0, new ArrayType(u8, [spare]))], axis: 0 });
  return Array.from({ length: perByte }, (_, at) =>
    mul(sliced(builder, whole, 0, at, count, perByte), 2 ** (at * type.element.bits)),
  ).reduce((low, high) => add(low, high));
}

const onlyMoves = (op: Operation): boolean =>
  [View, Concat, Gather, arith.Select].some((each) => each === op.definition) ||
  (op.is(Scatter) && op.kind === "replace");

const codedTypeOf = (value: Value | undefined): ArrayType | undefined =>
  value?.type instanceof ArrayType && isCoded(value.type.element) ? value.type : undefined;

/** What stands for an op's result, once its operand is codes. `from` and `to` are the types that were coded. */
function rewritten(op: Operation, from: ArrayType | undefined, to: ArrayType | undefined): Value {
  const builder = Builder.before(op);
  const { cast, number } = arithmetic(builder);
  if (op.is(Constant) && to)
    return unpacked(builder, builder.value(Constant, { elements: op.elements.asBytes }, bytesType(to)), to);
  if (op.is(arith.Splat) && to)
    return number(Number(bitsOf(constantOf(op.result) ?? 0, to.element)), to.withElement(u8));
  if (op.is(Keep) && to) return unpacked(builder, builder.value(Keep, { source: packed(builder, op.source, to) }), to);
  if (op.is(arith.Bitcast)) return arithmetic(builder).bitcast(op.source, to ? u8 : op.to);
  if (!op.is(arith.Cast))
    throw new Refusal(`${(from ?? to)?.element.name} is only moved and converted, so ${op.name} cannot take it`, {
      location: op.location,
    });
  const value = from ? decoded(builder, op.source, from.element) : op.source;
  return to ? encoded(builder, value, to.element) : cast(value, op.to);
}

export function unpackCodedTypes(graph: GraphOp): void {
  const { arguments: inputs, operations, terminator } = graph.body;
  const declared = [...inputs, ...terminator.operands].map(arrayType);
  const coded = operations
    .filter((op) => op !== terminator)
    .map((op) => ({
      op,
      from: op.operands.map(codedTypeOf).find(Boolean),
      to: op.results.map(codedTypeOf).find(Boolean),
    }))
    .filter(({ from, to }) => from ?? to);
  for (const input of inputs.filter(codedTypeOf)) {
    const [users, type] = [new Set(input.users), arrayType(input)];
    input.type = bytesType(type);
    input.replaceUsesWith(unpacked(Builder.atStart(graph.body), input, type), (user) => users.has(user));
  }
  for (const { op, from, to } of coded) {
    if (onlyMoves(op)) op.result.type = arrayType(op.result).withElement(u8);
    else op.replaceWith(rewritten(op, from, to));
  }
  const end = Builder.before(terminator);
  // Two outputs of different types may have the same bytes, and each needs a buffer of its own.
  for (const [at, type] of declared.slice(inputs.length).entries())
    if (isCoded(type.element))
      terminator.setOperand(at, end.value(Keep, { source: packed(end, terminator.operands[at], type) }));
  if (declared.some(({ element }) => isCoded(element))) graph.update({ declared });
}
