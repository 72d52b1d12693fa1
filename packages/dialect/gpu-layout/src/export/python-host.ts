/** The host's side of a lowered program in Python. `launches.ts` writes the same in C++. */

import { basename } from "node:path";
import {
  type AnyOpDefinition,
  arith,
  bool,
  type DType,
  elementOf,
  index,
  isFloat,
  type Operation,
  type Scalar,
  type Value,
} from "@core/ir";
import { parametersOf } from "../codegen/launch-plan.ts";
import { type ProgramOp, Require, Stride } from "../ir/block/program.ts";
import { launchesOf } from "../ir/kernels.ts";
import { Descriptor } from "../ir/thread/ops.ts";

/** Any text as a literal of plain ASCII. */
export const pythonString = (text: string): string =>
  `"${text.replace(/[^ -~]|["\\]/gu, (character) => `\\U${(character.codePointAt(0) as number).toString(16).padStart(8, "0")}`)}"`;

const torchNames: Readonly<Record<string, string>> = {
  ...{ f8e4m3: "float8_e4m3fn", f8e5m2: "float8_e5m2", f8e4m3fnuz: "float8_e4m3fnuz", f8e5m2fnuz: "float8_e5m2fnuz" },
  ...{ bf16: "bfloat16", bool: "bool" },
};

export const torchType = ({ name, bits, class: kind }: DType): string =>
  `torch.${torchNames[name] ?? `${kind === "float" ? "float" : kind === "signed" ? "int" : "uint"}${bits}`}`;

/** The letter by which the module `struct` knows a scalar of 32 bits or more. */
export function structCode(dtype: DType): string {
  if (dtype === bool) return "?";
  const letter = isFloat(dtype) ? (dtype.bits === 64 ? "d" : "f") : dtype.bits === 64 ? "q" : "i";
  return dtype.class === "unsigned" ? letter.toUpperCase() : letter;
}

const literal = (value: Scalar, dtype: DType): string =>
  isFloat(dtype) ? `float("${Object.is(value, -0) ? "-0" : value}")` : `${BigInt(value)}`;

type Formula = (a: string, b: string, c: string) => string;

const infix =
  (operator: string): Formula =>
  (a, b) =>
    `${a} ${operator} ${b}`;

const everywhere = new Map<AnyOpDefinition, Formula>([
  [arith.Equal, infix("==")],
  [arith.NotEqual, infix("!=")],
  [arith.Less, infix("<")],
  [arith.LessEqual, infix("<=")],
  [arith.Select, (condition, a, b) => `${a} if ${condition} else ${b}`],
]);

const integerFormulas = (dtype: DType) =>
  new Map<AnyOpDefinition, Formula>([
    [arith.Add, infix("+")],
    [arith.Sub, infix("-")],
    [arith.Mul, infix("*")],
    [arith.Div, (a, b) => `_quotient(${a}, ${b})`],
    [arith.Rem, (a, b) => `${a} - ${b} * _quotient(${a}, ${b})`],
    [arith.CeilDiv, (a, b) => `-(-${a} // ${b}) if ${b} else 0`],
    [arith.Min, (a, b) => `min(${a}, ${b})`],
    [arith.Max, (a, b) => `max(${a}, ${b})`],
    [arith.And, infix("&")],
    [arith.Or, infix("|")],
    [arith.Xor, infix("^")],
    [arith.ShiftLeft, (a, b) => `${a} << (${b} & ${dtype.bits - 1})`],
    [arith.ShiftRight, (a, b) => `${a} >> (${b} & ${dtype.bits - 1})`],
    [arith.Neg, (a) => `-${a}`],
    [
      arith.DotBytes,
      (a, b, c) => `${c} + sum(_wrap(${a} >> by, "b") * _wrap(${b} >> by, "b") for by in (0, 8, 16, 24))`,
    ],
    [arith.Abs, (a) => `abs(${a})`],
    [arith.Not, (a) => (dtype === bool ? `not ${a}` : `~${a}`)],
  ]);

/** Where PyTorch has another name for a function of floats. */
const torchFunctions: Readonly<Record<string, string>> = { rem: "fmod", min: "minimum", max: "maximum" };

function formulaOf(op: Operation, operands: readonly string[]): string {
  const [a, b, c] = operands;
  const [from, to] = [op.operands[0], op.result].map(({ type }) => elementOf(type));
  const fitted = (exact: string): string =>
    to === index || to === bool ? exact : `_wrap(${exact}, "${structCode(to)}")`;
  const exact = everywhere.get(op.definition);
  if (exact) return exact(a, b, c);
  if (op.is(arith.Bitcast)) return `struct.unpack("${structCode(to)}", struct.pack("${structCode(from)}", ${a}))[0]`;
  if (op.is(arith.Cast)) {
    if (to === bool) return `${a} != 0`;
    if (isFloat(to)) return `_round(${a}, "${structCode(to)}")`;
    return isFloat(from) ? `_saturate(${a}, "${structCode(to)}")` : fitted(`int(${a})`);
  }
  if (op.is(arith.Fma)) return `_fused(${operands.join(", ")}, "${structCode(to)}")`;
  const name = op.name.slice("arith.".length);
  if (isFloat(from))
    return `_on_floats(torch.${torchFunctions[name] ?? name}, ${torchType(from)}, ${operands.join(", ")})`;
  return fitted((integerFormulas(from).get(op.definition) as Formula)(a, b, c));
}

/** A function from all of a program's arguments to its launches: for each, its kernel, its blocks and its parameters. */
export function pythonHost(program: ProgramOp, title: string, waveSize: number): string {
  const { arguments: given, operations } = program.body;
  const names = new Map(
    [...given, ...operations.flatMap(({ results }) => results)].map((value, at) => [value, `v${at}`]),
  );
  const name = (value: Value): string => names.get(value) as string;
  const statements = operations.flatMap((op) => {
    if (op.is(arith.Constant)) return `${name(op.result)} = ${literal(op.value, elementOf(op.result.type))}`;
    if (op.is(Stride)) return `${name(op.result)} = math.prod(${name(op.tensor)}.shape[${op.axis + 1}:])`;
    if (op.definition.elementwise) return `${name(op.result)} = ${formulaOf(op, op.operands.map(name))}`;
    if (!op.is(Require)) return [];
    const place = op.location ? ` (${basename(op.location.file)}:${op.location.line})` : "";
    return `_require(${name(op.condition)}, ${pythonString(op.message + place)})`;
  });
  const parameter = (value: Value): string => {
    const map = value.definedBy(Descriptor);
    if (map)
      return `_TensorMap(${name(map.tensor)}, [${map.axes.join(", ")}], [${map.box.join(", ")}], ${map.swizzleBytes})`;
    return value.type.kind === "scalar" ? `struct.pack("${structCode(value.type)}", ${name(value)})` : name(value);
  };
  const launches = launchesOf(program).map((launch) => {
    const { symbol, warps, sharedBytes = 0, cluster, persistent, early = false, blocks } = launch;
    const shape = [
      pythonString(symbol),
      warps * waveSize,
      sharedBytes,
      cluster,
      ...[persistent, early].map((flag) => (flag ? "True" : "False")),
    ];
    const parameters = parametersOf(launch).map((value) => `\n            ${parameter(value)},`);
    return `    (_Kernel(${shape.join(", ")}), ${name(blocks)}, [${parameters.join("")}\n        ]),`;
  });
  return [`def ${title}(${given.map(name).join(", ")}):`, ...statements, "return [", ...launches, "]"].join("\n    ");
}
