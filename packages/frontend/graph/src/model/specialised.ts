/** A graph whose shapes are settled, as a model of its own. */
import { Builder } from "@core/ir";
import { Constant, type GraphOp } from "../dialect/ops.ts";
import { arrayType, type Elements } from "../dialect/types.ts";
import type { ModelSource, Port } from "../plan/source.ts";
import { pinnedAll } from "../sizes/decisions.ts";

/** Makes constants of the named inputs, which the graph then no longer takes. */
export function fixInputs(graph: GraphOp, values: ReadonlyMap<string, Elements>): void {
  for (const [name, elements] of values) {
    const at = graph.inputs.indexOf(name);
    const [argument] = graph.body.arguments.splice(at, 1);
    argument.replaceUsesWith(Builder.atStart(graph.body).value(Constant, { elements }, arrayType(argument)));
    graph.update({ inputs: graph.inputs.toSpliced(at, 1) });
  }
}

export function sourceOfGraph(graph: GraphOp): Omit<ModelSource, "inputs"> & { readonly inputs: readonly Port[] } {
  const inputs = graph.body.arguments
    .map(arrayType)
    .map(({ element, shape }, at) => ({ name: graph.inputs[at], dtype: element, shape: pinnedAll(shape) }));
  return { name: graph.symbol, inputs, outputs: graph.outputs, specialise: () => graph.clone() };
}
