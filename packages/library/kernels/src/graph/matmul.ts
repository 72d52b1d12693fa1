/** A graph's matrix product is `gemm`, with the tiling that its shape gets. */
import type { TargetInfo } from "@core/runtime";
import { T } from "@frontend/tile-dsl";
import type { MatmulProblem, MatmulShape, PartialSums } from "@frontend/tracer";
import { gemm } from "../products/gemm.ts";
import { type Matmuls, type MatmulTiling, matmulTiling } from "../products/matmul-tiling.ts";
import { accumulatorType } from "../products/sum.ts";
import { overruled, statedTiling } from "../products/tiling.ts";
import { matmulOnProcessor } from "./processor.ts";

type Stated = Partial<MatmulTiling>;

function matmulsOf({ segments = 1, sizes: [M, N, K], ...shape }: MatmulShape, maySplit: boolean): Matmuls {
  const ofSegments = segments > 1 && { pitch: K, segment: K };
  return { ...shape, ...ofSegments, sizes: [M, N, segments * K], copies: "windows", maySplit, hasEpilogue: true };
}

export function partialsFor(shape: MatmulShape, target: TargetInfo, stated: Stated): PartialSums | undefined {
  if (target.processor) return undefined;
  const { splits = 1 } = overruled(matmulTiling(matmulsOf(shape, true), target), stated);
  return splits === 1 ? undefined : { dtype: accumulatorType(shape.dtype), splits };
}

export function matmul(problem: MatmulProblem, shape: MatmulShape, stated: Stated): void {
  const { processor } = T.target;
  if (processor) {
    matmulOnProcessor(problem, shape, processor);
    return;
  }
  const matmuls = matmulsOf(shape, problem.partials !== undefined);
  gemm(problem, { splits: 1, ...statedTiling(matmuls, stated), ...overruled(matmulTiling(matmuls, T.target), stated) });
}
