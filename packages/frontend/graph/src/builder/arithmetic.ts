/** Arithmetic on the arrays of a graph. Operands broadcast as in NumPy and have one type, which a number takes. */
import {
  arith,
  type Builder,
  bool,
  type DType,
  integerLimits,
  isCoded,
  isFloat,
  isInteger,
  refuse,
  type Scalar,
  type Value,
} from "@core/ir";
import { checkDType, entryPoints, type Literal, scalarOf, type Traits, traits } from "@frontend/tracer";
import { arrayType } from "../dialect/types.ts";
import { broadcast } from "../dialect/views.ts";
import { isAtMost, pinned } from "../sizes/decisions.ts";
import { Symbolic } from "../sizes/size.ts";
import { converted, endOf, uniform, unlessEmpty } from "./emit.ts";
import { commonShape } from "./shapes.ts";
import { Sized } from "./sized.ts";
import type { GraphValue } from "./value.ts";

export type GraphOperand<D extends DType = DType> = GraphValue<D> | Literal | Symbolic;
type Truths = GraphValue<typeof bool>;

const domains = {
  "numbers or bools": (): boolean => true,
  numbers: (dtype: DType): boolean => dtype !== bool,
  floats: isFloat,
  integers: isInteger,
  "integers or bools": (dtype: DType): boolean => !isFloat(dtype),
  bools: (dtype: DType): boolean => dtype === bool,
};
type Domain = keyof typeof domains;

/** The half of `GraphValue` that works on each element. */
export abstract class GraphArithmetic<D extends DType> extends Sized<D> {
  readonly #value: Value;

  /** @internal */
  constructor(value: Value) {
    super(arrayType(value));
    this.#value = value;
  }

  /** @internal */
  [traits](): Traits {
    return { dtype: this.dtype, isScalar: this.rank === 0 };
  }

  /** @internal The IR's value. */
  toValue(): Value {
    return this.#value;
  }

  add(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Add, "numbers", this, other);
  }
  sub(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Sub, "numbers", this, other);
  }
  mul(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Mul, "numbers", this, other);
  }
  /** Integers truncate. */
  div(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Div, "numbers", this, other);
  }
  /** Has the sign of the dividend. */
  rem(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Rem, "numbers", this, other);
  }
  /** Has the sign of the divisor. */
  mod(other: GraphOperand<D>): GraphValue<D> {
    const rest = this.rem(other);
    const isOpposed = rest.lt(0).ne(this.derive(() => this.operand(other)).lt(0));
    return isOpposed.and(rest.ne(0)).select(rest.add(other), rest);
  }
  minimum(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Min, "numbers", this, other);
  }
  maximum(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Max, "numbers", this, other);
  }
  pow(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Pow, "floats", this, other);
  }
  neg(): GraphValue<D> {
    return this.#map(arith.Neg, "numbers");
  }
  abs(): GraphValue<D> {
    return this.#map(arith.Abs, "numbers");
  }
  reciprocal(): GraphValue<D> {
    return this.#zip(arith.Div, "floats", 1, this);
  }
  exp(): GraphValue<D> {
    return this.#map(arith.Exp, "floats");
  }
  exp2(): GraphValue<D> {
    return this.#map(arith.Exp2, "floats");
  }
  log(): GraphValue<D> {
    return this.#map(arith.Log, "floats");
  }
  log2(): GraphValue<D> {
    return this.#map(arith.Log2, "floats");
  }
  sqrt(): GraphValue<D> {
    return this.#map(arith.Sqrt, "floats");
  }
  rsqrt(): GraphValue<D> {
    return this.#map(arith.Rsqrt, "floats");
  }
  sin(): GraphValue<D> {
    return this.#map(arith.Sin, "floats");
  }
  cos(): GraphValue<D> {
    return this.#map(arith.Cos, "floats");
  }
  tanh(): GraphValue<D> {
    return this.#map(arith.Tanh, "floats");
  }
  erf(): GraphValue<D> {
    return this.#map(arith.Erf, "floats");
  }
  floor(): GraphValue<D> {
    return this.#map(arith.Floor, "floats");
  }
  ceil(): GraphValue<D> {
    return this.#map(arith.Ceil, "floats");
  }
  /** Ties go to even. */
  round(): GraphValue<D> {
    return this.#map(arith.Round, "floats");
  }

  // Bits and predicates

  and(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.And, "integers or bools", this, other);
  }
  or(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Or, "integers or bools", this, other);
  }
  xor(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.Xor, "integers or bools", this, other);
  }
  not(): GraphValue<D> {
    return this.#map(arith.Not, "integers or bools");
  }
  shiftLeft(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.ShiftLeft, "integers", this, other);
  }
  shiftRight(other: GraphOperand<D>): GraphValue<D> {
    return this.#zip(arith.ShiftRight, "integers", this, other);
  }
  eq(other: GraphOperand<D>): Truths {
    return this.#zip(arith.Equal, "numbers or bools", this, other, bool);
  }
  ne(other: GraphOperand<D>): Truths {
    return this.#zip(arith.NotEqual, "numbers or bools", this, other, bool);
  }
  lt(other: GraphOperand<D>): Truths {
    return this.#zip(arith.Less, "numbers", this, other, bool);
  }
  le(other: GraphOperand<D>): Truths {
    return this.#zip(arith.LessEqual, "numbers", this, other, bool);
  }
  gt(other: GraphOperand<D>): Truths {
    return this.#zip(arith.Less, "numbers", other, this, bool);
  }
  ge(other: GraphOperand<D>): Truths {
    return this.#zip(arith.LessEqual, "numbers", other, this, bool);
  }
  /** One of the two is an array, and gives the type. */
  select<R extends DType>(whenTrue: GraphOperand<R>, whenFalse: GraphOperand<R>): GraphValue<R> {
    this.expect("bools", "a condition");
    const typed = [whenTrue, whenFalse].find((choice) => choice instanceof GraphArithmetic);
    if (!typed) refuse("two numbers have no type to select in", "make one an array, as in graph.full(f32, [], 1)");
    const values = [this.#value, ...[whenTrue, whenFalse].map((choice) => this.operand(choice, typed.dtype))];
    return this.#elementwise(values, typed.dtype, (builder, [condition, yes, no]) =>
      builder.value(arith.Select, { condition, whenTrue: yes, whenFalse: no }),
    );
  }

  /** A float becomes an integer by truncating, and saturates. An integer wraps. */
  to<R extends DType>(dtype: R): GraphValue<R> {
    return this.derive((builder, source) => converted(builder, source, checkElement(dtype)));
  }

  /** Says what to call the value in dumps and in generated source. */
  named(name: string): this {
    this.#value.named(name);
    return this;
  }

  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.toString();
    return refuse(
      "JavaScript's operators do not work on a graph's value, which is not known until the graph runs",
      "write a.add(b) for a + b, a.mul(b) for a * b, and a.lt(b) for a < b",
    );
  }

  /** @internal What `make` emits at the end of this value's graph. */
  abstract derive<R extends DType = D>(make: (builder: Builder, own: Value) => Value): GraphValue<R>;

  /** @internal */
  protected expect(domain: Domain, what: string): void {
    if (isCoded(this.dtype))
      refuse(
        `${this.dtype.name} is only moved and converted, so ${what} cannot take it`,
        "convert it first, with .to(…)",
      );
    if (domains[domain](this.dtype)) return;
    refuse(`${what} takes ${domain}, not ${this.dtype.name}`, "convert it first, with .to(…)");
  }

  /** @internal An array of this graph and of that type, or a number as an array with no axes. */
  protected operand(operand: GraphArithmetic<DType> | Literal | Symbolic, dtype: DType = this.dtype): Value {
    if (operand instanceof Symbolic) return uniform(endOf(this.#value.region), dtype, [], sizeAs(operand, dtype));
    if (!(operand instanceof GraphArithmetic)) {
      if (!["number", "bigint", "boolean"].includes(typeof operand)) {
        refuse(`expected a graph's value or a number, not ${operand}`, "graph.constant(tensor) takes in a tensor");
      }
      return uniform(endOf(this.#value.region), dtype, [], scalarOf(operand, dtype));
    }
    if (operand.#value.region !== this.#value.region) refuse(`this ${operand} belongs to another graph`);
    if (operand.dtype === dtype) return operand.#value;
    return refuse(`${dtype.name} and ${operand.dtype.name} do not mix`, "convert one of them, with .to(…)");
  }

  #map(definition: arith.UnaryDefinition, domain: Domain): GraphValue<D> {
    this.expect(domain, definition.name.replace("arith.", ""));
    return this.#elementwise([this.#value], this.dtype, (builder, [source]) => builder.value(definition, { source }));
  }

  #zip<R extends DType = D>(
    definition: arith.BinaryDefinition,
    domain: Domain,
    a: GraphArithmetic<D> | Literal | Symbolic,
    b: GraphArithmetic<D> | Literal | Symbolic,
    result: DType = this.dtype,
  ): GraphValue<R> {
    this.expect(domain, definition.name.replace("arith.", ""));
    return this.#elementwise([this.operand(a), this.operand(b)], result, (builder, [left, right]) =>
      builder.value(definition, { left, right }),
    );
  }

  #elementwise<R extends DType>(
    operands: readonly Value[],
    result: DType,
    make: (builder: Builder, operands: readonly Value[]) => Value,
  ): GraphValue<R> {
    const shape = commonShape(operands.map((operand) => arrayType(operand).shape));
    return this.derive((builder) =>
      unlessEmpty(builder, result, shape, () =>
        make(
          builder,
          operands.map((operand) => broadcast(builder, operand, shape)),
        ),
      ),
    );
  }
}

/** A free size as an element, if the type holds it. A number that does not fit is refused, and so is such a size. */
export function sizeAs(size: Symbolic, dtype: DType): Scalar | Symbolic {
  if (isFloat(dtype)) return size;
  const [least, greatest] = integerLimits(dtype).map(Number);
  return dtype !== bool && isAtMost(least, size) && isAtMost(size, greatest) ? size : scalarOf(pinned(size), dtype);
}

export const checkElement = (dtype: DType): DType =>
  checkDType(dtype).name === "index" ? refuse("an array cannot hold index; use i32 or i64") : dtype;

entryPoints(GraphArithmetic.prototype);
