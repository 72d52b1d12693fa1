/** The places where JavaScript tests a value. None of them calls a method of an object, so tracing cannot see them. */
import { bare, isFunction, type Module, type Node, startOf } from "./syntax.ts";
import { variableOf } from "./variables.ts";

export type TruthForm = "if" | "loop" | "?:" | "!" | "&&" | "||" | "Boolean";

export type Test = { readonly at: Node; readonly subject: Node } & (
  | { readonly kind: "truth"; readonly form: TruthForm }
  | { readonly kind: "equality"; readonly form: "==" | "!=" | "switch"; readonly other: Node }
  | { readonly kind: "default"; readonly form: "??"; readonly other: Node }
);

/** `if (causal && p)` tests `p` too, and `if (causal ? p : q)` both arms. */
function truthTests(at: Node, form: TruthForm, expression: Node | null | undefined): Test[] {
  const subject = expression && bare(expression);
  if (!subject) return [];
  if (subject.type === "LogicalExpression") return truthTests(at, form, subject.right);
  if (subject.type === "ConditionalExpression")
    return [subject.consequent, subject.alternate].flatMap((arm) => truthTests(at, form, arm));
  return [{ kind: "truth", at, form, subject }];
}

const equalityTests = (at: Node, form: "==" | "!=" | "switch", left: Node, right: Node): Test[] => [
  { kind: "equality", at, form, subject: bare(left), other: bare(right) },
  { kind: "equality", at, form, subject: bare(right), other: bare(left) },
];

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
    case "CallExpression": {
      const { callee } = node;
      const converts = callee.type === "Identifier" && callee.name === "Boolean" && !variableOf(module, callee);
      return converts ? truthTests(node, "Boolean", node.arguments[0]) : [];
    }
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

const isExit = ({ type }: Node): boolean => /^(Return|Throw|Break|Continue)Statement$/.test(type);

/** Whether `scope` may run without running `node`. `runsItsBody` knows the subjects of `for … of` that are never empty. */
export function isGuarded(module: Module, node: Node, scope: Node, runsItsBody: (loop: Node) => boolean): boolean {
  for (let part = node, outer = module.parentOf(part); outer && outer !== scope; outer = module.parentOf(part)) {
    if (maySkip(outer, part, runsItsBody)) return true;
    part = outer;
  }
  const owner = module.enclosing(node, isFunction);
  const isBetween = (exit: Node): boolean => startOf(scope) <= startOf(exit) && (exit.end ?? 0) <= startOf(node);
  return module.nodes.some((exit) => isBetween(exit) && isExit(exit) && module.enclosing(exit, isFunction) === owner);
}
