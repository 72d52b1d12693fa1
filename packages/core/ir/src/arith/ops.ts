/** Arithmetic, on scalars or on each element of a shaped value. `semantics.ts` says exactly what each op computes. */
import { bool, type DType, i32, index, isBigInteger, isFloat, isInteger } from "../dtype.ts";
import { attribute } from "../structure/attribute.ts";
import { defineOp } from "../structure/definition.ts";
import type { Operation } from "../structure/operation.ts";
import { elementOf, ShapedType, sameType, typeText, withElement } from "../structure/type.ts";
import type { Dialect } from "../text/parser.ts";
import { convertScalar } from "./scalar.ts";

const domains = {
  anything: (): boolean => true,
  numbers: (dtype: DType): boolean => dtype !== bool,
  floats: isFloat,
  integers: isInteger,
  i32: (dtype: DType): boolean => dtype === i32,
  "integers and bools": (dtype: DType): boolean => !isFloat(dtype),
};
type Domain = keyof typeof domains;

function checkOperands({ operands }: Operation, domain: Domain): string | false {
  const { type } = operands[0];
  if (operands.some((operand) => !sameType(operand.type, type))) {
    return `its operands differ in type: ${operands.map((operand) => typeText(operand.type)).join(", ")}`;
  }
  return !domains[domain](elementOf(type)) && `it takes ${domain}, not ${elementOf(type).name}`;
}

const unary = (name: string, domain: Domain) =>
  defineOp(`arith.${name}`, {
    elementwise: true,
    operands: { source: "one" },
    results: ({ source }) => [source.type],
    verify: (op) => checkOperands(op, domain),
  });

const binary = (name: string, domain: Domain, result?: DType) =>
  defineOp(`arith.${name}`, {
    elementwise: true,
    operands: { left: "one", right: "one" },
    results: ({ left }) => [result ? withElement(left.type, result) : left.type],
    verify: (op) => checkOperands(op, domain),
  });

export type UnaryDefinition = ReturnType<typeof unary>;
export type BinaryDefinition = ReturnType<typeof binary>;

export const Constant = defineOp("arith.constant", {
  attributes: { value: attribute.scalar },
  results: "stated",
  verify({ value, results }) {
    const type = results[0]?.type;
    if (results.length !== 1 || type.kind !== "scalar") return "its result is one scalar";
    const fits = isBigInteger(type) === (typeof value === "bigint") && Object.is(convertScalar(value, type), value);
    return !fits && `${type.name} cannot hold ${value}`;
  },
});

/** A shaped value whose every element is `scalar`. */
export const Splat = defineOp("arith.splat", {
  operands: { scalar: "one" },
  results: "stated",
  verify: ({ scalar, results }) =>
    !(results[0]?.type instanceof ShapedType && results[0].type.element === scalar.type) &&
    "its result is shaped, with the scalar's type as its element",
});

export const Add = binary("add", "numbers");
export const Sub = binary("sub", "numbers");
export const Mul = binary("mul", "numbers");
export const Div = binary("div", "numbers");
export const Rem = binary("rem", "numbers");
export const CeilDiv = binary("ceil_div", "integers");
export const Min = binary("min", "numbers");
export const Max = binary("max", "numbers");
export const Pow = binary("pow", "floats");
export const And = binary("and", "integers and bools");
export const Or = binary("or", "integers and bools");
export const Xor = binary("xor", "integers and bools");
export const ShiftLeft = binary("shift_left", "integers");
export const ShiftRight = binary("shift_right", "integers");

export const Equal = binary("equal", "anything", bool);
export const NotEqual = binary("not_equal", "anything", bool);
export const Less = binary("less", "numbers", bool);
export const LessEqual = binary("less_equal", "numbers", bool);

export const Neg = unary("neg", "numbers");
export const Abs = unary("abs", "numbers");
export const Not = unary("not", "integers and bools");
export const Exp = unary("exp", "floats");
export const Exp2 = unary("exp2", "floats");
export const Log = unary("log", "floats");
export const Log2 = unary("log2", "floats");
export const Sqrt = unary("sqrt", "floats");
export const Rsqrt = unary("rsqrt", "floats");
export const Sin = unary("sin", "floats");
export const Cos = unary("cos", "floats");
export const Tanh = unary("tanh", "floats");
export const Erf = unary("erf", "floats");
export const Floor = unary("floor", "floats");
export const Ceil = unary("ceil", "floats");
export const Round = unary("round", "floats");

/** left · right + addend, rounded once. */
export const Fma = defineOp("arith.fma", {
  elementwise: true,
  operands: { left: "one", right: "one", addend: "one" },
  results: ({ left }) => [left.type],
  verify: (op) => checkOperands(op, "floats"),
});

/** addend + Σ left[i] · right[i], over the four signed bytes of each i32. */
export const DotBytes = defineOp("arith.dot_bytes", {
  elementwise: true,
  operands: { left: "one", right: "one", addend: "one" },
  results: ({ left }) => [left.type],
  verify: (op) => checkOperands(op, "i32"),
});

export const Select = defineOp("arith.select", {
  elementwise: true,
  operands: { condition: "one", whenTrue: "one", whenFalse: "one" },
  results: ({ whenTrue }) => [whenTrue.type],
  verify: ({ condition, whenTrue, whenFalse }) =>
    !(sameType(whenTrue.type, whenFalse.type) && sameType(condition.type, withElement(whenTrue.type, bool))) &&
    "it chooses between two values of one type, by bools of the same shape",
});

export const Cast = defineOp("arith.cast", {
  elementwise: true,
  operands: { source: "one" },
  attributes: { to: attribute.dtype },
  results: ({ source, to }) => [withElement(source.type, to)],
  verify: ({ source }) => elementOf(source.type) && undefined,
});

/** The same bits as another type. */
export const Bitcast = defineOp("arith.bitcast", {
  elementwise: true,
  operands: { source: "one" },
  attributes: { to: attribute.dtype },
  results: ({ source, to }) => [withElement(source.type, to)],
  verify({ source, to }) {
    const from = elementOf(source.type);
    const opaque = [from, to].some((dtype) => dtype === bool || dtype === index);
    return (opaque || from.bits !== to.bits) && `the bits of ${from.name} cannot be read as ${to.name}`;
  },
});

export const arithDialect: Dialect = {
  ops: [
    ...[Constant, Splat, Fma, DotBytes, Select, Cast, Bitcast],
    ...[Add, Sub, Mul, Div, Rem, CeilDiv, Min, Max, Pow, And, Or, Xor, ShiftLeft, ShiftRight],
    ...[Equal, NotEqual, Less, LessEqual],
    ...[Neg, Abs, Not, Exp, Exp2, Log, Log2, Sqrt, Rsqrt, Sin, Cos, Tanh, Erf, Floor, Ceil, Round],
  ],
};

export const elementwiseOps = arithDialect.ops.filter(({ elementwise }) => elementwise);
