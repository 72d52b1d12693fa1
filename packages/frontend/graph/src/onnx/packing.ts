/**
 * Stages hand each other tensors, and a loop's body is compiled once for all its iterations. So a sequence that a loop builds or
 * reads is held as one tensor, where all that the model does with it allows that. Exporters write two such kinds:
 *
 *   SequenceEmpty ─ Loop(SequenceInsert) ─ ConcatFromSequence      is held joined from the start
 *   SplitToSequence ─ Loop(SequenceAt)                             is held as a stack of its parts
 */
import type { OnnxGraph, OnnxModel, OnnxNode } from "./format/model.ts";
import type { Packing } from "./operators/operator.ts";
import { subgraphsOf } from "./order.ts";

/** Names that stand for one sequence at different times, and the nodes that touch it. */
interface Family {
  readonly names: string[];
  readonly nodes: OnnxNode[];
  meetsLoop: boolean;
  /** Whether something makes or takes it that needs its items apart. */
  escapes: boolean;
}

function subgraphOf({ attributes }: OnnxNode, name: string): OnnxGraph | undefined {
  const value = attributes.get(name);
  return value?.kind === "graph" ? value.graph : undefined;
}

/** Each list holds names between which a node only hands a value on. */
function handedOn(node: OnnxNode): (string | undefined)[][] | undefined {
  const { operator, inputs, outputs } = node;
  const [body, ...branches] = ["body", "then_branch", "else_branch"].map((name) => subgraphOf(node, name));
  if (operator === "Identity") return [[inputs[0], outputs[0]]];
  if (operator === "If" && branches.every(Boolean))
    return outputs.map((name, at) => [name, ...branches.map((branch) => branch?.outputs[at])]);
  if (operator !== "Loop" || !body) return undefined;
  return inputs.slice(2).map((name, at) => [name, outputs[at], body.inputs[at + 2]?.name, body.outputs[at + 1]]);
}

/** The names of the sequence that a node makes or takes, if it can work on a packed one. */
function sequenceOf({ operator, inputs, outputs }: OnnxNode): string[] | undefined {
  if (["SequenceEmpty", "SequenceConstruct", "SplitToSequence"].includes(operator)) return [outputs[0]];
  if (["SequenceAt", "SequenceLength", "ConcatFromSequence"].includes(operator)) return [inputs[0]];
  return operator === "SequenceInsert" && !inputs[2] ? [inputs[0], outputs[0]] : undefined;
}

/** Subgraphs side by side may use one name. That makes one family of two, which is then only less likely to be packed. */
function familiesIn(nodes: readonly OnnxNode[], ports: readonly string[]): Set<Family> {
  const families = new Map<string, Family>();
  function familyOf(names: readonly (string | undefined)[]): Family {
    const found = names.flatMap((name) =>
      name ? (families.get(name) ?? { names: [name], nodes: [], meetsLoop: false, escapes: false }) : [],
    );
    const [family = { names: [], nodes: [], meetsLoop: false, escapes: false }, ...others] = [...new Set(found)].sort(
      (a, b) => b.names.length - a.names.length,
    );
    for (const other of others) {
      family.names.push(...other.names);
      family.nodes.push(...other.nodes);
      family.meetsLoop ||= other.meetsLoop;
      family.escapes ||= other.escapes;
    }
    for (const name of [...family.names.slice(0, 1), ...others.flatMap((other) => other.names)])
      families.set(name, family);
    return family;
  }
  function visit(node: OnnxNode, isRepeated: boolean): void {
    const [lists, sequence] = [handedOn(node), sequenceOf(node)];
    for (const names of lists ?? []) familyOf(names).meetsLoop ||= node.operator === "Loop";
    if (sequence) {
      const family = familyOf(sequence);
      family.nodes.push(node);
      family.meetsLoop ||= isRepeated;
    }
    const kept = new Set([...(lists?.flat() ?? []), ...(sequence ?? [])]);
    for (const name of [...node.inputs, ...node.outputs]) if (!kept.has(name)) familyOf([name]).escapes = true;
    for (const graph of subgraphsOf(node)) {
      for (const name of graph.outputs) if (!kept.has(name)) familyOf([name]).escapes = true;
      for (const inner of graph.nodes) visit(inner, isRepeated || node.operator !== "If");
    }
  }
  for (const node of nodes) visit(node, false);
  for (const name of ports) familyOf([name]).escapes = true;
  return new Set(families.values());
}

function joiningOf({ attributes }: OnnxNode): Packing | undefined {
  const [axis, stacks = { kind: "integers", integers: [0n] }] = [attributes.get("axis"), attributes.get("new_axis")];
  if (axis?.kind !== "integers" || stacks.kind !== "integers") return undefined;
  return { axis: Number(axis.integers[0]), stacks: stacks.integers[0] !== 0n };
}

function packingOf({ nodes, meetsLoop, escapes }: Family): Packing | undefined {
  if (escapes || !meetsLoop) return undefined;
  const those = (...operators: string[]): OnnxNode[] => nodes.filter(({ operator }) => operators.includes(operator));
  const [splits, readers] = [those("SplitToSequence"), those("SequenceAt", "SequenceLength")];
  if (splits.length > 0)
    return splits.length === 1 && readers.length === nodes.length - 1 ? { axis: 0, stacks: true } : undefined;
  const [first, ...others] = those("ConcatFromSequence").map(joiningOf);
  const isOneWay = others.every((other) => other?.axis === first?.axis && other?.stacks === first?.stacks);
  // Only a stack still shows where each item ends.
  return isOneWay && (first?.stacks || readers.length === 0) ? first : undefined;
}

/** For each node that makes or takes a packed sequence, how that is packed. */
export function packingsIn({ graph, functions }: OnnxModel): ReadonlyMap<OnnxNode, Packing> {
  const families = [
    familiesIn(graph.nodes, graph.outputs),
    ...[...functions.values()].map(({ nodes, inputs, outputs }) => familiesIn(nodes, [...inputs, ...outputs])),
  ].flatMap((each) => [...each]);
  return new Map(
    families.flatMap((family) => {
      const packing = packingOf(family);
      return packing ? family.nodes.map((node) => [node, packing] as const) : [];
    }),
  );
}
