/** Walks a model's nodes for one set of input shapes, and inlines its functions and subgraphs. */
import type { Location, Operation, Region, Value } from "@core/ir";
import { isInteger, onBehalfOf, refuse } from "@core/ir";
import { assembleGraph, constantIn, GraphBuilder } from "../builder/build.ts";
import { withOrigin } from "../builder/emit.ts";
import { GraphValue } from "../builder/value.ts";
import { concerning } from "../concerning.ts";
import { Evaluator } from "../dialect/evaluate.ts";
import { Call, Convolution, type GraphOp, hasFreeSizes, Matmul } from "../dialect/ops.ts";
import { Origin } from "../dialect/origin.ts";
import { arrayType } from "../dialect/types.ts";
import type { GivenInput, InputInfo } from "../plan/source.ts";
import { provesAtMost } from "../sizes/bounds.ts";
import { pinnedAll } from "../sizes/decisions.ts";
import { isNumber, type Size } from "../sizes/size.ts";
import type { Attributes, OnnxFunction, OnnxGraph, OnnxModel, OnnxNode } from "./format/model.ts";
import { StoredTensor } from "./format/tensor.ts";
import { isHalf, widenHalfFloats } from "./half-floats.ts";
import { asTensor, type Datum, type NodeContext, type OperatorTable } from "./operators/operator.ts";
import { ShapeArithmetic } from "./shape-arithmetic.ts";
import { describeNode } from "./support.ts";

interface Scope {
  /** An initialiser enters the graph when it is first used. An optional input that a call leaves out is undefined. */
  readonly names: Map<string, Datum | StoredTensor | undefined>;
  readonly outer?: Scope;
  readonly opset: number;
  /** Those of the call, inside a function. */
  readonly attributes: Attributes;
}

const mostNodes = 200_000;
const mostKnownElements = 1 << 16;
const mostDecidingElements = 1 << 24;

class Importer {
  readonly #model: OnnxModel;
  readonly #operators: OperatorTable;
  readonly #body: Region;
  readonly #graph: GraphBuilder;
  readonly #evaluator: Evaluator;
  /** What depends on an input, and whether by way of a product. It is complete up to `#traced`. */
  readonly #variables: Map<Value, boolean>;
  /** What depends on a free size. */
  readonly #sized = new Set<Value>();
  readonly #arithmetic = new ShapeArithmetic((value) => this.#known(value));
  #traced: Operation | undefined;
  #imported = 0;
  /** The nodes whose casts are the model's own. */
  readonly #stating: Set<Origin>;

  constructor(
    model: OnnxModel,
    operators: OperatorTable,
    body: Region,
    given: readonly GivenInput[],
    stating: Set<Origin>,
  ) {
    this.#stating = stating;
    this.#operators = operators;
    this.#model = model;
    this.#body = body;
    this.#graph = new GraphBuilder(body);
    this.#evaluator = new Evaluator(({ position }) => given[position].elements());
    this.#variables = new Map(body.arguments.map((argument) => [argument, false]));
  }

  inline(graph: OnnxGraph, inputs: readonly (readonly [string, Datum])[], around: Omit<Scope, "names">): Datum[] {
    const initialisers = graph.initialisers.map((tensor) => [tensor.name, tensor] as const);
    const scope: Scope = { ...around, names: new Map<string, Datum | StoredTensor>([...initialisers, ...inputs]) };
    return this.#run(graph, scope);
  }

  #run({ nodes, outputs }: OnnxGraph | OnnxFunction, scope: Scope): Datum[] {
    for (const node of nodes) {
      const origin = new Origin(describeNode(node));
      concerning(origin.subject, () => withOrigin(this.#body, origin, () => this.#import(node, scope, origin)));
    }
    return outputs.map((name) => this.#find(name, scope) ?? refuse(`the output ${JSON.stringify(name)} is left out`));
  }

  #find(name: string, scope: Scope | undefined): Datum | undefined {
    if (!scope) refuse(`${JSON.stringify(name)} is not an input, an initialiser or the output of a node`);
    if (!scope.names.has(name)) return this.#find(name, scope.outer);
    const found = scope.names.get(name);
    const datum = found instanceof StoredTensor ? this.#constant(found).named(name) : found;
    scope.names.set(name, datum);
    return datum;
  }

  #import(node: OnnxNode, scope: Scope, origin: Origin): void {
    if (++this.#imported > mostNodes)
      refuse(`with its functions and loops written out, the model has more than ${mostNodes} nodes`);
    const inputs = node.inputs.map((name) => (name ? this.#find(name, scope) : undefined));
    const attributes: Attributes = new Map(
      [...node.attributes].flatMap(([name, given]) => {
        const value = given.kind === "reference" ? scope.attributes.get(given.to) : given;
        return value ? [[name, value]] : [];
      }),
    );
    const callee = this.#model.functions.get(node.operator);
    const results = callee
      ? this.#run(callee, {
          names: new Map(callee.inputs.map((name, at) => [name, inputs[at]])),
          opset: callee.opset ?? scope.opset,
          attributes: new Map([...callee.defaults, ...attributes]),
        })
      : this.#operators[node.operator].apply(inputs, attributes, this.#contextOf(node, scope));
    if (results[0] instanceof GraphValue && isHalf(results[0].dtype)) origin.half = results[0].dtype;
    if (!callee && this.#operators[node.operator].statesTypes) this.#stating.add(origin);
    for (const [at, name] of node.outputs.entries()) {
      if (!name) continue;
      if (at >= results.length) refuse(`it names ${node.outputs.length} outputs, but has ${results.length}`);
      const given = results[at] ?? refuse(`it gives nothing for its output ${JSON.stringify(name)}`);
      const result = given instanceof GraphValue ? this.#simplest(given) : given;
      if (result instanceof GraphValue && !result.toValue().name) result.named(name);
      scope.names.set(name, result);
    }
  }

  #contextOf(node: OnnxNode, scope: Scope): NodeContext {
    return {
      opset: scope.opset,
      outputCount: node.outputs.length,
      graph: this.#graph,
      constant: (tensor) => this.#constant(tensor),
      decide: (value) => this.#decide(value),
      sizesOf: (value) => this.#sizesOf(value) ?? this.#decide(value),
      known: (value) => this.#known(value.toValue()),
      inline: (graph, inputs) => {
        if (inputs.length !== graph.inputs.length) refuse(`its subgraph should take ${inputs.length} inputs`);
        const named = graph.inputs.map(({ name }, at) => [name, inputs[at]] as const);
        return this.inline(graph, named, { ...scope, outer: scope });
      },
    };
  }

  #constant({ elements, shape }: StoredTensor): GraphValue {
    return constantIn(this.#body, elements, shape);
  }

  /** Evaluating a model's layers on the host for each call, and compiling again for each result, would help nobody. */
  #decide(value: GraphValue): number[] {
    const sizes = this.#sizesOf(value);
    if (sizes) return [...pinnedAll(sizes)];
    if (this.#dependence(value.toValue())) {
      refuse(
        "a shape or a branch here depends on what the model's layers compute, and shapes must be known before it runs",
        "export the model without this step, and do it in your own code",
      );
    }
    if (value.size > mostDecidingElements) refuse(`${value} is too large to decide a shape`);
    return this.#evaluate(value.toValue());
  }

  #evaluate(value: Value): number[] {
    return Array.from<number | bigint, number>(this.#evaluator.values(value), Number);
  }

  #known(value: Value): number[] | undefined {
    const isConstant = this.#dependence(value) === undefined && !this.#sized.has(value);
    return isConstant && provesAtMost(arrayType(value).size, mostKnownElements) ? this.#evaluate(value) : undefined;
  }

  /** Of a value that depends on free sizes, and on nothing else. */
  #sizesOf(given: GraphValue): Size[] | undefined {
    const value = given.toValue();
    return this.#dependence(value) === undefined && this.#sized.has(value)
      ? this.#arithmetic.sizesOf(value)
      : undefined;
  }

  /** What a model takes from a shape is a constant if it takes only fixed extents, and any one free size costs no kernel. */
  #simplest(value: GraphValue): GraphValue {
    const sizes = this.#sizesOf(value);
    if (sizes?.every(isNumber) && sizes.every(Number.isSafeInteger))
      return this.#graph.from(value.dtype, value.shape, sizes);
    return sizes?.length === 1 && isInteger(value.dtype) && !isNumber(sizes[0])
      ? this.#graph.full(value.dtype, value.shape, sizes[0])
      : value;
  }

  #dependence(value: Value): boolean | undefined {
    for (let op = this.#traced ? this.#traced.next : this.#body.first; op; op = op.next) {
      const sources = op.operands.flatMap((operand) => this.#variables.get(operand) ?? []);
      if (op.is(Call)) for (const result of op.results) this.#variables.set(result, true);
      else if (sources.length > 0)
        this.#variables.set(op.result, sources.includes(true) || op.is(Matmul) || op.is(Convolution));
      if (hasFreeSizes(op) || op.operands.some((operand) => this.#sized.has(operand)))
        for (const result of op.results) this.#sized.add(result);
      this.#traced = op;
    }
    return this.#variables.get(value);
  }
}

/** The builder is spoken to by no line of the user's, and so need not look for one. */
const nowhere: Location = { file: "", line: 0, column: 0 };

export function importGraph(
  name: string,
  model: OnnxModel,
  operators: OperatorTable,
  inputs: readonly InputInfo[],
  given: readonly GivenInput[],
): GraphOp {
  const declared = inputs.map(({ name, dtype }, at) => [name, { dtype, shape: given[at].shape }] as const);
  const stating = new Set<Origin>();
  const graph = onBehalfOf(nowhere, () =>
    assembleGraph(name, declared, (values, body) => {
      const named = inputs.map((input, at) => [input.name, values[at]] as const);
      const scope = { opset: model.opset ?? 0, attributes: new Map() };
      const results = new Importer(model, operators, body, given, stating).inline(model.graph, named, scope);
      return model.graph.outputs.map((output, at) => [
        output,
        concerning(`output ${JSON.stringify(output)}`, () => asTensor(results[at])),
      ]);
    }),
  );
  widenHalfFloats(graph, (op) => stating.has(op.location as Origin));
  return graph;
}
