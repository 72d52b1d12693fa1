/** The text of one kernel as it grows, and what each value is called in it. */
import {
  arith,
  bitsOf,
  bool,
  constantOf,
  type DType,
  elementOf,
  f32,
  isFloat,
  isNarrow,
  isPure,
  type Location,
  Namer,
  type Operation,
  type Scalar,
  type Type,
  type Value,
} from "@core/ir";
import { FutureType, lengthOf, VectorType } from "../ir/thread/ops.ts";
import { range } from "../layout/extent.ts";

const scalarTypes: Readonly<Record<string, string>> = {
  ...{
    bool: "bool",
    i32: "int",
    u32: "unsigned",
    i64: "long long",
    u64: "unsigned long long",
    f32: "float",
    f64: "double",
  },
  ...{ i8: "signed char", u8: "unsigned char", i16: "short", u16: "unsigned short" },
  ...{ f8e4m3: "f8e4m3", f8e5m2: "f8e5m2", f8e4m3fnuz: "f8e4m3fnuz", f8e5m2fnuz: "f8e5m2fnuz" },
  ...{ f16: "f16", bf16: "bf16" },
  // Only a launcher has these.
  index: "long long",
};

export const scalarType = ({ name }: DType): string => scalarTypes[name];

/** Types narrower than 32 bits lie packed in words, as the instructions take them. */
export function cppType(type: Type): string {
  if (type instanceof FutureType) return cppType(type.content);
  const element = elementOf(type);
  if (isNarrow(element)) return `Packed<${scalarType(element)}, ${lengthOf(type)}>`;
  return type instanceof VectorType ? `Vector<${scalarType(element)}, ${type.length}>` : scalarType(element);
}

export const wordsIn = (type: Type): number => Math.ceil((lengthOf(type) * elementOf(type).bits) / 32);

/** A narrow type's literal is its bits. */
export function literal(value: Scalar, dtype: DType): string {
  if (dtype === bool) return value ? "true" : "false";
  const bits = `0x${bitsOf(value, dtype).toString(16)}`;
  if (isNarrow(dtype)) return bits;
  if (isFloat(dtype)) {
    if (!Number.isFinite(value))
      return dtype === f32 ? `__uint_as_float(${bits}u)` : `__longlong_as_double(${bits}ull)`;
    const isEnough = (digits: number): boolean => Math.fround(Number(Number(value).toPrecision(digits + 1))) === value;
    const shortest = dtype === f32 ? Number(Number(value).toPrecision((range(9).find(isEnough) ?? 16) + 1)) : value;
    const text = Object.is(value, -0) ? "-0" : String(shortest);
    return `${text}${/[.e]/.test(text) ? "" : ".0"}${dtype === f32 ? "f" : ""}`;
  }
  const suffix = (dtype.class === "unsigned" ? "u" : "") + (dtype.bits === 64 ? "ll" : "");
  // The least integer has no literal: its digits alone would have a wider type.
  if (value < 0 && BigInt(value) === -(1n << BigInt(dtype.bits - 1))) return `(${BigInt(value) + 1n}${suffix} - 1)`;
  return `${value > 2 ** 32 ? bits : value}${suffix}`;
}

/** Any text as a C string. An octal escape has three digits, so it takes no character after it. */
export const quoted = (text: string): string =>
  `"${Buffer.from(text)
    .toString("latin1")
    .replace(/[^ -~]|["\\?]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;

/** What a value of `type` with `scalar` in every element is initialised by. */
export function filled(scalar: Scalar, type: Type): string {
  const element = elementOf(type);
  if (type.kind === "scalar" && !isNarrow(element)) return literal(scalar, element);
  return bitsOf(scalar, element) === 0n ? `${cppType(type)}{}` : `${cppType(type)}::of(${literal(scalar, element)})`;
}

/** An unnamed value with one use is written where it is used, up to this length. */
const longestInline = 72;

/** Whether an operator may be put beside the expression as it stands. */
function isAtom(expression: string): boolean {
  let flattened = expression;
  for (let before = ""; before !== flattened; )
    [before, flattened] = [flattened, flattened.replace(/\([^()]*\)|\[[^[\]]*\]|\{[^{}]*\}|<[\w, ]*>(?=\S)/g, "_")];
  return /^[\w.:]+$/.test(flattened) && !expression.startsWith("(");
}

const longestLine = 140;

/** Breaks a long statement after its commas. A string or a comment could hold one too, so a line with either stays whole. */
function wrapped(line: string, indent: string): string[] {
  if (line.length <= longestLine || /["#]|\/\//.test(line)) return [line];
  const lines = [""];
  for (const piece of line.split(/(?<=, )/)) {
    if (lines[lines.length - 1].trim() && lines[lines.length - 1].length + piece.length > longestLine)
      lines.push(indent);
    lines[lines.length - 1] += piece;
  }
  return lines.map((each) => each.trimEnd());
}

export interface SourceLine {
  readonly text: string;
  /** The user's line that it stands for. */
  readonly origin?: Location;
}

export const textOf = (lines: readonly SourceLine[]): string => lines.map(({ text }) => text).join("\n");

export class Writer {
  /** The names of the values' variables. */
  readonly declared = new Set<string>();
  readonly lines: SourceLine[] = [];
  /** Of the lines to come. */
  origin: Location | undefined;
  readonly #names: Namer;
  readonly #expressions = new Map<Value, string>();
  #indent = "";

  constructor(reserved: Iterable<string>) {
    this.#names = new Namer("v", reserved);
  }

  get text(): string {
    return textOf(this.lines);
  }

  line(text: string): void {
    const { origin } = this;
    const lines = (text && this.#indent + text).split("\n").flatMap((line) => wrapped(line, `${this.#indent}    `));
    for (const line of lines) this.lines.push({ text: line, origin });
  }

  /** `header { … }`, or with a header such as "} else", what continues the block before. */
  block(header: string, body: () => void): void {
    if (header.startsWith("}")) this.lines.pop();
    const { origin } = this;
    this.line(`${header} {`);
    this.#indent += "  ";
    body();
    this.#indent = this.#indent.slice(2);
    this.origin = origin;
    this.line("}");
  }

  /** Runs a statement for each `i` below `count`, unrolled so that registers stay registers. */
  each(count: number, statement: (i: string) => string): void {
    this.line(count === 1 ? `${statement("0")};` : `FOR_EACH(i, ${count}) ${statement("i")};`);
  }

  /** A new variable's name for the value. A name in capitals could be a macro of the vendor's. */
  declare(value: Value): string {
    const wanted = value.name?.replace(/^[A-Z][A-Z\d_]{2,}|^(cuda|hip)/, (prefix) => `x_${prefix}`);
    const name = this.#names.fresh(wanted?.slice(0, 48));
    this.declared.add(name);
    this.#expressions.set(value, name);
    return name;
  }

  temporary(stem: string): string {
    return this.#names.fresh(stem);
  }

  /** Lets an expression, such as another value's variable, stand for the value. */
  alias(value: Value, expression: string): void {
    this.#expressions.set(value, expression);
  }

  /** Gives the value its expression: in a constant, or straight in its only user where that reads better. */
  define(value: Value, expression: string): void {
    const [user] = value.users;
    const isLocal = value.hasOneUse && isPure(value.producer as Operation) && user.region === value.region;
    const isIndexed =
      value.type.kind !== "scalar" && (user?.definition.elementwise || (user?.results.length > 0 && isPure(user)));
    if (isLocal && !isIndexed && !value.name && expression.length <= longestInline) this.alias(value, expression);
    else this.line(`const ${cppType(value.type)} ${this.declare(value)} = ${expression};`);
  }

  /** Declares a variable for the value, for statements to fill. */
  variable(value: Value, initial?: string): string {
    const name = this.declare(value);
    this.line(`${cppType(value.type)} ${name}${initial ? ` = ${initial}` : ""};`);
    return name;
  }

  /** A variable for `value` that starts as `source`: a future's own, if nothing else wants that. */
  takeOver(value: Value, source: Value, user: Operation): string {
    if (!(source.type instanceof FutureType && source.hasOneUse && source.region === user.region))
      return this.variable(value, this.of(source));
    this.alias(value, this.of(source));
    return this.of(source);
  }

  of(value: Value): string {
    const known = this.#expressions.get(value);
    const constant = constantOf(value);
    if (known !== undefined) return known;
    if (constant !== undefined) return filled(constant, value.type);
    const scalar = value.definedBy(arith.Splat)?.scalar;
    if (!scalar) throw new Error(`${value.producer?.name} was not emitted`);
    return `${cppType(value.type)}::of(${this.element(scalar, "0")})`;
  }

  /** `of`, in brackets where an operator beside it would need them. */
  operand(value: Value): string {
    const expression = this.of(value);
    return isAtom(expression) ? expression : `(${expression})`;
  }

  /** One element, as an operand. A narrow float's is its bits. */
  element(value: Value, at: string | number): string {
    const scalar = value.definedBy(arith.Splat)?.scalar;
    if (scalar) return this.element(scalar, 0);
    return value.type.kind === "scalar" && !isNarrow(value.type)
      ? this.operand(value)
      : `${this.operand(value)}[${at}]`;
  }
}
