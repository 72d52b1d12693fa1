/**
 * Graphs written in TypeScript:
 *
 *   buildGraph("dense", { x: { dtype: f32, shape: [8, 64] } }, ({ x }, graph) => ({
 *     y: x.matmul(graph.constant(weights)).maximum(0),
 *   }));
 */

import {
  callerLocation,
  type DType,
  eliminateDeadCode,
  flow,
  type i64,
  type Location,
  type Region,
  refuse,
} from "@core/ir";
import { elementCount, formatShape, Tensor } from "@core/runtime";
import {
  type Advice,
  callUsers,
  type Declarations,
  entryPoint,
  entryPoints,
  type Kernel,
  type Literal,
  scalarOf,
  watching,
} from "@frontend/tracer";
import * as graph from "../dialect/ops.ts";
import { ArrayType, Elements } from "../dialect/types.ts";
import type { Shape } from "../sizes/shape.ts";
import { productOf, type Size, Symbolic } from "../sizes/size.ts";
import { checkElement, sizeAs } from "./arithmetic.ts";
import { type CallArguments, type CallResults, callIn } from "./call.ts";
import { endOf, positions, uniform } from "./emit.ts";
import { checkShape } from "./shapes.ts";
import { TakenTensors } from "./taken-tensors.ts";
import { GraphValue } from "./value.ts";

export interface ArrayDeclaration<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: Shape;
}

export type GraphInputs<Declared extends Record<string, ArrayDeclaration>> = {
  readonly [Name in keyof Declared]: GraphValue<Declared[Name]["dtype"]>;
};

/** What to write for JavaScript's statements. */
export const graphAdvice: Advice = {
  branch: "p.select(a, b)",
  loop: "loop a fixed number of times, and keep what is finished with p.select(a, b)",
};

/** Makes the arrays that come from no other. */
export class GraphBuilder {
  readonly #body: Region;
  readonly #elementsOf: (tensor: Tensor) => Elements;

  /** @internal */
  constructor(body: Region, taken: TakenTensors = new TakenTensors()) {
    this.#elementsOf = taken.reader();
    this.#body = body;
  }

  /** The tensor's elements, as they were when the model's function first gave it. */
  constant<D extends DType>(tensor: Tensor<D>): GraphValue<D> {
    if (!(tensor instanceof Tensor))
      refuse(`expected a Tensor, not ${tensor}`, "graph.from(…) takes a list of numbers");
    return constantIn(this.#body, this.#elementsOf(tensor), tensor.shape);
  }

  /** From values in row-major order. */
  from<D extends DType>(dtype: D, shape: readonly number[], values: ArrayLike<Literal>): GraphValue<D> {
    if (values.length !== productOf(checkShape(shape))) {
      refuse(`the shape ${formatShape(shape)} takes ${elementCount(shape)} values, but ${values.length} were given`);
    }
    return constantIn(this.#body, Elements.from(checkElement(dtype), values), shape);
  }

  full<D extends DType>(dtype: D, shape: Shape, value: Literal | Symbolic): GraphValue<D> {
    checkElement(dtype);
    const element = value instanceof Symbolic ? sizeAs(value, dtype) : scalarOf(value, dtype);
    return new GraphValue(uniform(endOf(this.#body), dtype, checkShape(shape), element));
  }

  /**
   * Runs a tile or block kernel as a node. An in-out array stays as it is, and the call gives what the kernel makes of it. That
   * takes no copy if nothing else reads the array.
   */
  call<P extends Declarations>(kernel: Kernel<P>, args: CallArguments<P>): CallResults<P> {
    return callIn(this.#body, kernel as unknown as Kernel, args) as CallResults<P>;
  }

  /** 0, 1, … up to but not including `count`. */
  arange(count: Size): GraphValue<typeof i64> {
    return new GraphValue(positions(endOf(this.#body), checkShape([count])));
  }
}

entryPoints(GraphBuilder.prototype);

/** A splat, if all the elements are alike. */
export function constantIn<D extends DType>(body: Region, elements: Elements, shape: Shape): GraphValue<D> {
  const [{ dtype }, builder] = [elements, endOf(body)];
  if (elements.isUniform) return new GraphValue(uniform(builder, dtype, checkShape(shape), elements.values(1)[0] ?? 0));
  return new GraphValue(builder.value(graph.Constant, { elements }, new ArrayType(dtype, checkShape(shape))));
}

type Named<Thing> = readonly (readonly [name: string, thing: Thing])[];

/** `buildGraph` for lists, which keep their order whatever the names are. */
export function assembleGraph(
  symbol: string,
  inputs: Named<ArrayDeclaration>,
  define: (inputs: readonly GraphValue[], body: Region) => Named<GraphValue>,
  location?: Location,
): graph.GraphOp {
  const fields = { version: graph.formatVersion, symbol, inputs: inputs.map(([name]) => name), outputs: [] } as const;
  const root = graph.Graph.create(fields, [], location);
  const types = inputs.map(([, { dtype, shape }]) => new ArrayType(checkElement(dtype), checkShape(shape)));
  const outputs = define(
    types.map((type, at) => new GraphValue(root.body.addArgument(type, fields.inputs[at]))),
    root.body,
  );
  const values = outputs.map(([name, output]) =>
    output instanceof GraphValue && output.toValue().region === root.body
      ? output.toValue()
      : refuse(`the output ${JSON.stringify(name)} is not a value of this graph`),
  );
  root.update({ outputs: outputs.map(([name]) => name) });
  endOf(root.body).create(flow.Yield, { values });
  eliminateDeadCode(root);
  return root;
}

export const buildGraph: <const Declared extends Record<string, ArrayDeclaration>>(
  name: string,
  inputs: Declared,
  define: (inputs: GraphInputs<Declared>, graph: GraphBuilder) => Readonly<Record<string, GraphValue>>,
  taken?: TakenTensors,
) => graph.GraphOp = entryPoint((name, inputs, define, taken) => {
  const names = Object.keys(inputs);
  const defineByName = (values: readonly GraphValue[], body: Region): Named<GraphValue> => {
    const named = Object.fromEntries(values.map((value, at) => [names[at], value])) as Parameters<typeof define>[0];
    const builder = new GraphBuilder(body, taken);
    const outputs = watching(graphAdvice, () => callUsers("a graph's function", define, named, builder));
    if (outputs instanceof GraphValue || Object.keys(outputs ?? {}).length === 0) {
      refuse("a graph's function returns its outputs by name", "as in ({ x }) => ({ y: x.exp() })");
    }
    return Object.entries(outputs);
  };
  return assembleGraph(name, Object.entries(inputs), defineByName, callerLocation());
}, "buildGraph");
