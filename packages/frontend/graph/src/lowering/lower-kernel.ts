/** From one fused group to a block program. */

import { eliminateCommonSubexpressions, eliminateDeadCode, type Value, verify } from "@core/ir";
import { factsOf, rowMajorStrides, type TargetInfo, type Variant } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { Call, type CallOp, Cumsum, type KernelOp, Matmul, Reduce, Scatter } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { isProduct, isRowProduct } from "../fusion/memory-views.ts";
import type { KernelLibrary } from "../library.ts";
import { flatArgument, type KernelArgument } from "./kernel-argument.ts";
import { lowerProducts } from "./products.ts";
import { rowProducts, weightsOf } from "./row-products.ts";
import { byRows, cumsum, pointwise, reducesInTurn, type Site, scatter } from "./schedules.ts";

export interface LoweredKernel {
  readonly program: block.ProgramOp;
  readonly args: readonly KernelArgument[];
  readonly variant: Variant;
}

export function hasRowProducts({ body }: KernelOp): boolean {
  const products = body.operations.filter(isProduct);
  return products.length > 0 && products.every(isRowProduct);
}

/** The name of a kernel's schedule, and what writes it. */
export function scheduleOf(kernel: KernelOp): readonly [name: string, write: (site: Site) => void] {
  const last = kernel.body.terminator.operands[0].producer;
  if (hasRowProducts(kernel)) return ["row_product", (site) => rowProducts(site, kernel)];
  if (last?.is(Cumsum)) return ["cumsum", (site) => cumsum(site, last)];
  if (last?.is(Scatter)) return ["scatter", (site) => scatter(site, kernel, last)];
  if (kernel.findAll(Reduce).length > 0 && !reducesInTurn(kernel)) return ["rows", (site) => byRows(site, kernel)];
  return ["pointwise", (site) => pointwise(site, kernel)];
}

function lowerPlainly(kernel: KernelOp, target: TargetInfo): Omit<LoweredKernel, "variant"> {
  const count = kernel.buffers.length;
  const flat = [...kernel.buffers, ...kernel.results].map((value, slot) => flatArgument(slot, arrayType(value)));
  const args = [...flat, ...kernel.findAll(Matmul).map(weightsOf)];
  const parameters = args.map(({ dtype, shape, slot }, at) => {
    const role = slot < count ? "input" : "output";
    return { kind: "tensor", name: `${role}${at}`, dtype, shape, role, zeroed: false } as const;
  });
  const [name, write] = scheduleOf(kernel);
  const program = block.createProgram({ name, parameters, sizes: [] });
  const tensors = program.body.arguments;
  write({
    program,
    target,
    tensors: new Map(kernel.body.arguments.map((buffer, at) => [buffer, tensors[at]])),
    outputs: tensors.slice(count, flat.length),
    weights: tensors.slice(flat.length),
  });
  eliminateCommonSubexpressions(program);
  eliminateDeadCode(program);
  verify(program);
  return { program, args };
}

function lowerCall(kernel: KernelOp, { callee, arrays }: CallOp, target: TargetInfo): Omit<LoweredKernel, "variant"> {
  const args = callee.parameters.map((parameter): KernelArgument => {
    const [shape, result] = [parameter.shape.map(Number), callee.given.indexOf(parameter)];
    const slot = result < 0 ? arrays[callee.taken.indexOf(parameter)].position : kernel.buffers.length + result;
    return { slot, dtype: parameter.dtype, shape, strides: rowMajorStrides(shape), offset: 0 };
  });
  return { program: callee.programFor(target), args };
}

/** The results that a user's kernel expects to find filled: with a buffer's elements, or else with zeros. */
export function preloadsOf({ body: { first: call }, buffers, results }: KernelOp): { result: Value; from?: Value }[] {
  if (!call?.is(Call)) return [];
  const { given, taken } = call.callee;
  return given.flatMap((parameter, at) => {
    if (parameter.role === "inout")
      return { result: results[at], from: buffers[call.arrays[taken.indexOf(parameter)].position] };
    return parameter.zeroed ? { result: results[at] } : [];
  });
}

export interface LoweringOptions {
  readonly fastMath: boolean;
  /** For each of the kernel's buffers, whether it is a weight. */
  readonly weights?: readonly boolean[];
}

export function lowerKernel(
  kernel: KernelOp,
  library: KernelLibrary,
  target: TargetInfo,
  { fastMath, weights = [] }: LoweringOptions,
): LoweredKernel {
  const [call] = kernel.findAll(Call);
  const needsLibrary = kernel.body.operations.some(isProduct) && !hasRowProducts(kernel);
  const { program, args } = call
    ? lowerCall(kernel, call, target)
    : needsLibrary
      ? lowerProducts(kernel, library, target)
      : lowerPlainly(kernel, target);
  // A user's kernel says for itself how exact it must be.
  const options = { ...program.options, ...(call ? {} : { fastMath }), earlyLaunch: true };
  const settled = program.parameters.filter((_, at) => weights[args[at].slot]).map(({ name }) => name);
  program.attributes = { ...program.attributes, options, settled };
  return { program, args, variant: args.map((view) => factsOf(view, view.dtype.bits / 8)) };
}
