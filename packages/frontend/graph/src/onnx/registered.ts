/** The operators that a user brings: a kernel as it is, or a function that builds on the graph. */
import { Refusal, refuse } from "@core/ir";
import { isIncoming } from "@core/runtime";
import { callOption, isKernel, type Kernel } from "@frontend/tracer";
import { type GraphBuilder, graphAdvice } from "../builder/build.ts";
import { GraphValue } from "../builder/value.ts";
import { UsersRefusal } from "../concerning.ts";
import type { AttributeValue } from "./format/model.ts";
import { operators } from "./operator-table.ts";
import { asTensor, type Operator, type OperatorTable } from "./operators/operator.ts";

/** A node's attributes. One number is a list of one. */
export type NodeAttributes = Readonly<Record<string, readonly number[] | string | undefined>>;

/** Gives a node's outputs, in order. An optional input that the node leaves out is undefined, and so may be an output that it does not name. */
export type OperatorFunction = (
  inputs: readonly GraphValue[],
  attributes: NodeAttributes,
  graph: GraphBuilder,
) => readonly (GraphValue | undefined)[];

/** Kernels of different parameters have no more than this in common. */
type AnyKernel = { readonly withOptions: unknown };

/** By `domain.Type`, or by the type alone for one of ONNX's own, which it then replaces. */
export type RegisteredOperators = Readonly<Record<string, OperatorFunction | AnyKernel>>;

function plain(name: string, value: AttributeValue): NodeAttributes[string] {
  if (value.kind === "floats") return value.floats;
  if (value.kind === "integers") return value.integers.map(Number);
  return value.kind === "text"
    ? value.text
    : refuse(`the attribute ${JSON.stringify(name)} is neither numbers nor text`);
}

/** The node's inputs and outputs are the kernel's tensors in order, and its attributes are scalars and sizes by name. */
const calling =
  (kernel: Kernel): OperatorFunction =>
  (inputs, attributes, graph) => {
    const { name, parameters } = kernel.signature;
    const taken = parameters.filter((each) => each.kind === "tensor" && isIncoming(each));
    if (inputs.length !== taken.length) refuse(`it has ${inputs.length} inputs, and ${name} takes ${taken.length}`);
    const omitted = taken.find((_, at) => !inputs[at]);
    if (omitted)
      refuse(
        `it leaves out the input ${omitted.name} of ${name}`,
        "register a function, which is given undefined for that input",
      );
    const scalars = Object.entries(attributes).map(([key, given]) => [
      key,
      Array.isArray(given) && given.length === 1 ? given[0] : given,
    ]);
    return Object.values(
      graph.call(kernel, Object.fromEntries([...scalars, ...taken.map((each, at) => [each.name, inputs[at]])])),
    );
  };

const usersOwn =
  (define: OperatorFunction): OperatorFunction =>
  (...args) => {
    try {
      return callOption(graphAdvice, "an operator's function", define, ...args);
    } catch (error) {
      throw error instanceof Refusal ? new UsersRefusal(error.reason, error) : error;
    }
  };

function operatorOf(define: OperatorFunction): Operator {
  return {
    statesTypes: true,
    apply(inputs, given, { graph }) {
      const attributes = Object.fromEntries([...given].map(([name, value]) => [name, plain(name, value)]));
      const arrays = inputs.slice(0, inputs.findLastIndex(Boolean) + 1).map((input) => input && asTensor(input));
      // Only its author knows which of an operator's inputs are optional, so the type marks none.
      const outputs = define(arrays as GraphValue[], attributes, graph);
      const areArrays =
        Array.isArray(outputs) && outputs.every((output) => output === undefined || output instanceof GraphValue);
      return areArrays ? outputs : refuse("the function that is registered for it must return a list of arrays");
    },
  };
}

/** ONNX's operators, and those. */
export const operatorsWith = (registered: RegisteredOperators = {}): OperatorTable => ({
  ...operators,
  ...Object.fromEntries(
    Object.entries(registered).map(([name, given]) => [
      name,
      operatorOf(isKernel(given) ? calling(given) : usersOwn(given as OperatorFunction)),
    ]),
  ),
});
