/** A graph's matrix product is `gemm`, with the tiling that its shape gets. */
import { index } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import type { MatmulProblem, MatmulShape, PartialSums } from "@frontend/tracer";
import { gemm } from "../products/gemm.ts";
import { type Matmuls, type MatmulTiling, matmulTiling } from "../products/matmul-tiling.ts";
import { accumulatorType } from "../products/sum.ts";
import { overruled, statedTiling } from "../products/tiling.ts";

type Stated = Partial<MatmulTiling>;

const matmulsOf = (shape: MatmulShape, maySplit: boolean): Matmuls => ({
  ...shape,
  copies: "windows",
  maySplit,
  hasEpilogue: true,
});

export function partialsFor(shape: MatmulShape, target: TargetInfo, stated: Stated): PartialSums | undefined {
  const { dtype, batches, sizes, rights } = shape;
  const { splits = 1 } = overruled(matmulTiling(matmulsOf(shape, true), target), stated);
  if (splits === 1) return undefined;
  return { dtype: accumulatorType(dtype), shape: [splits * batches * rights, sizes[0], sizes[1]] };
}

export function matmul(problem: MatmulProblem, stated: Stated): void {
  const { batches, sizes, a, bs, partials, prepare } = problem;
  const [left, { dtype }] = [a, bs[0]].map((factor) => factor(T.constant(index, 0)));
  const shape = { dtype, batches, sizes, rights: bs.length, preparedFrom: prepare && left.dtype };
  const matmuls = matmulsOf(shape, partials !== undefined);
  gemm(problem, { splits: 1, ...statedTiling(matmuls, stated), ...overruled(matmulTiling(matmuls, T.target), stated) });
}
