/** How ops are written in source, and the shapes of spelling that every vendor's C++ needs. */
import type { AnyOpDefinition, OpDefinition, Operation, Value } from "@core/ir";
import { Id, lengthOf, Shuffle, ShuffleFrom } from "../ir/thread/ops.ts";
import type { Writer } from "./writer.ts";

/** A definition for the prelude, of a helper that comes in many forms. */
export type Helper = readonly [name: string, text: string];

/** How one kind of op is written. `define` adds a helper to the prelude, and gives its name. */
export interface Spelling {
  readonly root: AnyOpDefinition;
  write(op: Operation, writer: Writer, define: (...helper: Helper) => string): void;
}

export function spelling<Op extends Operation>(
  root: OpDefinition<never, Op>,
  write: (op: Op, writer: Writer, define: (...helper: Helper) => string) => void,
): Spelling {
  return { root, write };
}

export const argumentsOf = (writer: Writer, values: readonly Value[]): string =>
  values.map((value) => writer.of(value)).join(", ");

/** An op that is a call of one helper, on its operands in order. */
export function call<Op extends Operation>(
  root: OpDefinition<never, Op>,
  helper: string | ((op: Op) => string | Helper),
): Spelling {
  return spelling(root, (op, writer, define) => {
    const chosen = typeof helper === "string" ? helper : helper(op);
    const expression = `${typeof chosen === "string" ? chosen : define(...chosen)}(${argumentsOf(writer, op.operands)})`;
    if (op.results.length > 0) writer.define(op.result, expression);
    else writer.line(`${expression};`);
  });
}

export const idSpelling = (ids: Readonly<Record<"lane" | "warp" | "block" | "blocks", string>>): Spelling =>
  spelling(Id, ({ of, result }, writer) => writer.line(`const int ${writer.declare(result)} = ${ids[of]};`));

/** An op that makes each element of its result from the same one of its first operand. */
export function elementwiseSpelling<Op extends Operation>(
  root: OpDefinition<never, Op>,
  expression: (element: string, op: Op, writer: Writer) => string,
): Spelling {
  return spelling(root, (op, writer) => {
    const name = writer.variable(op.result);
    const element = (i: string): string => expression(writer.element(op.operands[0], i), op, writer);
    writer.each(lengthOf(op.result.type), (i) => `${name}[${i}] = ${element(i)}`);
  });
}

/** `exchange` gives the expression that shuffles one element. */
export const shuffleSpelling = (exchange: (element: string, mask: number) => string): Spelling =>
  elementwiseSpelling(Shuffle, (element, { mask }) => exchange(element, mask));

/** `read` gives the expression that takes one element from a lane. */
export const shuffleFromSpelling = (read: (element: string, lane: string) => string): Spelling =>
  elementwiseSpelling(ShuffleFrom, (element, { lane }, writer) => read(element, writer.of(lane)));
