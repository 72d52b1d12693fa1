/** For this package's tests: a few ops to hold a program together, and an interpreter that says what it means. */
import { between } from "./analysis/integer-facts.ts";
import { arithDialect, Constant } from "./arith/ops.ts";
import { evaluate } from "./arith/semantics.ts";
import type { Scalar } from "./dtype.ts";
import { For, flowDialect, If, Read, Variable, Write } from "./flow/ops.ts";
import { attribute } from "./structure/attribute.ts";
import { defineOp, ordered } from "./structure/definition.ts";
import type { Operation, Region, Value } from "./structure/operation.ts";
import { verify } from "./structure/verifier.ts";
import { type Dialect, parse } from "./text/parser.ts";
import { print } from "./text/printer.ts";

export const Func = defineOp("test.function", { regions: ["body"], boundary: true });

/** Makes values observable. */
export const Emit = defineOp("test.emit", { operands: { values: "many" }, effects: ordered });

/** Its operand, which the test promises to keep within these bounds. */
export const Bounded = defineOp("test.bounded", {
  operands: { source: "one" },
  attributes: { least: attribute.integer, greatest: attribute.integer, divisor: attribute.optional(attribute.count) },
  results: ({ source }) => [source.type],
  fact: ({ least, greatest, divisor }) => between(least, greatest, divisor),
});

export const dialects: readonly Dialect[] = [arithDialect, flowDialect, { ops: [Func, Emit, Bounded] }];

/** `parameters` is as in `%x: i32, %y: f32`. */
export const functionOf = (parameters: string, body: string): Operation =>
  parse(`test.function do (${parameters}) {\n${body}\n}`, dialects);

export function valueNamed(root: Operation, name: string): Value {
  const found = valuesIn(root).find((value) => value.name === name);
  if (!found) throw new Error(`there is no %${name}`);
  return found;
}

export const valuesIn = (root: Operation): Value[] =>
  [root, ...root.nested].flatMap((op) => [...op.results, ...op.regions.flatMap((region) => region.arguments)]);

/** The verified text, with values numbered, so that programs that differ only in their names are equal. */
export function canonicalText(root: Operation): string {
  verify(root);
  const copy = root.clone();
  for (const value of valuesIn(copy)) value.name = undefined;
  return print(copy);
}

/** What a function emits. `watch` is called after each op, with every value so far. */
export function interpret(
  root: Operation,
  args: readonly Scalar[],
  watch?: (op: Operation, values: ReadonlyMap<Value, Scalar>) => void,
): Scalar[] {
  const values = new Map<Value, Scalar>();
  const emitted: Scalar[] = [];
  const read = (value: Value): Scalar => values.get(value) as Scalar;

  function enter(region: Region, given: readonly Scalar[]): Scalar[] {
    for (const [at, argument] of region.arguments.entries()) values.set(argument, given[at]);
    for (const op of region.operations) {
      if (op.definition.terminator) return op.operands.map(read);
      for (const [at, result] of step(op, op.operands.map(read)).entries()) values.set(op.results[at], result);
      watch?.(op, values);
    }
    return [];
  }

  function step(op: Operation, operands: Scalar[]): Scalar[] {
    if (op.is(Constant)) return [op.value];
    if (op.is(If)) return enter(operands[0] ? op.whenTrue : op.whenFalse, []);
    if (op.is(For)) {
      const [lower, upper, stride] = operands.map(Number);
      let carried = operands.slice(3);
      for (let counter = lower; counter < upper && (!op.guarded || carried[0]); counter += stride)
        carried = enter(op.body, [counter, ...carried]);
      return carried;
    }
    if (op.is(Bounded) || op.is(Variable) || op.is(Read)) return operands;
    if (op.definition.elementwise) return [evaluate(op, operands)];
    if (op.is(Write)) values.set(op.variable, operands[1]);
    else if (op.is(Emit)) emitted.push(...operands);
    else if (op.is(Func)) enter(op.body, []);
    return [];
  }

  enter(root.regions[0], args);
  return emitted;
}
