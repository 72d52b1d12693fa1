/** Folds what a model does to each channel after a convolution, such as a batch norm, into its filters and one bias. */
import { arith, arithmetic, pattern } from "@core/ir";
import { Convolution, type GraphOp } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { broadcast, commonRow, reshaped } from "../dialect/views.ts";
import { hoistFixedValues } from "./fixed-values.ts";
import { applied, applyInOrder } from "./simplify.ts";

/** (conv(x, w) + b) · s → conv(x, w · s) + b · s, and (conv + b) ± c → conv + (b ± c), for fixed values of each channel. */
export function foldIntoFilters(graph: GraphOp): void {
  const fixed = hoistFixedValues(graph);
  const fold = pattern([arith.Add, arith.Sub, arith.Mul, arith.Div], (op, rewrite) => {
    const biased =
      op.left.hasOneUse && op.left.producer?.definition === arith.Add && fixed.has(op.left.producer.operands[1])
        ? op.left.producer
        : undefined;
    const [sums, bias] = biased?.operands ?? [op.left];
    const convolution = sums.hasOneUse ? sums.definedBy(Convolution) : undefined;
    if (!convolution || !fixed.has(op.right) || !fixed.has(convolution.filters)) return;
    const { shape, element } = arrayType(sums);
    const scales = op.definition === arith.Mul || op.definition === arith.Div;
    // Narrow filters would be rounded twice.
    if ((op.definition === arith.Add && !bias) || (scales && arrayType(convolution.filters).element !== element))
      return;
    const [given, own] = [op.right, bias ?? arithmetic(rewrite).number(0, sums.type)].map((value) =>
      commonRow(rewrite, value, shape[3]),
    );
    if (!given || !own || element.class !== "float") return;
    const sides = arrayType(convolution.filters).shape;
    const filters = scales
      ? applied(rewrite, op, [
          convolution.filters,
          broadcast(rewrite, reshaped(rewrite, given, [shape[3], 1, 1, 1]), sides),
        ])
      : convolution.filters;
    const shift = broadcast(rewrite, applied(rewrite, op, [own, given]), shape);
    fixed.add(filters).add(shift);
    const folded = rewrite.clone(convolution, new Map([[convolution.filters, filters]]));
    rewrite.replace(op, arithmetic(rewrite).add(folded.result, shift));
  });
  applyInOrder(graph, fold);
}
