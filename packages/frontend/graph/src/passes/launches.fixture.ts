import { fixedValues } from "../analysis/fixed.ts";
import { isProduct, Kernel, type KernelOp } from "../dialect/ops.ts";
import { scheduleOf } from "../lowering/lower-kernel.ts";
import { optimiseGraph } from "./pipeline.ts";
import { type Body, transformed } from "./rewriting.fixture.ts";

export function launches(shapes: readonly (readonly number[])[], body: Body, fp16 = false): KernelOp[] {
  const graph = transformed((root) => optimiseGraph(root, { fp16 }), shapes, body, fp16 ? 1e-2 : 1e-5);
  const fixed = fixedValues(graph);
  return graph.findAll(Kernel).filter(({ results }) => !fixed.has(results[0]));
}

export const kinds = (shapes: readonly (readonly number[])[], body: Body, fp16 = false): string =>
  launches(shapes, body, fp16)
    .map((kernel) => kernel.body.operations.findLast(isProduct)?.name.split(".")[1] ?? scheduleOf(kernel)[0])
    .join(" ");
