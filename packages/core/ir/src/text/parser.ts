import { type Location, Refusal } from "../diagnostic.ts";
import { type DType, dtypes, isDTypeName } from "../dtype.ts";
import type { Attribute, Attributes } from "../structure/attribute.ts";
import type { AnyOpDefinition, Arity } from "../structure/definition.ts";
import type { Operation, Region, Value } from "../structure/operation.ts";
import { isType, type Term, type Type } from "../structure/type.ts";
import { InvalidIr, verify } from "../structure/verifier.ts";
import { Scanner } from "./scanner.ts";

/** Reads what stands between the angle brackets of `keyword<…>`. */
export type TermSyntax = (parser: Parser) => Term;

/** What the parser must know of a dialect. */
export interface Dialect {
  readonly ops: readonly AnyOpDefinition[];
  readonly terms?: Readonly<Record<string, TermSyntax>>;
}

const deepestNesting = 200;
const valueName = /%\w+/y;

/** Reads one op, as `print` writes it, and verifies it. Faults in the text are `Refusal`s with their line. */
export function parse(text: string, dialects: readonly Dialect[], file = "<text>"): Operation {
  return new Parser(text, dialects, file).root();
}

export class Parser extends Scanner {
  readonly #ops: ReadonlyMap<string, AnyOpDefinition>;
  readonly #terms: ReadonlyMap<string, TermSyntax>;
  readonly #values = new Map<string, Value>();
  readonly #marks = new Map<Operation, number>();
  #depth = 0;

  constructor(text: string, dialects: readonly Dialect[], file: string) {
    super(text, file);
    this.#ops = new Map(dialects.flatMap((dialect) => dialect.ops).map((op) => [op.name, op]));
    this.#terms = new Map(dialects.flatMap((dialect) => Object.entries(dialect.terms ?? {})));
  }

  root(): Operation {
    const root = this.#operation();
    if (!this.atEnd) this.fail("expected the end of the text");
    try {
      verify(root);
    } catch (error) {
      if (!(error instanceof InvalidIr)) throw error;
      throw new Refusal(error.reason, { location: this.locate(this.#marks.get(error.op) ?? 0) });
    }
    return root;
  }

  attribute(): Attribute {
    if (this.sees("[")) return this.#nest(() => this.list("[", "]", () => this.attribute()));
    if (this.sees("{")) return this.#nest(() => this.fields("{", "}"));
    if (this.sees('"')) return this.#string();
    const big = this.match(/-?\d+n/y);
    if (big) return BigInt(big.slice(0, -1));
    const number = this.match(/-?(?:\d+(?:\.\d+)?(?:e[+-]?\d+)?|Infinity)|NaN/y);
    if (number) return Number(number);
    const mark = this.mark;
    const word = this.word();
    if (word === "true" || word === "false") return word === "true";
    if (isDTypeName(word)) return dtypes[word];
    const syntax = this.#terms.get(word) ?? this.fail(`"${word}" is no type or attribute`, mark);
    this.expect("<");
    const term = this.#nest(() => syntax(this));
    this.expect(">");
    return term;
  }

  fields(open: string, close: string): Attributes {
    return Object.fromEntries(this.list(open, close, () => this.field()));
  }

  /** `name = attribute` */
  field(): [string, Attribute] {
    const name = this.word();
    this.expect("=");
    return [name, this.attribute()];
  }

  type(): Type {
    const mark = this.mark;
    const type = this.attribute();
    return isType(type) ? type : this.fail("expected a type", mark);
  }

  dtype(): DType {
    const mark = this.mark;
    const type = this.type();
    return type.kind === "scalar" ? type : this.fail("expected an element type", mark);
  }

  /** The extents of `64x128xf16`, leaving the element type to be read. */
  extents(): number[] {
    return this.token(/(?:[1-9]\d{0,8}x)+/y, "extents, such as 64x")
      .split("x")
      .slice(0, -1)
      .map(Number);
  }

  #nest<T>(read: () => T): T {
    if (++this.#depth > deepestNesting) this.fail(`the text nests more than ${deepestNesting} deep`);
    const result = read();
    this.#depth--;
    return result;
  }

  #string(): string {
    return JSON.parse(this.token(/"(?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[\da-fA-F]{4}|[\x7f-\x9f])*"/uy, "a string"));
  }

  #operation(): Operation {
    const mark = this.mark;
    const names = this.sees("%") ? this.separated(() => this.token(valueName, "a value")) : [];
    if (names.length > 0) this.expect("=");
    const name = this.word();
    const definition = this.#ops.get(name) ?? this.fail(`there is no op "${name}"`, mark);
    const groups = definition.operandArities.map(([, arity], segment) => {
      const given = segment === 0 ? !this.atLineEnd && ["%", "[", "_"].some((s) => this.sees(s)) : this.accept(",");
      return given ? this.#operands(arity) : [];
    });
    const attributes = this.sees("{") ? this.fields("{", "}") : {};
    const annotations = this.sees("@{") ? this.fields("@{", "}") : {};
    const resultTypes = this.accept(":") ? this.separated(() => this.type()) : [];
    if (resultTypes.length !== names.length)
      this.fail(`${names.length} results have ${resultTypes.length} types`, mark);
    const op = definition.instantiate({
      operands: groups.flat(),
      segments: groups.map((group) => group.length),
      attributes,
      resultTypes,
      location: this.match(/at(?= ")/y) ? this.#location() : this.#lazyLocation(mark),
    });
    op.annotations = annotations;
    this.#marks.set(op, mark);
    for (const region of op.regions) this.#nest(() => this.#region(region));
    for (const [position, result] of op.results.entries()) this.#define(names[position], result, mark);
    return op;
  }

  #operands(arity: Arity): Value[] {
    if (arity === "many") return this.list("[", "]", () => this.#use());
    return arity === "optional" && this.accept("_") ? [] : [this.#use()];
  }

  #location(): Location {
    const file = this.#string();
    const [line, column] = this.token(/:\d+:\d+/y, ":line:column")
      .split(":")
      .slice(1)
      .map(Number);
    return { file, line, column };
  }

  /** An op that names no source stands for its own line of the text. Counting lines waits until someone asks. */
  #lazyLocation(mark: number): Location {
    const locate = (): Location => this.locate(mark);
    return {
      get file() {
        return locate().file;
      },
      get line() {
        return locate().line;
      },
      get column() {
        return locate().column;
      },
    };
  }

  #region(region: Region): void {
    this.expect("do");
    const argument = (): void => {
      const mark = this.mark;
      const name = this.token(valueName, "an argument");
      this.expect(":");
      this.#define(name, region.addArgument(this.type()), mark);
    };
    if (this.sees("(")) this.list("(", ")", argument);
    this.expect("{");
    while (!this.accept("}")) region.insert(this.#operation());
  }

  #define(name: string, value: Value, mark: number): void {
    if (this.#values.has(name)) this.fail(`${name} is defined twice`, mark);
    this.#values.set(name, value.named(name.slice(1)));
  }

  #use(): Value {
    const mark = this.mark;
    const name = this.token(valueName, "a value");
    return this.#values.get(name) ?? this.fail(`${name} is not defined`, mark);
  }
}
