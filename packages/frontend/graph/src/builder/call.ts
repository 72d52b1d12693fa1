/** A user's own kernel as a node of a graph. */
import { Refusal, type Region, refuse, type Scalar } from "@core/ir";
import { argumentsInBytes, binder, type Device, inBytes, Storage, Tensor } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { type Arguments, type Declarations, isKernel, type Kernel, type Outputs } from "@frontend/tracer";
import { Callee } from "../dialect/callee.ts";
import { Call } from "../dialect/ops.ts";
import { endOf } from "./emit.ts";
import { GraphValue } from "./value.ts";

type InGraph<Given> = Given extends Tensor<infer D> ? GraphValue<D> : Given;

/** What a kernel takes, with arrays of the graph for its tensors. The graph makes its outputs. */
export type CallArguments<P extends Declarations> = string extends keyof P
  ? Readonly<Record<string, GraphValue | number | bigint | boolean>>
  : {
      readonly [Name in keyof Arguments<P>]: P[Name & keyof P]["role"] extends "output"
        ? Exclude<Arguments<P>[Name], Tensor>
        : InGraph<Arguments<P>[Name]>;
    };

/** A kernel's outputs, and what its in-out arrays have become. */
export type CallResults<P extends Declarations> = { readonly [Name in keyof Outputs<P>]: InGraph<Outputs<P>[Name]> };

class NoMemory extends Storage {
  protected free(): void {}
}

/** Holds tensors that have a shape and no elements, so that the checks of any other call serve here too. */
const nowhere = { allocate: (bytes: number): Storage => new NoMemory(nowhere, bytes), fill() {} } as unknown as Device;

/** The flat list of a launch's arguments. */
function bind(kernel: Kernel, args: Readonly<Record<string, unknown>>): readonly (Tensor | Scalar)[] {
  const standIns = Object.entries(args).map(([name, given]) => {
    const parameter = kernel.signature.parameters.find((each) => each.name === name);
    if (parameter?.kind === "tensor" && parameter.role === "output")
      refuse(`${name} is an output, which the call gives`);
    if (given instanceof Tensor)
      refuse(`${name} is a Tensor, and not an array of the graph`, "graph.constant(…) makes one");
    return [name, given instanceof GraphValue ? Tensor.empty(given.dtype, given.shape, nowhere) : given];
  });
  try {
    return binder(kernel.signature)(Object.fromEntries(standIns), nowhere).args;
  } catch (error) {
    if (error instanceof Refusal) refuse(error.reason, ...error.notes);
    throw error;
  }
}

export function callIn(
  body: Region,
  kernel: Kernel,
  args: Readonly<Record<string, unknown>>,
): Record<string, GraphValue> {
  if (!isKernel(kernel) || typeof args !== "object" || args === null)
    refuse("write graph.call(kernel, { name: array })");
  const { name, parameters, sizes } = inBytes(kernel.signature);
  const bound = argumentsInBytes(kernel.signature)(bind(kernel, args));
  const names = [...parameters.map((parameter) => parameter.name), ...sizes];
  const values = Object.fromEntries(
    bound.flatMap((value, at) => (value instanceof Tensor ? [] : [[names[at], value] as const])),
  );
  const tensors = parameters.flatMap((parameter, at) =>
    parameter.kind === "tensor" ? { ...parameter, shape: (bound[at] as Tensor).shape } : [],
  );
  const extents = Object.fromEntries(sizes.map((size) => [size, Number(values[size])]));
  const callee = new Callee(name, tensors, (target) => block.withValues(kernel.program(target, extents), values));
  const arrays = callee.taken.map((parameter) =>
    (args[parameter.name] as GraphValue).bitcast(parameter.dtype).toValue(),
  );
  if (arrays.some(({ region }) => region !== body)) refuse(`${name} is given an array of another graph`);
  if (callee.given.length === 0) refuse(`${name} has no output, so a graph has no use for it`);
  const { results } = endOf(body).create(Call, { arrays, callee });
  return Object.fromEntries(
    callee.given.map((parameter, at) => {
      const declared = kernel.signature.parameters[names.indexOf(parameter.name)];
      return [parameter.name, new GraphValue(results[at].named(parameter.name)).bitcast(declared.dtype)];
    }),
  );
}
