import { f64, isFloat } from "@core/ir";
import type { GraphValue } from "../../builder/value.ts";
import { determinants } from "./determinant.ts";
import { einsum } from "./einsum.ts";
import {
  asTensor,
  expectRank,
  flag,
  float,
  needed,
  type OperatorTable,
  operator,
  text,
  wide,
  widely,
} from "./operator.ts";

function scaled(x: GraphValue, factor: number): GraphValue {
  if (factor === 1) return x;
  return isFloat(x.dtype) || Number.isInteger(factor) ? x.mul(factor) : x.to(f64).mul(factor).to(x.dtype);
}

export const products: OperatorTable = {
  MatMul: operator(2, {}, ([a, b]) => a.matmul(b)),
  Gemm: operator(
    2,
    { alpha: float(1), beta: float(1), transA: flag(false), transB: flag(false) },
    ([a, b, c], { alpha, beta, transA, transB }) => {
      expectRank(a, 1);
      expectRank(b, 2, 2);
      const to = wide(a).dtype;
      const product = scaled(
        (transA && a.rank > 1 ? a.moveAxis(-1, -2) : a).matmul(transB ? b.transposed : b, { to }),
        alpha,
      );
      return (c && beta !== 0 ? product.add(scaled(c.to(to), beta).broadcast(product.sizes)) : product).to(a.dtype);
    },
  ),
  Det: operator(1, {}, ([x], _, { graph }) => widely(x, (matrices) => determinants(graph, matrices))),
  Einsum: operator(1, { equation: needed(text()) }, (inputs, { equation }) => einsum(equation, inputs.map(asTensor))),
};
