/** What can be said against a model before its shapes are known. */
import { Refusal } from "@core/ir";
import { deepestNesting, type OnnxGraph, type OnnxModel, type OnnxNode } from "./format/model.ts";
import type { OperatorTable } from "./operators/operator.ts";

const opsets = { oldest: 7, newest: 29 } as const;

/** A name from a file, safe to print. */
const printable = (name: string): string => (/^[\w.:]+$/.test(name) ? name : JSON.stringify(name));

const nameOf = ({ name, outputs }: OnnxNode): string =>
  name ? `node ${JSON.stringify(name)}` : `the node that makes ${JSON.stringify(outputs[0] ?? "")}`;

export const describeNode = (node: OnnxNode): string => `${nameOf(node)} (${printable(node.operator)})`;

function checkOpset(opset: number | undefined): void {
  if (opset === undefined) {
    throw new Refusal("the model states no opset of ONNX's operators: the file may be cut off");
  }
  if (opset >= opsets.oldest && opset <= opsets.newest) return;
  throw new Refusal(`opset ${opset} is not supported, only ${opsets.oldest} to ${opsets.newest}`, {
    notes: ["export the model with another opset, or convert it with onnx.version_converter"],
  });
}

/** Refuses a model with all the operators, and attributes of operators, that we lack. */
export function checkSupport({ opset, graph, functions }: OnnxModel, operators: OperatorTable): void {
  const lacking = new Map<string, OnnxNode[]>();
  const visited = new Set<string>();

  function lack(what: string, node: OnnxNode): void {
    lacking
      .set(what, lacking.get(what) ?? [])
      .get(what)
      ?.push(node);
  }

  function visitGraph({ nodes, hasSparseInitialisers }: OnnxGraph, callers: readonly string[]): void {
    if (hasSparseInitialisers) throw new Refusal("sparse initialisers are not supported");
    for (const node of nodes) visit(node, callers);
  }

  function visit(node: OnnxNode, callers: readonly string[]): void {
    const { operator, attributes } = node;
    for (const value of attributes.values()) if (value.kind === "graph") visitGraph(value.graph, callers);
    const callee = functions.get(operator);
    if (callee) {
      if (callers.includes(operator)) throw new Refusal(`the function ${printable(operator)} calls itself`);
      if (visited.has(operator)) return;
      if (callers.length >= deepestNesting) throw new Refusal(`its functions nest more than ${deepestNesting} deep`);
      visited.add(operator);
      checkOpset(callee.opset ?? opset);
      for (const inner of callee.nodes) visit(inner, [...callers, operator]);
    } else if (Object.hasOwn(operators, operator)) {
      const unknown = [...attributes.keys()].filter((name) => operators[operator].attributes?.includes(name) === false);
      for (const name of unknown) lack(`${operator} with the attribute ${printable(name)}`, node);
    } else lack(printable(operator), node);
  }

  visitGraph(graph, []);
  if (lacking.size === 0) {
    checkOpset(opset);
    return;
  }
  const places = [...lacking].map(
    ([what, [first, ...others]]) => `${what}: ${nameOf(first)}${others.length > 0 ? ` and ${others.length} more` : ""}`,
  );
  const advice = "docs/onnx.md lists the operators that are supported, and says how to register your own";
  throw new Refusal(`unsupported ${lacking.size > 1 ? "operators" : "operator"}: ${[...lacking.keys()].join(", ")}`, {
    notes: [...places, advice],
  });
}
