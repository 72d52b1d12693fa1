/** ONNX asks for nodes in topological order, but its converters append theirs at the end, and its runtimes sort them. */
import { Refusal } from "@core/ir";
import type { Attributes, OnnxGraph, OnnxModel, OnnxNode } from "./format/model.ts";
import { describeNode } from "./support.ts";

export const subgraphsOf = ({ attributes }: OnnxNode): OnnxGraph[] =>
  [...attributes.values()].flatMap((value) => (value.kind === "graph" ? [value.graph] : []));

/** The names that a node reads, itself or from within its subgraphs. */
export const namesRead = (node: OnnxNode): string[] => [...node.inputs, ...subgraphsOf(node).flatMap(namesCaptured)];

export function namesCaptured(graph: OnnxGraph): string[] {
  const own = new Set([...namesGiven(graph), ...graph.nodes.flatMap((node) => node.outputs)]);
  return [...new Set([...graph.nodes.flatMap(namesRead), ...graph.outputs])].filter((name) => !own.has(name));
}

const namesGiven = ({ inputs, initialisers }: OnnxGraph): string[] =>
  [...inputs, ...initialisers].map(({ name }) => name);

function refuseCycle([first, ...others]: readonly OnnxNode[]): never {
  const way = others.slice(0, 4).map(describeNode).join(", ");
  throw new Refusal(
    `${describeNode(first)} depends on its own output${way && `, by way of ${way}`}${others.length > 4 ? " and more" : ""}`,
    {
      notes: ["a graph has no cycle: export the model again"],
    },
  );
}

/** Each node after those whose outputs it reads. Nodes that are in order stay as they are. */
function sorted(nodes: readonly OnnxNode[], given: readonly string[]): OnnxNode[] {
  const producers = new Map<string, OnnxNode>();
  for (const node of nodes)
    for (const name of node.outputs) {
      const other = name && producers.get(name);
      if (other)
        throw new Refusal(
          `${JSON.stringify(name)} is made twice, by ${describeNode(other)} and by ${describeNode(node)}`,
        );
      producers.set(name, node);
    }
  for (const name of ["", ...given]) producers.delete(name);
  const placed = new Set<OnnxNode>();
  // A chain may be too long for recursion, so the search keeps its own path: each node, and the names that it has yet to follow.
  const path: { node: OnnxNode; names: string[] }[] = [];
  const entered = new Set<OnnxNode>();
  function enter(node: OnnxNode | undefined): void {
    if (!node || placed.has(node)) return;
    if (entered.has(node))
      refuseCycle(path.slice(path.findIndex((step) => step.node === node)).map((step) => step.node));
    entered.add(node);
    path.push({ node, names: namesRead(node) });
  }
  for (const root of nodes) {
    enter(root);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const name = step.names.pop();
      if (name !== undefined) enter(producers.get(name));
      else {
        placed.add(step.node);
        path.pop();
      }
    }
  }
  return [...placed].map((node) => ({ ...node, attributes: sortedAttributes(node.attributes) }));
}

const sortedGraph = (graph: OnnxGraph): OnnxGraph => ({ ...graph, nodes: sorted(graph.nodes, namesGiven(graph)) });

const sortedAttributes = (attributes: Attributes): Attributes =>
  new Map(
    [...attributes].map(([name, value]) => [
      name,
      value.kind === "graph" ? { ...value, graph: sortedGraph(value.graph) } : value,
    ]),
  );

export const inTopologicalOrder = (model: OnnxModel): OnnxModel => ({
  ...model,
  graph: sortedGraph(model.graph),
  functions: new Map(
    [...model.functions].map(([name, body]) => [
      name,
      { ...body, nodes: sorted(body.nodes, body.inputs), defaults: sortedAttributes(body.defaults) },
    ]),
  ),
});
