/** What the text of `kernel(name, parameters, body)` promises about a name that the body is given, under any options. */
import { type Call, calleeName, isCall, isFunction, keyOf, type Module, type Node } from "./syntax.ts";
import { constantOf } from "./variables.ts";

/** The parts of a declaration that are there whenever it is. */
function partsOf(node: Node): readonly (Node | null)[] {
  switch (node.type) {
    case "ObjectExpression":
      return node.properties;
    case "ArrayExpression":
      return node.elements;
    case "ObjectProperty":
      return [node.value];
    case "SpreadElement":
      return [node.argument];
    case "CallExpression":
      return [node.callee, ...node.arguments];
    case "BlockStatement":
      return node.body.filter(({ type }) => type === "ReturnStatement");
    case "ReturnStatement":
      return [node.argument ?? null];
    default:
      return isFunction(node) ? [node.body] : [];
  }
}

const armsOf = (node: Node): readonly Node[] =>
  node.type === "ConditionalExpression"
    ? [node.consequent, node.alternate]
    : node.type === "LogicalExpression"
      ? [node.left, node.right]
      : [];

function reachable(module: Module, call: Call, next: (node: Node) => readonly (Node | null)[]): Node[] {
  const nodes = new Set<Node>(
    call.arguments.map((part) => constantOf(module, part)).filter((part) => !isFunction(part)),
  );
  for (const node of nodes) for (const part of next(node)) if (part) nodes.add(constantOf(module, part));
  return [...nodes];
}

/** Whether `name` is a parameter or a size that the call always declares. */
export const isAlwaysDeclared = (module: Module, call: Call, name: string): boolean =>
  reachable(module, call, partsOf).some((node) =>
    node.type === "ObjectProperty"
      ? keyOf(node) === name && armsOf(constantOf(module, node.value)).length === 0
      : node.type === "StringLiteral" && node.value === name,
  );

/** Whether some option may mark the size `name` as static. */
export const mayBeStatic = (module: Module, call: Call, name: string): boolean =>
  reachable(module, call, (node) => [...partsOf(node), ...armsOf(node)]).some((node) => {
    const [marked] = isCall(node) && calleeName(node) === "static" ? node.arguments : [];
    return marked !== undefined && (marked.type !== "StringLiteral" || marked.value === name);
  });
