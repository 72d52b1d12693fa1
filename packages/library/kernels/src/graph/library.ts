/** Hands the library's kernels to the graph compiler, with tiles chosen from a graph's sizes. */
import type { Configuration } from "@core/runtime";
import { libraryKernel as kernel } from "@frontend/tile-dsl";
import type { KernelLibrary } from "@frontend/tracer";
import { productShapes } from "../products/tiling.ts";
import { attention } from "./attention.ts";
import { attentionShapes } from "./attention-tiling.ts";
import { convolution } from "./convolution.ts";
import { depthwise } from "./depthwise.ts";
import { matmul, partialsFor } from "./matmul.ts";
import { bundleTiling, convolveInBundles } from "./narrow-groups.ts";
import { attendInSplits, partsFor } from "./split-attention.ts";

const asTilings = (shapes: readonly number[][]): Configuration[] => [{}, ...shapes.map(([bm, bn]) => ({ bm, bn }))];

const tiled = (stated: Configuration): KernelLibrary => ({
  kernel,
  matmul: (problem, shape) => matmul(problem, shape, stated),
  partialsFor: (shape, target) => partialsFor(shape, target, stated),
  convolution: (problem) => {
    const bundled = stated.bm ? undefined : bundleTiling(problem);
    if (bundled) convolveInBundles(problem, bundled);
    else convolution(problem, stated);
  },
  depthwise,
  attention: (problem) => (problem.parts ? attendInSplits(problem, problem.parts) : attention(problem, stated)),
  partsFor: (...sizes) => (stated.bm ? undefined : partsFor(...sizes)),
  tilings: { product: asTilings(productShapes), attention: asTilings(attentionShapes.slice(0, 4)) },
  tiled: (tiling) => tiled({ ...stated, ...tiling }),
});

/** The kernels that a graph's products are lowered to. */
export const graphKernels: KernelLibrary = tiled({});
