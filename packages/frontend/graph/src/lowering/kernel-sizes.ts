/**
 * The free sizes that a kernel's program takes. The block level's prover is linear, so each polynomial is a named size of its
 * own, which the host works out. The program requires what is known of it, and so keeps its vectors and its narrow arithmetic.
 */
import { arith, arithmetic, Builder, index, type Operand, type Value } from "@core/ir";
import { sizeLimit } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { rangeOf } from "../sizes/bounds.ts";
import { ceilingOf, estimateOf, isAtMost, pinned } from "../sizes/decisions.ts";
import { contentOf, exactQuotient, isNumber, type Size, type Symbolic, times } from "../sizes/size.ts";

/** Sums of a few sizes up to this fit in 32 bits. Larger ones get a kernel of their own. */
const roomy = 2 ** 28;

export class KernelSizes {
  /** In the order of the program's sizes. */
  readonly taken: Symbolic[] = [];
  readonly #values = new Map<Size, Operand>();
  readonly #estimated = new Set<Size>();
  #program: block.ProgramOp | undefined;

  /** An extent of a parameter. All of those are named before the program is made. */
  readonly declare = (extent: Size): number | string => {
    if (isNumber(extent)) return extent;
    if (!this.taken.includes(extent)) this.taken.push(extent);
    return `n${this.taken.indexOf(extent)}`;
  };

  get names(): string[] {
    return this.taken.map((size) => `${this.declare(size)}`);
  }

  /** `program` has the sizes that were declared, and gets the others as they are asked for. */
  attach(program: block.ProgramOp): void {
    this.#program = program;
    for (const size of this.taken) this.#values.set(size, this.#argumentFor(size));
  }

  /** A value to choose tiles for. The program then knows where that value's range ends. */
  estimate(size: Size): number {
    this.#estimated.add(size);
    return estimateOf(size);
  }

  /** How many steps cover a positive size. The host divides, so that the prover sees how the two go together. */
  stepsOver(size: Size, step: number): Operand {
    const value = this.operand(size);
    if (typeof value === "number") return Math.ceil(value / step);
    return arithmetic(Builder.atStart((this.#program as block.ProgramOp).body)).ceilDiv(value, step);
  }

  /** States what is known of each size, once the program has all of them. */
  finish(): void {
    const host = Builder.atStart((this.#program as block.ProgramOp).body);
    const { all, equal, lessEqual, rem } = arithmetic(host);
    const ends = this.taken.map((size) => {
      const ceiling = this.#estimated.has(size) ? ceilingOf(size) : Infinity;
      return ceiling < Infinity ? ceiling : isAtMost(size, roomy) ? roomy : sizeLimit;
    });
    for (const size of this.taken) {
      // A size is smaller than any multiple of it, by that factor.
      const greatest = this.taken.map((other, at) => {
        const [factor] = rangeOf(exactQuotient(other, size) ?? 0);
        return factor >= 1 ? Math.floor(ends[at] / factor) : sizeLimit;
      });
      const [value, step] = [this.#argumentFor(size), contentOf(size)];
      const bounds = [lessEqual(step, value), lessEqual(value, Math.min(...greatest))];
      const condition = all([...bounds, step > 1 ? equal(rem(value, step), 0) : undefined]);
      host.create(block.Require, { condition, message: "a size lies outside the range that its kernel serves" });
    }
  }

  /** A number, or a scalar of the host. */
  operand(size: Size): Operand {
    if (isNumber(size)) return size;
    const value = this.#values.get(size) ?? this.#take(size);
    this.#values.set(size, value);
    return value;
  }

  #take(size: Symbolic): Operand {
    const program = this.#program as block.ProgramOp;
    if (isAtMost(size, -1)) {
      const source = this.operand(times(size, -1));
      return typeof source === "number" ? -source : Builder.atStart(program.body).value(arith.Neg, { source });
    }
    if (isAtMost(size, 0)) return 0;
    if (!isAtMost(size, sizeLimit)) return pinned(size);
    program.body.addArgument(index, `${this.declare(size)}`);
    program.attributes = { ...program.attributes, sizes: this.names };
    return this.#argumentFor(size);
  }

  #argumentFor(size: Symbolic): Value {
    const { body, parameters } = this.#program as block.ProgramOp;
    return body.arguments[parameters.length + this.taken.indexOf(size)];
  }
}
