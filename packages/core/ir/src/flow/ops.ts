/** Structured control flow, and variables, which `promoteVariables` turns into the values that it carries. */
import { bool, isInteger } from "../dtype.ts";
import { attribute } from "../structure/attribute.ts";
import { defineOp, type OpOf } from "../structure/definition.ts";
import type { Region, Value } from "../structure/operation.ts";
import { CompoundType, sameType, type Type, typeText } from "../structure/type.ts";
import type { Dialect } from "../text/parser.ts";

const typesOf = (values: readonly Value[]): string => values.map((value) => typeText(value.type)).join(", ");

/** Ends a region, and gives the values that it leaves. */
export const Yield = defineOp("flow.yield", { terminator: true, operands: { values: "many" } });

function checkYield(region: Region, expected: readonly Value[]): string | false {
  const yields = region.last?.is(Yield) && typesOf(region.last.operands) === typesOf(expected);
  return !yields && `each region must end by yielding (${typesOf(expected)})`;
}

/**
 * Runs its body for `lower`, `lower + step`, … while below `upper`. The step is positive. The body's arguments are the
 * counter and then the carried values, which start as `initial` and end as the results.
 *
 * A `guarded` loop also ends as soon as its first carried value, a bool, is false. A while loop is one whose upper bound
 * is `endless`. So whatever holds of a loop however often it runs holds of it too, and only a pass that takes the count
 * from the bounds has to ask.
 */
export const For = defineOp("flow.for", {
  operands: { lower: "one", upper: "one", step: "one", initial: "many" },
  attributes: { unroll: attribute.optional(attribute.count), guarded: attribute.optional(attribute.boolean) },
  regions: ["body"],
  results: ({ initial }) => initial.map((value) => value.type),
  verify({ lower, upper, step, initial, guarded, body }) {
    const counter = lower.type;
    if (counter.kind !== "scalar" || !isInteger(counter) || upper.type !== counter || step.type !== counter) {
      return "its bounds and step are integers of one type";
    }
    if (guarded && initial[0]?.type !== bool) return "its guard, the first value that it carries, is one bool";
    const expected = typesOf([lower, ...initial]);
    return typesOf(body.arguments) === expected ? checkYield(body, initial) : `its body takes (${expected})`;
  },
});
export type ForOp = OpOf<typeof For>;

/** An upper bound that no counter reaches. */
export const endless = Number.MAX_SAFE_INTEGER;

export const If = defineOp("flow.if", {
  operands: { condition: "one" },
  regions: ["whenTrue", "whenFalse"],
  results: "stated",
  verify: ({ condition, whenTrue, whenFalse, results }) =>
    (condition.type !== bool && "its condition is one bool") ||
    (whenTrue.arguments.length + whenFalse.arguments.length > 0 && "its regions take no arguments") ||
    checkYield(whenTrue, results) ||
    checkYield(whenFalse, results),
});
export type IfOp = OpOf<typeof If>;

export class VariableType extends CompoundType {
  readonly content: Type;

  constructor(content: Type) {
    super();
    this.content = content;
  }

  protected print(): string {
    return `variable<${typeText(this.content)}>`;
  }
}

function contentOf({ type }: Value): Type {
  if (!(type instanceof VariableType)) throw new TypeError(`${typeText(type)} is not a variable`);
  return type.content;
}

export const Variable = defineOp("flow.variable", {
  operands: { initial: "one" },
  results: ({ initial }) => [new VariableType(initial.type)],
  effects: () => [{ kind: "allocate" }],
});

export const Read = defineOp("flow.read", {
  operands: { variable: "one" },
  results: ({ variable }) => [contentOf(variable)],
  effects: ({ variable }) => [{ kind: "read", buffer: variable }],
});

export const Write = defineOp("flow.write", {
  operands: { variable: "one", value: "one" },
  verify: ({ variable, value }) =>
    !sameType(contentOf(variable), value.type) && `${typeText(variable.type)} cannot hold ${typeText(value.type)}`,
  effects: ({ variable }) => [{ kind: "write", buffer: variable }],
});

export const flowDialect: Dialect = {
  ops: [Yield, For, If, Variable, Read, Write],
  terms: { variable: (parser) => new VariableType(parser.type()) },
};
