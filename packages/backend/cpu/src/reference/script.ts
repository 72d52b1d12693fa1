/**
 * The JavaScript of one program, as it is being written. A scalar is a variable. A tile or a shared buffer is a
 * row-major typed array of decoded values, allocated once and written again each time that its op runs. Each loop over
 * elements is a small function of its own, so that the engine compiles it early, and for one kind of array.
 *
 * Every name is made up here, and nothing of the user's becomes text.
 */
import { type DType, type DTypeName, elementOf, scalarRuntime, type Value } from "@core/ir";
import { block, product } from "@dialect/gpu-layout";

const arrayTypes: Partial<Record<DTypeName, string>> = {
  bool: "Uint8Array",
  i8: "Int8Array",
  u8: "Uint8Array",
  i16: "Int16Array",
  u16: "Uint16Array",
  i32: "Int32Array",
  u32: "Uint32Array",
  i64: "BigInt64Array",
  u64: "BigUint64Array",
  index: "Float64Array",
  f8e4m3: "Float32Array",
  f8e5m2: "Float32Array",
  f8e4m3fnuz: "Float32Array",
  f8e5m2fnuz: "Float32Array",
  f16: "Float32Array",
  bf16: "Float32Array",
  f32: "Float32Array",
  f64: "Float64Array",
};

export class Script {
  readonly #prelude: string[] = [];
  readonly #body: string[] = [];
  readonly #imports: unknown[] = [];
  readonly #names = new Map<Value, string>();
  readonly #routines = new Map<string, string>();
  #count = 0;

  fresh(): string {
    return `v${this.#count++}`;
  }

  /** The variable that holds a value. A tile's or a buffer's is its array. */
  name(value: Value): string {
    const known = this.#names.get(value);
    if (known) return known;
    const { type } = value;
    const isArray = type instanceof block.TileType || type instanceof block.SharedType;
    const name = isArray ? this.array(type.element, product(type.shape)) : this.fresh();
    this.#names.set(value, name);
    return name;
  }

  array(dtype: DType, length: number): string {
    return this.#hoist(`new ${arrayTypes[dtype.name]}(${length})`);
  }

  /** A name for an object or a function of ours. */
  import(thing: unknown): string {
    if (!this.#imports.includes(thing)) this.#imports.push(thing);
    return `imports[${this.#imports.indexOf(thing)}]`;
  }

  line(text: string): void {
    this.#body.push(text);
  }

  /** A constant that holds what `expression` is now. */
  let(expression: string): string {
    const name = this.fresh();
    this.line(`const ${name} = ${expression};`);
    return name;
  }

  /** Gives a scalar or a tile the contents of another, or of an expression. */
  assign(target: Value, source: string): void {
    this.line(block.isTile(target) ? `${this.name(target)}.set(${source});` : `${this.name(target)} = ${source};`);
  }

  /** Runs `body` as a function whose parameters are the keys of `args`. `typedBy` are the values that its arrays hold. */
  call(typedBy: readonly (Value | DType)[], args: Readonly<Record<string, string | number>>, body: string): void {
    const types = typedBy.map((typed) => ("kind" in typed ? typed : elementOf(typed.type)).name);
    const text = `/* ${types} */ (${Object.keys(args)}) => {\n${body}\n}`;
    const routine = this.#routines.get(text) ?? this.#hoist(text);
    this.#routines.set(text, routine);
    this.line(`${routine}(${Object.values(args).join(", ")});`);
  }

  /** The body, as a function of `args`. */
  finish<Args>(): (args: Args, onAccepted?: () => void) => void {
    const source = ['"use strict";', ...this.#prelude, "return (args, onAccepted) => {", ...this.#body, "};"].join(
      "\n",
    );
    return new Function("$", "imports", source)(scalarRuntime, this.#imports);
  }

  #hoist(expression: string): string {
    const name = this.fresh();
    this.#prelude.push(`const ${name} = ${expression};`);
    return name;
  }
}

/** `i0 * steps[0] + i1 * steps[1] + …` */
export const offsetBy = (steps: readonly (string | number)[]): string =>
  steps.flatMap((step, axis) => (step === 0 ? [] : step === 1 ? `i${axis}` : `i${axis} * ${step}`)).join(" + ") || "0";

/** Runs `statement` for each `i0`, `i1`, … within the ranges. */
export const nest = (
  ranges: readonly (readonly [from: string | number, to: string | number])[],
  statement: string,
): string =>
  [...ranges.map(([from, to], axis) => `for (let i${axis} = ${from}; i${axis} < ${to}; i${axis}++)`), statement].join(
    "\n",
  );
