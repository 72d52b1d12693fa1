import { bool, type DType, type Scalar } from "../dtype.ts";
import type { Builder } from "../structure/builder.ts";
import type { Value } from "../structure/operation.ts";
import { elementOf, type Type } from "../structure/type.ts";
import * as arith from "./ops.ts";
import { convertScalar } from "./scalar.ts";

/** The constant that a value is, in every element if it is shaped. */
export function constantOf(value: Value): Scalar | undefined {
  return (value.definedBy(arith.Splat)?.scalar ?? value).definedBy(arith.Constant)?.value;
}

/** The same, of an integer that a double holds exactly. Analyses count in doubles, which round a larger one to its neighbour. */
export function safeIntegerOf(value: Value): number | undefined {
  const number = Number(constantOf(value));
  return Number.isSafeInteger(number) ? number : undefined;
}

/** A constant of a scalar or a shaped type. */
export function constant(builder: Builder, value: Scalar, type: Type): Value {
  const element = elementOf(type);
  const scalar = builder.value(arith.Constant, { value: convertScalar(value, element) }, element);
  return type.kind === "scalar" ? scalar : builder.value(arith.Splat, { scalar }, type);
}

/** A value, or a number that takes the type of the value beside it. */
export type Operand = Value | number;

/** Arithmetic for passes to write: `const { add, mul } = arithmetic(builder)`, and then `add(mul(row, 64), column)`. */
export interface Arithmetic {
  readonly add: BinaryBuilder;
  readonly sub: BinaryBuilder;
  readonly mul: BinaryBuilder;
  readonly div: BinaryBuilder;
  readonly rem: BinaryBuilder;
  readonly ceilDiv: BinaryBuilder;
  readonly min: BinaryBuilder;
  readonly max: BinaryBuilder;
  readonly and: BinaryBuilder;
  readonly or: BinaryBuilder;
  readonly xor: BinaryBuilder;
  readonly shiftRight: BinaryBuilder;
  readonly equal: BinaryBuilder;
  readonly less: BinaryBuilder;
  readonly lessEqual: BinaryBuilder;
  readonly select: (condition: Value, whenTrue: Operand, whenFalse: Operand) => Value;
  readonly cast: (source: Value, to: DType) => Value;
  readonly bitcast: (source: Value, to: DType) => Value;
  /** The conjunction of the conditions that are given, or true. */
  readonly all: (conditions: readonly (Value | undefined)[]) => Value;
  readonly number: (value: Scalar, type: Type) => Value;
}

type BinaryBuilder = (left: Operand, right: Operand) => Value;

export function arithmetic(builder: Builder): Arithmetic {
  const pair = (left: Operand, right: Operand): { left: Value; right: Value } => {
    const typed = typeof left === "number" ? right : left;
    if (typeof typed === "number") throw new TypeError("one operand must be a value, to give the type");
    const lift = (operand: Operand): Value =>
      typeof operand === "number" ? constant(builder, operand, typed.type) : operand;
    return { left: lift(left), right: lift(right) };
  };
  /** Leaves out the op where its right operand is `neutral`, which spares the simplifier most address arithmetic. */
  const binary =
    (definition: arith.BinaryDefinition, neutral?: number): BinaryBuilder =>
    (left, right) =>
      right === neutral && typeof left !== "number" ? left : builder.value(definition, pair(left, right));
  const and = binary(arith.And);
  return {
    add: binary(arith.Add, 0),
    sub: binary(arith.Sub, 0),
    mul: binary(arith.Mul, 1),
    div: binary(arith.Div, 1),
    rem: binary(arith.Rem),
    ceilDiv: binary(arith.CeilDiv, 1),
    min: binary(arith.Min),
    max: binary(arith.Max),
    and,
    or: binary(arith.Or, 0),
    xor: binary(arith.Xor, 0),
    shiftRight: binary(arith.ShiftRight, 0),
    equal: binary(arith.Equal),
    less: binary(arith.Less),
    lessEqual: binary(arith.LessEqual),
    select(condition, whenTrue, whenFalse) {
      const { left, right } = pair(whenTrue, whenFalse);
      return builder.value(arith.Select, { condition, whenTrue: left, whenFalse: right });
    },
    cast: (source, to) => (elementOf(source.type) === to ? source : builder.value(arith.Cast, { source, to })),
    bitcast: (source, to) => (elementOf(source.type) === to ? source : builder.value(arith.Bitcast, { source, to })),
    all(conditions) {
      const given = conditions.filter((condition) => condition !== undefined);
      return given.length > 0 ? given.reduce((left, right) => and(left, right)) : constant(builder, 1, bool);
    },
    number: (value, type) => constant(builder, value, type),
  };
}
