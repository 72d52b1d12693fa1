/** A model that draws random numbers gets one more input, which each such node reads. */
import { Refusal } from "@core/ir";
import { randomInput } from "../plan/random-input.ts";
import type { AttributeValue, OnnxGraph, OnnxModel, OnnxNode } from "./format/model.ts";
import type { OperatorTable } from "./operators/operator.ts";
import { random } from "./operators/random.ts";
import { subgraphsOf } from "./order.ts";
import { describeNode } from "./support.ts";

/** `TensorProto.DataType`'s number for u32. */
const elementType = 12;

export function withRandomInput(model: OnnxModel, operators: OperatorTable): OnnxModel {
  let draws = 0;
  /** `repeater` is what would run the node more than once, and get the same numbers each time. */
  function nodeWith(node: OnnxNode, repeater: string | undefined): OnnxNode {
    if (Object.hasOwn(random, node.operator) && operators[node.operator] === random[node.operator]) {
      if (repeater)
        throw new Refusal(`${describeNode(node)} draws random numbers inside ${repeater}, which is not supported`, {
          notes: ["draw them outside it, and pass them in"],
        });
      return { ...node, inputs: [...node.inputs, randomInput.name], draw: draws++ };
    }
    const inner = node.operator === "If" ? repeater : "a loop";
    const within = (value: AttributeValue): AttributeValue =>
      value.kind === "graph" ? { ...value, graph: graphWith(value.graph, inner) } : value;
    if (subgraphsOf(node).length === 0) return node;
    return { ...node, attributes: new Map([...node.attributes].map(([name, value]) => [name, within(value)])) };
  }
  const graphWith = (graph: OnnxGraph, repeater?: string): OnnxGraph => ({
    ...graph,
    nodes: graph.nodes.map((node) => nodeWith(node, repeater)),
  });

  for (const { nodes } of model.functions.values()) for (const node of nodes) nodeWith(node, "a function");
  const graph = graphWith(model.graph);
  return draws === 0
    ? model
    : { ...model, graph: { ...graph, inputs: [...graph.inputs, { ...randomInput, elementType }] } };
}
