/** What is sure to have run, as far as the nesting of statements says. */
import type * as t from "@babel/types";
import { isFunction, type Module, type Node, startOf } from "./syntax.ts";
import { variableOf } from "./variables.ts";

/** Whether `outer` may run without running `part`, one of its children. */
function maySkip(outer: Node, part: Node, runsItsBody: (loop: Node) => boolean): boolean {
  switch (outer.type) {
    case "IfStatement":
    case "ConditionalExpression":
    case "WhileStatement":
    case "ForStatement":
      return part !== outer.test;
    case "LogicalExpression":
    case "AssignmentPattern":
      return part === outer.right;
    case "AssignmentExpression":
      return part === outer.right && ["&&=", "||=", "??="].includes(outer.operator);
    case "ForOfStatement":
      return part === outer.body && !runsItsBody(outer.right);
    case "OptionalCallExpression":
    case "OptionalMemberExpression":
    case "ForInStatement":
    case "SwitchCase":
    case "TryStatement":
      return true;
    default:
      return isFunction(outer);
  }
}

/** Whether `scope` may run without running `node`. `runsItsBody` knows the subjects of `for … of` that are never empty. */
export function isGuarded(module: Module, node: Node, scope: Node, runsItsBody: (loop: Node) => boolean): boolean {
  for (let part = node, outer = module.parentOf(part); outer && outer !== scope; outer = module.parentOf(part)) {
    if (maySkip(outer, part, runsItsBody)) return true;
    part = outer;
  }
  const owner = module.enclosing(node, isFunction);
  const isBetween = (exit: Node): boolean => startOf(scope) <= startOf(exit) && (exit.end ?? 0) <= startOf(node);
  return module.exitsOf(owner).some(isBetween);
}

/** Whether a statement before `read` assigns its variable, whichever way the branches go. */
export function isAssignedBefore(module: Module, read: t.Identifier): boolean {
  const assigns = (node: Node | null | undefined): boolean => {
    if (node?.type === "BlockStatement") return node.body.some(assigns);
    if (node?.type === "IfStatement") return assigns(node.consequent) && assigns(node.alternate);
    const written = node?.type === "ExpressionStatement" ? node.expression : undefined;
    const target = written?.type === "AssignmentExpression" && written.operator === "=" ? written.left : undefined;
    return target?.type === "Identifier" && variableOf(module, target) === variableOf(module, read);
  };
  // A declared function may be called from anywhere in its block.
  for (
    let outer: Node | undefined = read;
    outer && outer.type !== "FunctionDeclaration";
    outer = module.parentOf(outer)
  ) {
    const earlier = outer.type === "BlockStatement" ? outer.body.filter(({ end }) => (end ?? 0) <= startOf(read)) : [];
    if (earlier.some(assigns)) return true;
  }
  return false;
}
