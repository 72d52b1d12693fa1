import type { Configuration } from "@core/runtime";
import type { KernelLibrary } from "@dialect/gpu-layout/lang";
import { libraryKernel as kernel } from "@frontend/tile-dsl";
import { attention } from "./graph/attention.ts";
import { attentionShapes } from "./graph/attention-tiling.ts";
import { convolution } from "./graph/convolution.ts";
import { matmul } from "./graph/matmul.ts";
import { productShapes } from "./products/tiling.ts";

const asTilings = (shapes: readonly number[][]): Configuration[] => [{}, ...shapes.map(([bm, bn]) => ({ bm, bn }))];

const tiled = (stated: Configuration): KernelLibrary => ({
  kernel,
  matmul: (problem) => matmul(problem, stated),
  convolution: (problem) => convolution(problem, stated),
  attention: (problem) => attention(problem, stated),
  tilings: { product: asTilings(productShapes), attention: asTilings(attentionShapes.slice(0, 4)) },
  tiled,
});

/** The kernels that a graph's products are lowered to. */
export const graphKernels: KernelLibrary = tiled({});
