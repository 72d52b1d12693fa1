/**
 * How an operator is written down: how many inputs it needs, its attributes with their defaults, and what it computes.
 *
 *   LeakyRelu: operator(1, { alpha: float(0.01) }, ([x], { alpha }) => x.lt(0).select(x.mul(alpha), x))
 *
 * One entry serves every opset. Where an attribute became an input, it takes whichever is there.
 */
import { type DType, f64, isFloat, refuse, widened } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import { describeShape, shapesAgree } from "../../builder/shapes.ts";
import { GraphValue } from "../../builder/value.ts";
import { concerning } from "../../concerning.ts";
import type { Shape } from "../../sizes/shape.ts";
import { isNumber, type Size } from "../../sizes/size.ts";
import type { Attributes, AttributeValue, OnnxGraph } from "../format/model.ts";
import { dtypeOf, type StoredTensor } from "../format/tensor.ts";

/** What a name in a model stands for. A sequence exists only while the model is imported. */
export type Datum = GraphValue | readonly GraphValue[];

/** A `Loop`, or a `Scan`. */
export interface Repetition {
  readonly body: OnnxGraph;
  /** Whether the body first takes the iteration's number and a condition, and first gives a condition. */
  readonly counts: boolean;
  readonly limit?: GraphValue;
  readonly condition?: GraphValue;
  readonly carried: readonly Datum[];
  /** After the carried values, the body takes one position of the first axis of each. */
  readonly scanned: readonly GraphValue[];
}

/** A sequence that is held as one tensor: its items side by side along an axis, which is a new one if it `stacks`. A scalar has none. */
export interface Packing {
  readonly axis: number;
  readonly stacks: boolean;
}

/** What an operator may ask about the node that uses it. */
export interface NodeContext {
  readonly opset: number;
  readonly outputCount: number;
  readonly graph: GraphBuilder;
  /** How the sequence that it makes or takes is held, if that may be one tensor. */
  readonly packing: Packing | undefined;
  constant(tensor: StoredTensor): GraphValue;
  /** The elements of a value that decides a shape. The graph is specialised to them. */
  decide(value: GraphValue): number[];
  /** The same, but free sizes stay free. */
  sizesOf(value: GraphValue): Size[];
  /** The elements, if they are few and depend on no input and no free size. */
  known(value: GraphValue): number[] | undefined;
  /** The model's `randomInput`, and a number that no other node of the model has. */
  randomness(): { readonly input: GraphValue; readonly number: number };
  /** Imports a subgraph in place, and returns its outputs. */
  inline(subgraph: OnnxGraph, inputs: readonly Datum[]): Datum[];
  /** Gives the last carried values, and then each further output of the body, stacked along a new first axis. */
  repeat(loop: Repetition): readonly Datum[];
}

export interface Operator {
  /** Left out, it takes any. */
  readonly attributes?: readonly string[];
  /** Whether its casts are asked for, and not just the way to its result's type. */
  readonly statesTypes?: boolean;
  apply(
    inputs: readonly (Datum | undefined)[],
    attributes: Attributes,
    node: NodeContext,
  ): readonly (Datum | undefined)[];
}

export type OperatorTable = Readonly<Record<string, Operator>>;

type Reader<T> = (given: AttributeValue | undefined) => T;
type Readers = Readonly<Record<string, Reader<unknown>>>;
export type Read<Declared extends Readers> = { readonly [Name in keyof Declared]: ReturnType<Declared[Name]> };

/** An attribute of one kind. With no default, it is undefined where it is left out. */
function attributeOf<T>(what: string, from: (given: AttributeValue) => T | undefined) {
  return <Default extends T | undefined = undefined>(fallback?: Default) =>
    ((given) => (given ? (from(given) ?? refuse(`expected ${what}`)) : fallback)) as Reader<
      Default extends undefined ? T | undefined : T
    >;
}

export const bigIntegers = attributeOf("integers", (given) => (given.kind === "integers" ? given.integers : undefined));
export const integers = attributeOf<readonly number[]>("integers", (given) => bigIntegers()(given)?.map(Number));
export const integer = attributeOf("an integer", (given) => integers()(given)?.[0]);
export const flag = attributeOf("0 or 1", (given) => integer()(given) !== 0);
export const floats = attributeOf("floats", (given) => (given.kind === "floats" ? given.floats : undefined));
export const float = attributeOf("a float", (given) => floats()(given)?.[0]);
export const text = attributeOf("a string", (given) => (given.kind === "text" ? given.text : undefined));
export const texts = attributeOf("strings", (given) => (given.kind === "texts" ? given.texts : undefined));
export const tensor = attributeOf("a tensor", (given) => (given.kind === "tensor" ? given.tensor : undefined));
export const subgraph = attributeOf("a graph", (given) => (given.kind === "graph" ? given.graph : undefined));

/** The code 0 stands for none. */
export const elementType: Reader<DType | undefined> = (given) => {
  const code = integer(0)(given);
  return code === 0 ? undefined : dtypeOf(code);
};

/** The first is the default. */
export const oneOf =
  <const Choice extends string>(...choices: readonly Choice[]): Reader<Choice> =>
  (given) => {
    const chosen = text<string>(choices[0])(given);
    const known = choices.find((choice) => choice === chosen);
    return known ?? refuse(`${JSON.stringify(chosen)} is not one of ${choices.join(", ")}`);
  };

export const needed =
  <T>(read: Reader<T | undefined>): Reader<T> =>
  (given) =>
    read(given) ?? refuse("it is missing");

/** An attribute of which only the default is supported. */
export const only =
  (usual: number): Reader<undefined> =>
  (given) =>
    integer(usual)(given) === usual ? undefined : refuse(`only ${usual} is supported`);

/** It cannot change what inference gives. */
export const ignored: Reader<undefined> = () => undefined;

/** That many, and then any that may be left out. */
type Inputs<Count extends number, Input, Known extends readonly Input[] = []> = Known["length"] extends Count
  ? readonly [...Known, ...(Input | undefined)[]]
  : Inputs<Count, Input, [...Known, Input]>;

type Definition<Count extends number, Declared extends Readers, Input, Result> = (
  inputs: Inputs<Count, Input>,
  attributes: Read<Declared>,
  node: NodeContext,
) => Result;

/** An operator that may take and give sequences. */
export function generalOperator<Count extends number, Declared extends Readers>(
  count: Count,
  declared: Declared,
  define: Definition<Count, Declared, Datum, readonly Datum[]>,
): Operator {
  return {
    attributes: Object.keys(declared),
    apply(inputs, given, node) {
      for (let at = 0; at < count; at++) if (!inputs[at]) refuse(`its input ${at} is missing`);
      const attributes = Object.entries(declared).map(([name, read]) => [
        name,
        concerning(`attribute ${name}`, () => read(given.get(name))),
      ]);
      return define(inputs as Inputs<Count, Datum>, Object.fromEntries(attributes), node);
    },
  };
}

export const asTensor = (datum: Datum | undefined): GraphValue =>
  datum instanceof GraphValue ? datum : refuse(`expected a tensor, not ${datum ? "a sequence" : "nothing"}`);

export const operator = <Count extends number, Declared extends Readers>(
  count: Count,
  declared: Declared,
  define: Definition<Count, Declared, GraphValue, GraphValue | readonly GraphValue[]>,
): Operator =>
  generalOperator(count, declared, (inputs, attributes, node) => {
    const tensors = (inputs as readonly (Datum | undefined)[]).map((input) => input && asTensor(input));
    return [define(tensors as readonly unknown[] as Inputs<Count, GraphValue>, attributes, node)].flat();
  });

/** An operator that is another with something around it. It has that one's attributes too, and `inner` applies it with them. */
export function around<Count extends number, Declared extends Readers>(
  wrapped: Operator,
  count: Count,
  declared: Declared,
  define: (
    inputs: Inputs<Count, GraphValue>,
    inner: (...inputs: readonly (GraphValue | undefined)[]) => GraphValue,
    attributes: Read<Declared>,
    node: NodeContext,
  ) => GraphValue,
): Operator {
  return {
    attributes: [...(wrapped.attributes ?? []), ...Object.keys(declared)],
    apply(all, given, node) {
      const inner = (...inputs: readonly (GraphValue | undefined)[]): GraphValue =>
        asTensor(wrapped.apply(inputs, given, node)[0]);
      return operator(count, declared, (inputs, own) => define(inputs, inner, own, node)).apply(all, given, node);
    },
  };
}

/** Refuses a node that gives any of these inputs. */
export function refuseGiven(inputs: Readonly<Record<string, GraphValue | undefined>>): void {
  const name = Object.keys(inputs).find((each) => inputs[each]);
  if (name) refuse(`its input ${name} is not supported`);
}

/** The same array, which must have that shape. */
export function expectShape(x: GraphValue, shape: Shape, name: string): GraphValue {
  if (!shapesAgree(x.sizes, shape)) refuse(`its ${name} should be ${describeShape(shape)}, not ${x}`);
  return x;
}

/** The one element of a value that decides a shape. */
export const decideOne = (node: NodeContext, value: GraphValue): number => node.decide(value.reshape([]))[0];

export const oneSize = (node: NodeContext, value: GraphValue): Size => node.sizesOf(value.reshape([]))[0];

export function joined(parts: readonly GraphValue[], axis: number, stacks: boolean): GraphValue {
  const [first, ...others] = parts.map((part) => (stacks ? part.expand(axis) : part));
  return first?.concat(axis, ...others) ?? refuse("there is nothing to join, so the result has no shape");
}

/** A narrow float as f32, in which anything of several steps is computed. */
export const wide = (x: GraphValue): GraphValue => (isFloat(x.dtype) ? x.to(widened(x.dtype)) : x);

/** Computes on `wide(x)`, and rounds once. */
export const widely = (x: GraphValue, compute: (x: GraphValue) => GraphValue): GraphValue =>
  compute(wide(x)).to(x.dtype);

/** The same for a formula that needs fractions, so integers are taken as f64, and the result is truncated. */
export const inFloats = (x: GraphValue, compute: (x: GraphValue) => GraphValue): GraphValue =>
  compute(isFloat(x.dtype) ? wide(x) : x.to(f64)).to(x.dtype);

/** For what the specification and the runtimes that models are tested with do not settle alike. */
export const refuseDisputed = (question: string, advice: string): never =>
  refuse(`runtimes disagree, with each other or with the specification, on ${question}`, advice);

/** A list along one axis of an array of that rank, so that it broadcasts along the others. */
export const along = (list: GraphValue, axis: number, rank: number): GraphValue =>
  list.reshape(Array<Size>(rank).fill(1).with(axis, list.count));

/** 0, 1, … as an array whose element type the compiler of this source leaves open, as it does that of a node's inputs. */
export const upTo = (graph: GraphBuilder, count: Size): GraphValue => graph.arange(count);

export const axesFrom = (first: number, rank: number): number[] => [...Array(rank).keys()].slice(first);

export function expectRank(x: GraphValue, least: number, most = Number.POSITIVE_INFINITY): void {
  if (x.rank >= least && x.rank <= most) return;
  refuse(
    `expected ${least === most ? least : most < Infinity ? `${least} to ${most}` : `at least ${least}`} axes, not ${x}`,
  );
}

const longestTable = 2 ** 22;

/** The length of a table, such as where each pixel of a resized axis comes from. One of a fixed length is made as the model loads. */
export function tableLength<Length extends Size>(length: Length): Length {
  if (isNumber(length) && length > longestTable)
    refuse(`it would list ${length} positions along one axis, and may list ${longestTable}`);
  return length;
}
