/** Graphs as text, with their constants in it. */
import { Builder, type Operation, print, Refusal, Term } from "@core/ir";
import { Attend, Constant, type GraphOp, Kernel, Matmul, parseGraph } from "../dialect/ops.ts";
import { optimiseGraph } from "../passes/pipeline.ts";
import type { ModelSource } from "../plan/source.ts";
import { sourceOfGraph } from "./specialised.ts";

/** With more weights than this, the text is for reading only. */
const mostPrintedBytes = 16 * 2 ** 20;

class Omitted extends Term {
  protected print(): string {
    return "omitted<>";
  }
}

export function graphText(graph: GraphOp): string {
  const copy = graph.clone();
  const constants = copy.findAll(Constant);
  if (constants.reduce((bytes, { elements }) => bytes + elements.bytes.length, 0) > mostPrintedBytes) {
    for (const constant of constants) constant.attributes = { elements: new Omitted() };
  }
  return print(copy);
}

/** Its kernels are dissolved, so that the graph is fused as this compiler would do it. */
export function sourceFromText(text: string, file: string): ModelSource {
  const graph = parseGraph(text, file);
  for (const kernel of graph.findAll(Kernel).reverse()) {
    const { body, buffers } = kernel;
    for (const [at, argument] of body.arguments.entries()) argument.replaceUsesWith(buffers[at]);
    for (const op of body.operations.slice(0, -1)) Builder.before(kernel).insert(op);
    kernel.replaceWith(...body.terminator.operands);
  }
  const lacksProduct = (kernel: Operation): boolean => kernel.findAll(Matmul).length < kernel.findAll(Attend).length;
  if (optimiseGraph(graph.clone()).findAll(Kernel).some(lacksProduct))
    throw new Refusal(
      `${file}: the scores of graph.attend must come from a product that reads an input and sums more than one term, and go nowhere else`,
    );
  return sourceOfGraph(graph);
}
