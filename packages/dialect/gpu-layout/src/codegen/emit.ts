/** Prints the thread level as C++. It decides nothing, so that the card runs what the simulator ran. */
import { basename } from "node:path";
import {
  type AnyOpDefinition,
  arith,
  carriedBy,
  constantOf,
  counterOf,
  elementOf,
  flow,
  type IntegerFacts,
  isNarrow,
  isPure,
  type Operation,
  type Region,
  type Scalar,
  type Value,
} from "@core/ir";
import { describeTensor, factsOf, type ProgramOp } from "../ir/block/program.ts";
import { TensorType } from "../ir/block/types.ts";
import { launchesOf } from "../ir/kernels.ts";
import {
  bytesOf,
  HoldsInfinity,
  type LaunchOp,
  LoadGlobal,
  LoadShared,
  lengthOf,
  Pick,
  StoreGlobal,
  StoreShared,
} from "../ir/thread/ops.ts";
import { symbolic } from "../ir/thread/symbols.ts";
import { range } from "../layout/extent.ts";
import { floatFunctionNames, writeArithmetic } from "./arithmetic.ts";
import { assemblySpelling } from "./assembly.ts";
import { atomicFunctions, atomicSpelling, relaxedStoreSpelling } from "./atomics.ts";
import { parametersOf } from "./launch-plan.ts";
import { commonPrelude, cppKeywords, definitionsFor, identifiersIn, type Prelude } from "./prelude.ts";
import { call, type Spelling, spelling } from "./spelling.ts";
import { cppType, filled, type SourceLine, scalarType, textOf, Writer, wordsIn } from "./writer.ts";

/** What a vendor's C++ adds: its own ops, and `thread.id`, `shuffle`, `any`, `barrier`, `sync_warp`, `lend` and `reclaim`. */
export interface SourceLanguage {
  readonly prelude: Prelude;
  readonly spellings: readonly Spelling[];
  /** What stands between `void` and the kernel's name. */
  qualifiers(launch: LaunchOp): string;
  /** The type of a `thread.descriptor` parameter, where the target has them. */
  readonly descriptorType?: string;
  /** Set where the prelude defines names that the vendor's headers do too, should they be included. */
  readonly namespace?: string;
}

const guarded = (writer: Writer, mask: Value | undefined): string => (mask ? `if (${writer.of(mask)}) ` : "");
const smallType = (bytes: number): string => (bytes === 1 ? "unsigned char" : "unsigned short");

function writeLoad(
  writer: Writer,
  { result, mask, fill }: { result: Value; mask?: Value; fill?: Scalar },
  pointer: string,
): void {
  const [type, bytes] = [cppType(result.type), bytesOf(result.type)];
  const loaded = bytes < 4 ? `${type}{{*(const ${smallType(bytes)}*)(${pointer})}}` : `load_words<${type}>(${pointer})`;
  writer.define(result, mask ? `${writer.operand(mask)} ? ${loaded} : ${filled(fill ?? 0, result.type)}` : loaded);
}

function writeStore(writer: Writer, { value, mask }: { value: Value; mask?: Value }, pointer: string): void {
  const bytes = bytesOf(value.type);
  const store =
    bytes < 4
      ? `*(${smallType(bytes)}*)(${pointer}) = ${writer.operand(value)}.word[0]`
      : `store_words(${pointer}, ${writer.of(value)})`;
  writer.line(`${guarded(writer, mask)}${store};`);
}

const pickSpelling = spelling(Pick, ({ sources, indices, result }, writer) => {
  const all = sources.flatMap((source) => range(lengthOf(source.type)).map((at) => ({ source, at })));
  const picked = indices.map((at) => all[at]);
  const isRun = (items: typeof picked): boolean =>
    items.every(({ source, at }, step) => source === items[0].source && at === items[0].at + step);
  const element = elementOf(result.type);
  if (isNarrow(element)) {
    const perWord = 32 / element.bits;
    const words = range(wordsIn(result.type)).map((word) => {
      const items = picked.slice(word * perWord, (word + 1) * perWord);
      if (isRun(items) && items[0].at % perWord === 0)
        return `${writer.operand(items[0].source)}.word[${items[0].at / perWord}]`;
      const pairs = perWord === 4 && items.length === 4 ? [items.slice(0, 2), items.slice(2)] : [];
      if (pairs.length > 0 && pairs.every((pair) => isRun(pair) && lengthOf(pair[0].source.type) === 2))
        return `join_halves(${pairs.map(([{ source }]) => `${writer.operand(source)}.word[0]`).join(", ")})`;
      return items
        .map(
          ({ source, at }, place) =>
            `(${writer.element(source, at)} & ${2 ** element.bits - 1}u) << ${place * element.bits}`,
        )
        .join(" | ");
    });
    writer.define(result, `${cppType(result.type)}{{${words.join(", ")}}}`);
  } else if (result.type.kind === "scalar") {
    writer.define(result, writer.element(picked[0].source, picked[0].at));
  } else if (picked.length > 2 && isRun(picked)) {
    writer.define(result, `slice_of<${picked[0].at}, ${picked.length}>(${writer.of(picked[0].source)})`);
  } else {
    writer.define(
      result,
      `${cppType(result.type)}{{${picked.map(({ source, at }) => writer.element(source, at)).join(", ")}}}`,
    );
  }
});

const commonSpellings: readonly Spelling[] = [
  // The writer spells the others wherever they are used.
  spelling(arith.Constant, (op, writer) => {
    if (symbolic.of(op)) writer.line(`constexpr int ${writer.declare(op.result)} = ${op.value};`);
  }),
  spelling(arith.Splat, () => {}),
  pickSpelling,
  atomicSpelling,
  relaxedStoreSpelling,
  assemblySpelling,
  call(HoldsInfinity, "holds_infinity"),
  spelling(LoadGlobal, (op, writer) => writeLoad(writer, op, `${writer.of(op.tensor)} + ${writer.operand(op.offset)}`)),
  spelling(StoreGlobal, (op, writer) =>
    writeStore(writer, op, `${writer.of(op.tensor)} + ${writer.operand(op.offset)}`),
  ),
  spelling(LoadShared, (op, writer) => writeLoad(writer, op, `shared_memory + ${writer.operand(op.address)}`)),
  spelling(StoreShared, (op, writer) => writeStore(writer, op, `shared_memory + ${writer.operand(op.address)}`)),
];

class KernelPrinter {
  readonly #language: SourceLanguage;
  readonly #spellings: ReadonlyMap<AnyOpDefinition, Spelling>;
  readonly #facts: IntegerFacts;
  readonly #prelude: Record<string, string>;
  readonly #writer: Writer;
  #lastLine = "";

  constructor(language: SourceLanguage, facts: IntegerFacts, prelude: Record<string, string>) {
    this.#language = language;
    this.#spellings = new Map([...commonSpellings, ...language.spellings].map((entry) => [entry.root, entry]));
    this.#facts = facts;
    this.#prelude = prelude;
    this.#writer = new Writer([...cppKeywords, ...floatFunctionNames, ...atomicFunctions, ...Object.keys(prelude)]);
  }

  print(launch: LaunchOp): readonly SourceLine[] {
    this.#writer.origin = launch.location;
    const parameters = parametersOf(launch).map(
      (value) => `\n    ${this.#parameterType(value, launch)} ${this.#writer.declare(value)}`,
    );
    const header = `extern "C" __global__ void ${this.#language.qualifiers(launch)} ${launch.symbol}(${parameters.join(",")})`;
    this.#writer.block(header, () => this.#region(launch.body));
    return this.#writer.lines;
  }

  declares(name: string): boolean {
    return this.#writer.declared.has(name);
  }

  #parameterType(value: Value, { early }: LaunchOp): string {
    if (value.type.kind === "scalar") return `const ${scalarType(value.type)}`;
    if (!(value.type instanceof TensorType)) return `${this.#language.descriptorType}`;
    const element = value.type.element.name === "bool" ? "unsigned char" : scalarType(value.type.element);
    // A pointer that is written must not be restricted, or its accesses could be moved across barriers.
    // Nor may one that the launch before can still be writing.
    return describeTensor(value).parameter.role !== "input"
      ? `${element}*`
      : `const ${element}*${early ? "" : " __restrict__"}`;
  }

  /** `variables` receive what the region yields. */
  #region(region: Region, variables: readonly string[] = []): void {
    for (const op of region.operations) {
      this.#writer.origin = op.location;
      if (op.is(flow.Yield)) this.#assign(variables, op.values);
      else this.#operation(op);
    }
  }

  #operation(op: Operation): void {
    const writer = this.#writer;
    const line =
      op.location && !isPure(op)
        ? `${basename(op.location.file).replace(/[^\w.-]/g, "?")}:${op.location.line}`
        : this.#lastLine;
    if (line !== this.#lastLine) writer.line(`// ${line}`);
    this.#lastLine = line;
    if (op.is(flow.For)) this.#loop(op);
    else if (op.is(flow.If)) this.#branch(op);
    else if (op.definition.elementwise && !this.#spellings.has(op.definition)) writeArithmetic(op, writer, this.#facts);
    else {
      const known = this.#spellings.get(op.definition);
      if (!known) throw new Error(`${op.name} has no spelling in source`);
      known.write(op, writer, (name, text) => {
        this.#prelude[name] = text;
        return name;
      });
    }
  }

  #loop(loop: flow.ForOp): void {
    const writer = this.#writer;
    const variables = carriedBy(loop).map(({ initial, argument, result }) => {
      writer.alias(result, writer.takeOver(argument, initial, loop));
      return writer.of(argument);
    });
    writer.line(`#pragma unroll ${loop.unroll ?? 1}`);
    writer.block(this.#loopHeader(loop, loop.guarded ? variables[0] : undefined), () =>
      this.#region(loop.body, variables),
    );
  }

  #loopHeader(loop: flow.ForOp, guard: string | undefined): string {
    const writer = this.#writer;
    const isEndless = Number(constantOf(loop.upper)) === flow.endless;
    if (guard && isEndless && counterOf(loop).users.size === 0) return `while (${guard})`;
    const counter = writer.declare(counterOf(loop));
    const inBounds = `${counter} < ${writer.operand(loop.upper)}`;
    const test = !guard ? inBounds : isEndless ? guard : `${guard} && ${inBounds}`;
    return `for (${cppType(loop.lower.type)} ${counter} = ${writer.of(loop.lower)}; ${test}; ${counter} += ${writer.of(loop.step)})`;
  }

  #branch({ condition, whenTrue, whenFalse, results }: flow.IfOp): void {
    const writer = this.#writer;
    const variables = results.map((result) => writer.variable(result));
    writer.block(`if (${writer.of(condition)})`, () => this.#region(whenTrue, variables));
    if (variables.length > 0 || whenFalse.first !== whenFalse.last)
      writer.block("} else", () => this.#region(whenFalse, variables));
  }

  /** All at once: a value that mentions a variable which is assigned before it is saved first. */
  #assign(variables: readonly string[], values: readonly Value[]): void {
    const writer = this.#writer;
    const expressions = values.map((value, at) => {
      const expression = writer.of(value);
      if (!identifiersIn(expression).some((name) => variables.slice(0, at).includes(name))) return expression;
      const saved = writer.temporary(`next_${variables[at]}`);
      writer.line(`const ${cppType(value.type)} ${saved} = ${expression};`);
      return saved;
    });
    for (const [at, variable] of variables.entries())
      if (expressions[at] !== variable) writer.line(`${variable} = ${expressions[at]};`);
  }
}

/** One source file, which needs no header, with a kernel for each launch. */
export function emitSource(program: ProgramOp, language: SourceLanguage): SourceLine[] {
  const prelude = { ...commonPrelude, ...language.prelude };
  const facts = factsOf(program);
  const print = (launch: LaunchOp): readonly SourceLine[] => {
    const known = Object.keys(prelude).length;
    const printer = new KernelPrinter(language, facts, prelude);
    const lines = printer.print(launch);
    // A helper with many forms gets its name at its first call, when a variable may have it already.
    const isHidden = Object.keys(prelude)
      .slice(known)
      .some((helper) => printer.declares(helper));
    return isHidden ? print(launch) : lines;
  };
  const kernels = launchesOf(program).map(print);
  const plain = (text: string): SourceLine[] => text.split("\n").map((line) => ({ text: line }));
  const parts = [...definitionsFor(textOf(kernels.flat()), prelude).map(plain), ...kernels];
  const whole = language.namespace ? [plain(`namespace ${language.namespace} {`), ...parts, plain("}")] : parts;
  return whole.flatMap((part) => [...part, { text: "" }]);
}
