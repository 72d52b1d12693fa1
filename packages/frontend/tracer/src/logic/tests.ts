/** The places where JavaScript tests a value. None of them calls a method of an object, so tracing cannot see them. */
import type * as t from "@babel/types";
import { bare, isMember, keyOf, type Module, type Node } from "./syntax.ts";
import { variableOf } from "./variables.ts";

export type TruthForm = "if" | "loop" | "?:" | "!" | "&&" | "||" | "Boolean";

export type Test = { readonly at: Node; readonly subject: Node } & (
  | { readonly kind: "truth"; readonly form: TruthForm }
  | { readonly kind: "equality"; readonly form: "==" | "!=" | "switch"; readonly other: Node }
  | { readonly kind: "default"; readonly form: "??"; readonly other: Node }
  | { readonly kind: "number"; readonly form: "isNaN" }
);

/** `if (causal && p)` tests `p` too, and `if (causal ? p : q)` both arms. */
function truthTests(at: Node, form: TruthForm, expression: Node | null | undefined): Test[] {
  const subject = expression && bare(expression);
  if (!subject || subject.type === "AssignmentExpression") return [];
  // `(hasBias && bias) || 0` and `(hasBias ? bias : null) || 0` give a default to what may be missing.
  const mayBeMissing = subject.type === "ConditionalExpression" || ("operator" in subject && subject.operator === "&&");
  if (form === "||" && mayBeMissing) return [{ kind: "truth", at, form, subject }];
  if (subject.type === "LogicalExpression") return truthTests(at, form, subject.right);
  if (subject.type === "ConditionalExpression")
    return [subject.consequent, subject.alternate].flatMap((arm) => truthTests(at, form, arm));
  return [{ kind: "truth", at, form, subject }];
}

const equalityTests = (at: Node, form: "==" | "!=" | "switch", left: Node, right: Node): Test[] => [
  { kind: "equality", at, form, subject: bare(left), other: bare(right) },
  { kind: "equality", at, form, subject: bare(right), other: bare(left) },
];

/** The built-in functions that test their argument without converting it. */
function builtInTests(module: Module, at: t.CallExpression): Test[] {
  const [callee, [first, second]] = [bare(at.callee), at.arguments];
  const isGlobal = (node: Node, name: string): boolean =>
    node.type === "Identifier" && node.name === name && !variableOf(module, node);
  if (!first) return [];
  if (isGlobal(callee, "Boolean")) return truthTests(at, "Boolean", first);
  if (!isMember(callee)) return [];
  const [holder, name] = [bare(callee.object), keyOf(callee)];
  if (name === "isNaN" && isGlobal(holder, "Number")) return [{ kind: "number", at, form: name, subject: bare(first) }];
  if (name === "is" && isGlobal(holder, "Object") && second) return equalityTests(at, "==", first, second);
  const listed = name === "includes" && holder.type === "ArrayExpression" ? holder.elements : [];
  return listed.flatMap((element) =>
    element?.type === "NumericLiteral" ? equalityTests(at, "==", first, element) : [],
  );
}

function testsAt(module: Module, node: Node): Test[] {
  switch (node.type) {
    case "IfStatement":
      return truthTests(node, "if", node.test);
    case "WhileStatement":
    case "DoWhileStatement":
    case "ForStatement":
      return truthTests(node, "loop", node.test);
    case "ConditionalExpression":
      return truthTests(node, "?:", node.test);
    case "UnaryExpression":
      return node.operator === "!" ? truthTests(node, "!", node.argument) : [];
    case "LogicalExpression":
    case "AssignmentExpression": {
      const form = node.operator.slice(0, 2);
      if (form === "??") return [{ kind: "default", at: node, form, subject: bare(node.left), other: node.right }];
      return form === "&&" || form === "||" ? truthTests(node, form, node.left) : [];
    }
    case "BinaryExpression": {
      const form = node.operator.slice(0, 2);
      return form === "==" || form === "!=" ? equalityTests(node, form, node.left, node.right) : [];
    }
    case "SwitchStatement":
      return node.cases.flatMap(({ test }) => (test ? equalityTests(node, "switch", node.discriminant, test) : []));
    case "CallExpression":
      return builtInTests(module, node);
    default:
      return [];
  }
}

const found = new WeakMap<Module, readonly Test[]>();

/** In the order of the text. */
export function testsIn(module: Module): readonly Test[] {
  const tests = found.get(module) ?? module.nodes.flatMap((node) => testsAt(module, node));
  found.set(module, tests);
  return tests;
}
