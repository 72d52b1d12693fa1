/**
 * Where the importer needs what only the device can compute, it cuts the model. The graph so far is one stage, whose outputs are
 * all that is still needed. The next stage takes those, and its import resumes at the same node, which now has its answer.
 *
 *   … ReduceMax ─┤ stage 1: the durations, and their maximum ├─ read by the host ─┤ stage 2: Range, with a free size …
 */
import { Builder, type DType, type Region, type Value } from "@core/ir";
import { GraphValue } from "../builder/value.ts";
import { formatVersion, Graph } from "../dialect/ops.ts";
import type { InputInfo, Loop, StageSource } from "../plan/source.ts";
import { isNumber } from "../sizes/size.ts";
import type { Datum } from "./operators/operator.ts";

/** How a value gets into a later stage: as the input of that name, or as a constant, whose ops are copied. */
type Passage = string | Value;
export type Passed = Passage | readonly Passage[];

/** One graph or function that the import had entered. */
export interface Frame {
  /** The node that it had reached. */
  readonly at: number;
  readonly names: ReadonlyMap<string, Passed>;
  /** What that node has asked the device for so far, by the number of its question. */
  readonly answers: ReadonlyMap<number, readonly Passage[]>;
}

/** Copies a value's ops, and all those before them, to the end of a region. */
function copied(value: Value, region: Region, copies: Map<Value, Value>): Value {
  const needed = new Set([value]);
  for (const each of needed)
    if (!copies.has(each)) for (const operand of each.producer?.operands ?? []) needed.add(operand);
  for (const { producer } of [...needed].filter((each) => !copies.has(each)).sort((a, b) => a.id - b.id))
    if (producer) Builder.atEnd(region).clone(producer, copies);
  return copies.get(value) as Value;
}

/** An input of a later stage. Its shape says what to expect, and refuses nothing. */
export const inputLike = (name: string, { dtype, sizes }: GraphValue): InputInfo => ({
  name,
  dtype,
  shape: sizes.map((size) => (isNumber(size) ? size : size.key)),
});

/** It is thrown through the import, and each graph on the way adds its frame. */
export class Cut {
  /** The outermost first. */
  readonly frames: Frame[] = [];
  /** What this stage gives, by name. */
  readonly outputs = new Map<string, GraphValue>();
  /** What the next stage takes, by name. */
  readonly inputs = new Map<string, InputInfo>();
  /** What runs between the two. */
  loop: Loop<StageSource> | undefined;
  /** The question that its node could not have answered, and the answer. */
  answer: readonly [question: number, readonly Passage[]] | undefined;
  readonly #inputNames: readonly string[];
  readonly #isConstant: (value: Value) => boolean;
  readonly #names = new Map<Value, string>();
  readonly #constants: Region = Graph.create({ version: formatVersion, symbol: "", inputs: [], outputs: [] }, []).body;
  readonly #copies = new Map<Value, Value>();
  #named = 0;

  /** `inputNames` are this stage's own. */
  constructor(inputNames: readonly string[], isConstant: (value: Value) => boolean) {
    this.#inputNames = inputNames;
    this.#isConstant = isConstant;
  }

  /** A name that no input of this stage has. */
  freshName(): string {
    for (;;) {
      const name = `stage value ${this.#named++}`;
      if (!this.#inputNames.includes(name)) return name;
    }
  }

  /** The name under which the host will have a value's tensor. An input's is there already. */
  tensorOf(given: GraphValue): string {
    const value = given.toValue();
    const name = value.producer ? (this.#names.get(value) ?? this.freshName()) : this.#inputNames[value.position];
    if (value.producer) this.outputs.set(name, given);
    this.#names.set(value, name);
    return name;
  }

  /** `inputs` are those of the stage that is to have it. */
  pass(value: GraphValue, inputs: Map<string, InputInfo> = this.inputs): Passage {
    if (this.#isConstant(value.toValue())) return copied(value.toValue(), this.#constants, this.#copies);
    const name = this.tensorOf(value);
    inputs.set(name, inputLike(name, value));
    return name;
  }

  passAll(datum: Datum, inputs?: Map<string, InputInfo>): Passed {
    return datum instanceof GraphValue ? this.pass(datum, inputs) : datum.map((each) => this.pass(each, inputs));
  }

  /** An input of the next stage that the loop will make. */
  expect(dtype: DType, shape: InputInfo["shape"]): string {
    const name = this.freshName();
    this.inputs.set(name, { name, dtype, shape });
    return name;
  }
}

/** What has been passed to a stage, as values of its graph. */
export class Arrivals {
  readonly #inputs: ReadonlyMap<string, GraphValue>;
  readonly #body: Region;
  readonly #copies = new Map<Value, Value>();

  constructor(inputs: ReadonlyMap<string, GraphValue>, body: Region) {
    this.#inputs = inputs;
    this.#body = body;
  }

  readonly one = (passage: Passage): GraphValue =>
    typeof passage === "string"
      ? (this.#inputs.get(passage) as GraphValue)
      : new GraphValue(copied(passage, this.#body, this.#copies));

  all(passed: Passed): Datum {
    return Array.isArray(passed) ? passed.map(this.one) : this.one(passed as Passage);
  }
}
