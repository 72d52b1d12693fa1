/** Graphs at the sizes of real batches, which are only compiled. */
import { cudaTarget, generateCuda } from "@backend/cuda";
import { buildGraph, optimiseGraph, planGraph } from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { f32 } from "tilewright";
import { expect, test } from "vitest";

const arrays = (shapes) =>
  Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, { dtype: f32, shape }]));

test.each([
  ["matmul", { x: [12288, 768], w: [768, 2304], bias: [2304] }, ({ x, w, bias }) => x.matmul(w).add(bias).tanh()],
  [
    "convolution",
    { x: [64, 64, 56, 56], w: [64, 64, 3, 3] },
    ({ x, w }) => x.convolve(w, { before: 1, after: 1 }).maximum(0),
  ],
  [
    "attention",
    { q: [8, 12, 2048, 64], mask: [2048, 2048] },
    ({ q, mask }) => q.matmul(q.transposed).add(mask).softmax(-1).matmul(q),
  ],
  ["row_product", { x: [1, 4096], w: [128256, 4096] }, ({ x, w }) => x.matmul(w.transposed).tanh()],
])("a %s fuses its arithmetic on an array far larger than any tile", (name, shapes, body) => {
  const [target, options] = [cudaTarget("sm_90a"), { fp16: true }];
  const graph = buildGraph("large", arrays(shapes), (inputs) => ({ y: body(inputs) }));
  const { steps } = planGraph(optimiseGraph(graph, options), graphKernels, target, options);
  const sources = steps.map(({ lowered }) => generateCuda(lowered().program, lowered().variant, target).source);
  expect(sources.join()).toContain(`${name}_kernel`);
});
