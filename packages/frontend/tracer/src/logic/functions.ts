/** The user's own helper functions: which one a call names, what it returns, and who calls it. */
import type * as t from "@babel/types";
import type { Observations } from "./observations.ts";
import { type Call, calleeName, isCall, isFunction, isMember, type Module, type Node } from "./syntax.ts";
import { constantOf, definitionOf, holderOf, variableOf } from "./variables.ts";

/** A function of this module, or one that it imports by name from another that the trace has seen. */
export function functionCalled(
  observed: Observations,
  module: Module,
  callee: Node,
): { readonly module: Module; readonly owner: t.Function } | undefined {
  const node = constantOf(module, callee);
  if (isFunction(node)) return { module, owner: node };
  const write = definitionOf(module, node);
  if (write?.kind !== "import" || write.specifier.type !== "ImportSpecifier") return undefined;
  const [{ imported }, home] = [write.specifier, observed.imported(module, write.from)];
  const names = home?.names.get(imported.type === "Identifier" ? imported.name : imported.value);
  const name = home && names?.find((place) => variableOf(home, place)?.scope === home.program);
  const owner = name && constantOf(home, name);
  return home && isFunction(owner) ? { module: home, owner } : undefined;
}

function mayEnd(statement: Node | null | undefined): boolean {
  if (statement?.type === "BlockStatement") return mayEnd(statement.body.at(-1));
  if (statement?.type === "IfStatement") return mayEnd(statement.consequent) || mayEnd(statement.alternate);
  return statement?.type !== "ReturnStatement" && statement?.type !== "ThrowStatement";
}

/** The expressions that a call may give. Undefined if it may give something else. */
export function resultsOf(module: Module, owner: t.Function): Node[] | undefined {
  if (owner.async || owner.generator) return undefined;
  if (owner.body.type !== "BlockStatement") return [owner.body];
  if (mayEnd(owner.body)) return undefined;
  return module.exitsOf(owner).flatMap((exit) => (exit.type === "ReturnStatement" ? (exit.argument ?? exit) : []));
}

const isExport = ({ type }: Node): boolean => type.startsWith("Export");

/** The calls of a function in the files that the trace has seen, and whether it can have no others. */
export function callsOf(
  observed: Observations,
  home: Module,
  owner: t.Function,
): { readonly calls: readonly { readonly module: Module; readonly call: Call }[]; readonly areAll: boolean } {
  const holder = holderOf(home, owner);
  if (!holder) return { calls: [], areAll: false };
  const isExported = holder.scope === home.program && home.enclosing(owner, isExport) !== home.program;
  const importers = holder.scope === home.program ? observed.sources.flatMap(({ module }) => module ?? []) : [];
  const mentions = [
    ...holder.reads.map((name) => ({ module: home, name })),
    ...importers
      .filter((module) => module !== home)
      .flatMap((module) => (module.names.get(holder.declaration.name) ?? []).map((name) => ({ module, name })))
      .filter(({ module, name }) => functionCalled(observed, module, name)?.owner === owner),
  ];
  const calls = mentions.flatMap(({ module, name }) => {
    const { user: call, operand } = module.useOf(name);
    return isCall(call) && call.callee === operand ? { module, call } : [];
  });
  return { calls, areAll: calls.length === mentions.length && !isExported };
}

const listMethods = new Set(["map", "flatMap", "forEach", "some", "every"]);

/** The list over which a function is run where it is written, as in `tiles.map((tile) => …)`. */
export function listServed(module: Module, owner: t.Function): Node | undefined {
  const { user } = module.useOf(owner);
  return isCall(user) && isMember(user.callee) && listMethods.has(calleeName(user) ?? "")
    ? user.callee.object
    : undefined;
}

const tracedTypes = new Set(["Tile", "View", "Traced", "GraphValue"]);

/** Whether a parameter's type rules out `undefined` and numbers. */
export function isRequiredAndTraced({ optional, typeAnnotation }: t.Identifier): boolean {
  const type = typeAnnotation?.type === "TSTypeAnnotation" ? typeAnnotation.typeAnnotation : undefined;
  const name = type?.type === "TSTypeReference" && type.typeName.type === "Identifier" ? type.typeName.name : "";
  return !optional && tracedTypes.has(name);
}
