/** Arithmetic in C++, with the meaning that `@core/ir` gives it even where C++ leaves that undefined. */

import {
  type AnyOpDefinition,
  arith,
  bool,
  type DType,
  elementOf,
  f32,
  f64,
  type IntegerFacts,
  integerLimits,
  isFloat,
  isNarrow,
  type Operation,
} from "@core/ir";
import { Program } from "../ir/block/program.ts";
import { lengthOf } from "../ir/thread/ops.ts";
import { range } from "../layout/extent.ts";
import { floatsBytes, wordFormula, writeByWords, writeFloatsOfBytes } from "./packed.ts";
import { literal, scalarType, type Writer, wordsIn } from "./writer.ts";

const operators = new Map<AnyOpDefinition, string>([
  [arith.Add, "+"],
  [arith.Sub, "-"],
  [arith.Mul, "*"],
  [arith.Div, "/"],
  [arith.Rem, "%"],
  [arith.And, "&"],
  [arith.Or, "|"],
  [arith.Xor, "^"],
  [arith.Equal, "=="],
  [arith.NotEqual, "!="],
  [arith.Less, "<"],
  [arith.LessEqual, "<="],
]);

/** The C library's functions, which take an `f` for f32. */
export const floatFunctions = new Map<AnyOpDefinition, string>([
  [arith.Rem, "fmod"],
  [arith.Pow, "pow"],
  [arith.Fma, "fma"],
  [arith.Abs, "fabs"],
  [arith.Exp, "exp"],
  [arith.Exp2, "exp2"],
  [arith.Log, "log"],
  [arith.Log2, "log2"],
  [arith.Sqrt, "sqrt"],
  [arith.Rsqrt, "rsqrt"],
  [arith.Sin, "sin"],
  [arith.Cos, "cos"],
  [arith.Tanh, "tanh"],
  [arith.Erf, "erf"],
  [arith.Floor, "floor"],
  [arith.Ceil, "ceil"],
  [arith.Round, "rint"],
]);

export const floatFunctionNames: readonly string[] = [...floatFunctions.values()].flatMap((name) => [name, `${name}f`]);

/** The prelude's functions for integers, where the operator could overflow or divide by zero. */
const guardedFunctions = new Map<AnyOpDefinition, string>([
  [arith.Add, "wrapping_add"],
  [arith.Sub, "wrapping_sub"],
  [arith.Mul, "wrapping_mul"],
  [arith.Div, "quotient_of"],
  [arith.Rem, "remainder_of"],
  [arith.CeilDiv, "ceil_div"],
]);

function cast(operand: string, from: DType, to: DType): string {
  if (to === bool) return `${operand} != 0`;
  if (isNarrow(from) && isFloat(from)) return `${from.name}_to_float(${operand})`;
  if (!isFloat(from) || isFloat(to)) return `(${scalarType(to)})${operand}`;
  const limits = integerLimits(to).map((limit) => literal(to.bits === 64 ? limit : Number(limit), to));
  return `saturate_to(${operand}, ${limits.join(", ")})`;
}

function integerFormula(
  op: Operation,
  dtype: DType,
  [a, b]: readonly string[],
  facts: IntegerFacts,
): string | undefined {
  const { definition, operands, result } = op;
  const guarded = guardedFunctions.get(definition);
  const divides = definition === arith.Div || definition === arith.Rem;
  const isSafe = (): boolean =>
    divides ? facts.of(operands[1]).least > 0 : dtype.class === "unsigned" || facts.isExact(result);
  if (guarded && (definition === arith.CeilDiv || !isSafe())) return `${guarded}(${a}, ${b})`;
  if (definition === arith.ShiftLeft || definition === arith.ShiftRight) {
    const { least, greatest } = facts.of(operands[1]);
    const count = least >= 0 && greatest < dtype.bits ? b : `(${b} & ${dtype.bits - 1})`;
    return definition === arith.ShiftLeft ? `shift_left(${a}, ${count})` : `${a} >> ${count}`;
  }
  if (definition === arith.Neg) return `wrapping_sub(${literal(0, dtype)}, ${a})`;
  if (definition === arith.Abs) return `absolute(${a})`;
  if (definition === arith.Not) return `${dtype === bool ? "!" : "~"}${a}`;
  return undefined;
}

function formula(op: Operation, operands: readonly string[], facts: IntegerFacts): string {
  const [a, b, c] = operands;
  const dtype = elementOf(op.operands[0].type);
  if (op.is(arith.Cast)) return cast(a, dtype, op.to);
  if (op.is(arith.Bitcast)) return isNarrow(op.to) ? a : `bits_as<${scalarType(op.to)}>(${a})`;
  if (op.is(arith.DotBytes)) return `dot_bytes(${a}, ${b}, ${c})`;
  if (op.is(arith.Select)) return `${a} ? ${b} : ${c}`;
  if (op.definition === arith.Min || op.definition === arith.Max)
    return `${op.definition === arith.Min ? "minimum" : "maximum"}(${a}, ${b})`;
  if (isFloat(dtype)) {
    const name = floatFunctions.get(op.definition);
    const isApproximate = dtype === f32 && op.enclosing(Program)?.options?.fastMath;
    if (isApproximate && op.definition === arith.Erf) return `quick_erf(${a})`;
    // The approximate `powf` goes by a logarithm, and so gives NaN for every negative base.
    if (isApproximate && op.definition === arith.Pow) return `(float)pow((double)${a}, (double)${b})`;
    if (name) return `${name}${dtype === f64 ? "" : "f"}(${operands.join(", ")})`;
    if (op.definition === arith.Neg) return `-${a}`;
  }
  return (
    (isFloat(dtype) ? undefined : integerFormula(op, dtype, operands, facts)) ??
    `${a} ${operators.get(op.definition)} ${b}`
  );
}

export function writeArithmetic(op: Operation, writer: Writer, facts: IntegerFacts): void {
  const { result, operands } = op;
  const [element, length] = [elementOf(result.type), lengthOf(result.type)];
  const at = (i: string): string =>
    formula(
      op,
      operands.map((operand) => writer.element(operand, i)),
      facts,
    );
  const byWords = wordFormula(op);
  if (byWords) {
    writeByWords(op, byWords, writer);
  } else if (floatsBytes(op)) {
    writeFloatsOfBytes(op, writer);
  } else if (op.is(arith.Cast) && isNarrow(element) && elementOf(op.source.type) === f32) {
    const name = writer.variable(result);
    const perWord = 32 / element.bits;
    const source = (i: string, place: number): string => {
      const at = `${perWord} * ${i}${place > 0 ? ` + ${place}` : ""}`;
      return writer.element(op.source, length % perWord === 0 ? at : `(${at}) % ${length}`);
    };
    const pair = (i: string, place: number): string =>
      `${element.name}_pair(${source(i, place)}, ${source(i, place + 1)})${place > 0 ? ` << ${place * element.bits}` : ""}`;
    writer.each(
      wordsIn(result.type),
      (i) =>
        `${name}.word[${i}] = ${range(perWord, 2)
          .map((place) => pair(i, place))
          .join(" | ")}`,
    );
  } else if (isNarrow(element)) {
    const name = writer.variable(result, "{}");
    writer.each(length, (i) => `${name}.set(${i}, ${at(i)})`);
  } else if (result.type.kind === "scalar") {
    writer.define(result, at("0"));
  } else {
    const name = writer.variable(result);
    writer.each(length, (i) => `${name}[${i}] = ${at(i)}`);
  }
}
