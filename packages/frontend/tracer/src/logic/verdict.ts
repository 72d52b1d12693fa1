/** Which tests of a traced value are mistakes. The others ask whether it is there, or whether it is some other value. */
import { bool, isFloat, Refusal } from "@core/ir";
import { Analysis, type Doubt, type Evidence } from "./evidence.ts";
import type { Observations } from "./observations.ts";
import type { Advice } from "./protocol.ts";
import { bare, calleeName, contains, isCall, isFunction, isMember, type Module, type Node, startOf } from "./syntax.ts";
import type { Test } from "./tests.ts";
import { constantOf, definitionOf, mayChange, variableOf } from "./variables.ts";

const has = ({ doubts }: Evidence, ...asked: readonly Doubt[]): boolean => asked.some((one) => doubts.includes(one));
const isPredicate = ({ origins }: Evidence): boolean => origins.every(({ traits }) => traits.dtype === bool);
const isScalar = ({ origins }: Evidence): boolean => origins.every(({ traits }) => traits.isScalar);

/** A number or a boolean, by its text alone. */
function isPlain(module: Module, expression: Node): boolean {
  const node = constantOf(module, expression);
  if (node.type === "UnaryExpression") return node.operator !== "void";
  if (node.type === "Identifier") return node.name === "Infinity" || node.name === "NaN";
  return /^(Numeric|BigInt|Boolean)Literal$|^BinaryExpression$/.test(node.type);
}

/** `if (!x) throw …` */
function insistsOnPresence(module: Module, { at }: Test): boolean {
  const statement = module.enclosing(at, ({ type }) => type.endsWith("Statement"));
  const arm = statement.type === "IfStatement" ? statement.consequent : undefined;
  return (arm?.type === "BlockStatement" ? arm.body.at(-1) : arm)?.type === "ThrowStatement";
}

function misleadsAsTruth(module: Module, test: Test, evidence: Evidence): boolean {
  if (has(evidence, "absent") || (!isPredicate(evidence) && insistsOnPresence(module, test))) return false;
  if (!has(evidence, "optional")) return true;
  // `mask || everywhere` gives a parameter its default, and `p || q` joins two parameters.
  const isDefault =
    test.form === "||" && "right" in test.at && definitionOf(module, test.at.right)?.kind !== "parameter";
  return !isDefault && (isPredicate(evidence) || isScalar(evidence));
}

/** Whether `other` was fixed before the traced value was made, and so is something else, such as an option. */
function isOlder(module: Module, other: Node, { origins }: Evidence): boolean {
  if (isMember(other)) return isOlder(module, bare(other.object), { origins, doubts: [] });
  const variable = other.type === "Identifier" && definitionOf(module, other) && variableOf(module, other);
  if (!variable || (isMember(module.useOf(other).user) && mayChange(module, variable, true))) return false;
  const isLater = ({ node }: Evidence["origins"][number]): boolean =>
    startOf(variable.declaration) < startOf(node) && contains(module.enclosing(node, isFunction), other);
  return origins.every((origin) => origin.node.type !== "Identifier" && isLater(origin));
}

function misleadsAsEquality(analysis: Analysis, module: Module, other: Node, evidence: Evidence): boolean {
  if (has(evidence, "number")) return false;
  if (isPlain(module, other)) return other.type !== "BooleanLiteral" || !has(evidence, "absent");
  // Only scalars and coordinates are compared for their values, and only values that cannot be one and the same.
  const isCompared = evidence.origins.every(({ traits }) => traits.isScalar || !isFloat(traits.dtype));
  if (!isCompared || has(evidence, "absent", "optional")) return false;
  const rival = analysis.evidenceOf(module, other);
  if (!rival) return isOlder(module, other, evidence);
  const isShared = rival.origins.some(({ value }) => evidence.origins.some((origin) => origin.value === value));
  const isFresh = ({ origins, doubts }: Evidence): boolean =>
    doubts.length === 0 && origins.length > 0 && origins.every(({ node }) => node.type !== "Identifier");
  return !isShared && isFresh(rival) && isFresh(evidence);
}

const readingWords = new Set(["at", "tile", "tileAt", "load", "item"]);

/** `x.at(i) ?? -1`, as if a read past the edge gave undefined. */
const misleadsAsDefault = (module: Module, other: Node, { origins, doubts }: Evidence): boolean =>
  doubts.length === 0 &&
  isPlain(module, other) &&
  origins.every(({ node }) => isCall(node) && readingWords.has(calleeName(node) ?? ""));

function misleads(analysis: Analysis, module: Module, test: Test, evidence: Evidence): boolean {
  switch (test.kind) {
    case "truth":
      return misleadsAsTruth(module, test, evidence);
    case "equality":
      return misleadsAsEquality(analysis, module, test.other, evidence);
    case "default":
      return misleadsAsDefault(module, test.other, evidence);
    case "number":
      return !has(evidence, "number");
  }
}

function explain(test: Test, evidence: Evidence, { branch, loop }: Advice): [reason: string, advice: string] {
  const where = isPredicate(evidence) ? "" : ", where p is a comparison such as x.ne(0)";
  const alwaysTrue = (form: string, instead: string): [string, string] => [
    `JavaScript's ${form} takes a traced value as true, whatever it holds when the program runs`,
    `${instead}${where}`,
  ];
  const neverEqual = (form: string): string =>
    `JavaScript's ${form} compares a traced value as an object, and not by what it holds when the program runs`;
  switch (test.form) {
    case "if":
      return alwaysTrue("if", `write ${branch}`);
    case "loop":
      return alwaysTrue("loop", loop);
    case "?:":
      return alwaysTrue("?:", "write p.select(a, b) for p ? a : b");
    case "!":
      return alwaysTrue("!", "write p.not() for !p");
    case "&&":
      return alwaysTrue("&&", "write p.and(q) for p && q");
    case "||":
      return alwaysTrue("||", "write p.or(q) for p || q");
    case "Boolean":
      return [alwaysTrue("Boolean", "")[0], "write x.ne(0) for Boolean(x)"];
    case "==":
      return [neverEqual("==="), "write a.eq(b) for a === b"];
    case "!=":
      return [neverEqual("!=="), "write a.ne(b) for a !== b"];
    case "switch":
      return [neverEqual("switch"), `for each case, write ${branch}, where p is x.eq(value)`];
    case "isNaN":
      return ["Number.isNaN is false of a traced value, whatever it holds when the program runs", "write x.ne(x)"];
    case "??":
      return [
        "a traced value is never undefined, so JavaScript's ?? never takes its default",
        "write view.load({ fill }) for what lies past an edge, or p.select(a, b)",
      ];
  }
}

/** Throws for the first of `tests` that takes a traced value for the value that it will hold. */
export function refuseMistakes(observed: Observations, module: Module, tests: readonly Test[], advice: Advice): void {
  for (const test of tests) {
    const analysis = new Analysis(observed);
    const evidence = analysis.evidenceOf(module, test.subject);
    if (!evidence?.origins.length || !misleads(analysis, module, test, evidence)) continue;
    const [reason, note] = explain(test, evidence, advice);
    throw new Refusal(reason, { location: module.locationOf(test.subject), notes: [note] });
  }
}
