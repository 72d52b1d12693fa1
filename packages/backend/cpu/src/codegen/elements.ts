/** One turn of a loop over a tile: the statements that give its values at one position. */
import { arith, constantOf, elementOf, index, type Operation, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import type { Context } from "./context.ts";
import { isView } from "./fusion.ts";
import { type Coordinate, cellOf, type Home, textOf, throughView } from "./homes.ts";
import { decoded, formulaFor, formulaForInexact, valueType } from "./scalars.ts";

export interface Element {
  readonly text: string;
  /** Whether it depends on the innermost counter. */
  readonly varies: boolean;
}

export const keyOf = (value: Value, at: readonly Coordinate[]): string => `${value.id} ${at.map(textOf)}`;

export class Elements {
  /** What does not depend on the innermost counter stands before its loop. */
  readonly before: string[] = [];
  readonly inside: string[] = [];
  /** Whether the loop may be left in its midst. */
  mayStop = false;
  readonly #context: Context;
  readonly #counter: string | undefined;
  readonly #known = new Map<string, Element>();
  /** Tiles that have been stored for this loop alone. */
  readonly #staged: ReadonlyMap<Value, Home>;

  constructor(context: Context, counter: string | undefined, staged: ReadonlyMap<Value, Home>) {
    this.#context = context;
    this.#counter = counter;
    this.#staged = staged;
  }

  homeOf(value: Value): Home | undefined {
    return this.#staged.get(value) ?? this.#context.homes.get(value);
  }

  at(value: Value, position: readonly Coordinate[]): Element {
    const key = keyOf(value, position);
    const element = this.#known.get(key) ?? this.#compute(value, position);
    this.#known.set(key, element);
    return element;
  }

  read(home: Home, position: readonly Coordinate[]): Element {
    this.#context.writer.touch(home.slot);
    const [cell, isValue] = [cellOf(home, position), home.type === valueType(home.dtype)];
    const varies = position.some((each, axis) => this.#isInner(each) && home.strides[axis] !== 0);
    return this.#define(
      home.dtype === index ? home.type : valueType(home.dtype),
      isValue ? cell : decoded(cell, home.dtype),
      varies,
    );
  }

  /** An elementwise op, on one element of each operand. */
  apply(op: Operation, operands: readonly Element[]): Element {
    const context = this.#context;
    const varies = operands.some((operand) => operand.varies);
    const isIndexed = (value: Value): boolean => elementOf(value.type) === index;
    const isNarrow = [op.result, ...op.operands].every((value) => !isIndexed(value) || context.typeOf(value) === "i32");
    const working = (value: Value): string => (isIndexed(value) && isNarrow ? "i32" : valueType(elementOf(value.type)));
    const texts = operands.map(({ text }, at) => `((${working(op.operands[at])})${text})`);
    if (context.mayBeInexact(op)) {
      const check = `if (${formulaForInexact(op, texts)}) ${context.inexact(op)}`;
      (varies ? this.inside : this.before).push(check);
      this.mayStop ||= varies;
    }
    return this.#define(context.typeOf(op.result), formulaFor(op, texts, working(op.result)), varies);
  }

  #isInner({ counter }: Coordinate): boolean {
    return counter !== undefined && counter === this.#counter;
  }

  #compute(value: Value, position: readonly Coordinate[]): Element {
    if (!block.isTile(value)) return { text: this.#context.nameOf(value), varies: false };
    const [home, op] = [this.homeOf(value), value.producer as Operation];
    if (home) return this.read(home, position);
    if (op.is(arith.Splat)) return this.at(op.scalar, []);
    if (op.is(block.Iota))
      return this.#define(this.#context.typeOf(value), textOf(position[op.axis]), this.#isInner(position[op.axis]));
    if (isView(op)) return this.at(op.operands[0], throughView(op, position));
    return this.apply(
      op,
      op.operands.map((operand) => this.at(operand, position)),
    );
  }

  #define(type: string, expression: string, varies: boolean): Element {
    const text = this.#context.writer.fresh();
    (varies ? this.inside : this.before).push(`const ${type} ${text} = ${expression};`);
    return { text, varies };
  }
}

/** Whether vector code cannot do an op on integers, or not without a check. */
export function needsScalarUnit(op: Operation, context: Context): boolean {
  const divides = op.is(arith.Div) || op.is(arith.Rem) || op.is(arith.CeilDiv);
  const isByConstant = divides && constantOf(op.right) !== undefined && /^.(8|16|32)$/.test(context.typeOf(op.left));
  return (divides && !isByConstant) || context.mayBeInexact(op);
}
