/**
 * Tiles of integers, a *run* at a time. Along a row, offsets and masks mostly stay the same or rise evenly, so a loop can work out the
 * first element of each, its step, and for how many elements all those steps hold:
 *
 *   i             5  6  7  8  9 10      first 5, step 1
 *   i / 4         1  1  1  2  2  2      first 1, step 0, for 3 elements
 *   i % 4 · 10   10 20 30  0 10 20      first 10, step 10, for those 3
 *
 * A gather then checks the two ends of a run, and copies it. It is done as the kernel runs, so it takes no proof, and any
 * expression is right: at worst its runs have one element. While a run is longer, no value in it passes 2⁵³ or leaves its type.
 */
import { arith, bool, type DType, elementOf, integerLimits, type Operation, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import type { Context } from "./context.ts";
import { type Element, type Elements, keyOf } from "./elements.ts";
import { isView } from "./fusion.ts";
import { type Coordinate, cellOf, type Home, throughView } from "./homes.ts";

export interface Run {
  readonly first: Element;
  readonly step: string;
}

function limitsOf(dtype: DType): string {
  const safe = BigInt(Number.MAX_SAFE_INTEGER);
  const [least, greatest] = integerLimits(dtype);
  return `${least < -safe ? -safe : least}ll, ${greatest > safe ? safe : greatest}ll`;
}

export class Runs {
  readonly #context: Context;
  readonly #elements: Elements;
  readonly #known = new Map<string, Run>();
  /** The names of the position along the row, and of the run's length. */
  readonly #counter: string;
  readonly #length: string;
  readonly #width: number;

  constructor(context: Context, elements: Elements, counter: string, length: string, width: number) {
    this.#context = context;
    this.#elements = elements;
    this.#counter = counter;
    this.#length = length;
    this.#width = width;
  }

  at(value: Value, position: readonly Coordinate[]): Run {
    const key = keyOf(value, position);
    const run = this.#known.get(key) ?? this.#compute(value, position);
    this.#known.set(key, run);
    return run;
  }

  #compute(value: Value, position: readonly Coordinate[]): Run {
    const [first, op] = [this.#elements.at(value, position), value.producer as Operation];
    if (!first.varies) return { first, step: "0" };
    const home = this.#elements.homeOf(value);
    if (!home && isView(op)) return this.at(op.operands[0], throughView(op, position));
    const operands = home ? [] : op.operands.map((operand) => this.at(operand, position));
    const step = home ? this.#scan(home, position) : op.is(block.Iota) ? "1" : this.#stepOf(op, operands);
    const dtype = elementOf(value.type);
    if (dtype === bool) return { first, step: "0" };
    const name = this.#context.writer.fresh("s");
    this.#elements.inside.push(`const i64 ${name} = ${step};`);
    const { facts } = this.#context.unit;
    const isBounded =
      !home && facts.isExact(value) && Math.max(-facts.of(value).least, facts.of(value).greatest) < 2 ** 31;
    if (!isBounded) this.#keep("within", first.text, name, limitsOf(dtype));
    return { first, step: name };
  }

  #keep(what: string, ...operands: string[]): void {
    this.#elements.inside.push(`keep_${what}(${operands.join(", ")}, &${this.#length});`);
  }

  /** Finds how far a stored tile goes on as it starts. That is remembered, since another value may end the run sooner. */
  #scan(home: Home, position: readonly Coordinate[]): string {
    const [counter, { writer }] = [this.#counter, this.#context];
    const [end, step] = [writer.fresh("e"), writer.fresh("s")];
    const at = (own: string): string =>
      `(i64)${cellOf(
        home,
        position.map((each) => (each.counter === counter ? { ...each, counter: own } : each)),
      )}`;
    this.#elements.before.push(`i64 ${end} = 0, ${step} = 0;`);
    this.#elements.inside.push(
      `if (${counter} >= ${end}) {`,
      `${end} = ${counter} + 1;`,
      home.dtype === bool ? "" : `if (${end} < ${this.#width}) ${step} = ${at(end)} - ${at(counter)};`,
      `while (${end} < ${this.#width} && ${at(end)} - ${at(`(${end} - 1)`)} == ${step}) ${end}++;`,
      "}",
      `${this.#length} = least(${this.#length}, ${end} - ${counter});`,
    );
    return step;
  }

  #stepOf(op: Operation, operands: readonly Run[]): string {
    const [a, b] = operands.map(({ first }) => `(i64)${first.text}`);
    const [p, q, r] = operands.map(({ step }) => step);
    const endIf = (condition: string): void =>
      void this.#elements.inside.push(`if (${condition}) ${this.#length} = 1;`);
    // The helpers take all for signed, and a value that does not vary has been held to no bound.
    if (elementOf(op.operands[0].type).name === "u64")
      endIf(operands.map(({ first }) => `(i64)${first.text} < 0`).join(" || "));
    if (op.is(arith.Add)) return `${p} + ${q}`;
    if (op.is(arith.Sub)) return `${p} - ${q}`;
    if (op.is(arith.Neg)) return `-${p}`;
    if (op.is(arith.Select)) return `${a} ? ${q} : ${r}`;
    if (op.is(arith.Cast) && op.to !== bool) return p;
    if (op.is(arith.Mul)) {
      if (p !== "0" && q !== "0") endIf(`${p} && ${q}`);
      return `${p} * ${b} + ${q} * ${a}`;
    }
    if (op.is(arith.Div) || op.is(arith.Rem)) {
      if (q !== "0") endIf(q);
      const quotient = `keep_quotient(${a}, ${p}, ${b}, &${this.#length})`;
      return op.is(arith.Div) ? quotient : `${p} - ${b} * ${quotient}`;
    }
    const isEquality = op.is(arith.Equal) || op.is(arith.NotEqual);
    if (isEquality || op.is(arith.LessEqual)) this.#keep("order", b, a, `${q} - ${p}`);
    if (isEquality || op.is(arith.Less) || op.is(arith.Min) || op.is(arith.Max))
      this.#keep("order", a, b, `${p} - ${q}`);
    if (op.is(arith.Min) || op.is(arith.Max)) return `(${a} < ${b}) == ${Number(op.is(arith.Min))} ? ${p} : ${q}`;
    if (!isEquality && !op.is(arith.Less) && !op.is(arith.LessEqual))
      endIf(operands.map(({ step }) => step).join(" || "));
    return "0";
  }
}
