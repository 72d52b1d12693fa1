/**
 * Quantised weights stay as they are in memory, with a row for each column of the product. One row times such weights waits for
 * memory, and its GEMV decodes them for itself. For more rows they are decoded just before the product, into the arena.
 *
 * Codes that share a byte are taken as *planes*: first the lowest bits of every byte, and then the next. A sum's terms may come in any
 * order, and so each plane is whole vectors of bytes and one shift.
 */
import { arithmetic, Builder, elementOf, f32, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { asQuantised } from "../analysis/quantised.ts";
import { planesOf } from "../analysis/reads.ts";
import { Concat, type GraphOp, Keep, Matmul, type MatmulOp } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { permuted, sliced } from "../dialect/views.ts";
import { isUsuallyAtMost, pinned } from "../sizes/decisions.ts";
import { isNumber } from "../sizes/size.ts";

function keepNarrow(op: MatmulOp): void {
  const builder = Builder.before(op);
  const [[rows], [length]] = op.operands.map((factor) => arrayType(factor).shape);
  const { codes, zero, scale } = asQuantised(builder, op.b) ?? {};
  if (!codes || !scale || !isNumber(length)) return;
  const { cast, mul, sub } = arithmetic(builder);
  const byColumns = (part: Value): Value => permuted(builder, part, [1, 0]);
  const kept = cast(builder.value(Keep, { source: byColumns(codes) }), f32);
  const weights = mul(sub(kept, zero ? byColumns(zero) : 0), byColumns(scale));
  if (isUsuallyAtMost(rows, 1)) {
    pinned(rows);
    op.setOperand(1, byColumns(weights));
    return;
  }
  const planes = planesOf(length, 8 / elementOf(codes.type).bits);
  const inPlanes = (matrix: Value): Value => {
    const sources = Array.from({ length: planes }, (_, plane) =>
      sliced(builder, matrix, 1, plane, length / planes, planes),
    );
    return planes > 1 ? builder.value(Concat, { sources, axis: 1 }) : matrix;
  };
  op.setOperands([inPlanes(op.a), byColumns(inPlanes(weights))]);
}

export function keepWeightsNarrow(graph: GraphOp): void {
  const fixed = fixedValues(graph);
  for (const op of graph.findAll(Matmul))
    if (fixed.has(op.b) && !fixed.has(op.a) && arrayType(op.b).shape.length === 2) keepNarrow(op);
}
