/**
 * Quantised weights stay as they are in memory, with a row for each column of the product. One row times such weights waits for
 * memory, and so decodes them in its own sums. For more rows they are decoded just before the product, into the arena.
 *
 * Codes that share a byte are taken as *planes*: first the lowest bits of every byte, and then the next. A sum's terms may come in any
 * order, and so each plane is whole vectors of bytes and one shift.
 */
import { arithmetic, Builder, elementOf, f32, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { asQuantised } from "../analysis/quantised.ts";
import { Concat, type GraphOp, Keep, Matmul, type MatmulOp, Reduce } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { broadcast, permuted, reshaped, sliced } from "../dialect/views.ts";
import { isUsuallyAtMost, pinned } from "../sizes/decisions.ts";
import { isNumber } from "../sizes/size.ts";

function keepNarrow(op: MatmulOp): void {
  const builder = Builder.before(op);
  const [[rows], [length, columns]] = op.operands.map((factor) => arrayType(factor).shape);
  const { codes, zero, scale } = asQuantised(builder, op.b) ?? {};
  if (!codes || !scale || !isNumber(length)) return;
  const { add, cast, mul, sub } = arithmetic(builder);
  const byColumns = (part: Value): Value => permuted(builder, part, [1, 0]);
  const kept = cast(builder.value(Keep, { source: byColumns(codes) }), f32);
  const weights = mul(sub(kept, zero ? byColumns(zero) : 0), byColumns(scale));
  const perByte = 8 / elementOf(codes.type).bits;
  const count = length % perByte === 0 ? perByte : 1;
  const planesOf = (matrix: Value): Value[] =>
    Array.from({ length: count }, (_, plane) => sliced(builder, matrix, 1, plane, length / count, count));
  const inPlanes = (matrix: Value): Value =>
    count > 1 ? builder.value(Concat, { sources: planesOf(matrix), axis: 1 }) : matrix;
  if (!isUsuallyAtMost(rows, 1)) {
    op.setOperands([inPlanes(op.a), byColumns(inPlanes(weights))]);
    return;
  }
  // Every block reads all of the row, and would otherwise compute it again.
  const row = builder.value(Keep, { source: inPlanes(reshaped(builder, op.a, [pinned(rows), length])) });
  const partOf = (plane: number): Value => sliced(builder, row, 1, (plane * length) / count, length / count);
  const source = planesOf(weights)
    .map((plane, at) => mul(broadcast(builder, partOf(at), [columns, length / count]), plane))
    .reduce((sum, term) => add(sum, term));
  op.replaceWith(reshaped(builder, builder.value(Reduce, { source, kind: "add" }), [1, columns]));
}

export function keepWeightsNarrow(graph: GraphOp): void {
  const fixed = fixedValues(graph);
  for (const op of graph.findAll(Matmul))
    if (fixed.has(op.b) && !fixed.has(op.a) && arrayType(op.b).shape.length === 2) keepNarrow(op);
}
