/** From one fused group to a block program. */

import { eliminateCommonSubexpressions, eliminateDeadCode, Value, verify } from "@core/ir";
import { factsOf, rowMajorStrides, type TargetInfo, type TensorParameter, type Variant } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { type Callee, positionIn, tensorsOf, typeOf } from "../dialect/callee.ts";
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

const writtenBy = ({ given }: Callee, program: block.ProgramOp): TensorParameter[] => [
  ...given,
  ...tensorsOf(program).filter(({ role }) => role === "scratch"),
];

function lowerCall(kernel: KernelOp, { callee, arrays }: CallOp, target: TargetInfo): Omit<LoweredKernel, "variant"> {
  const program = callee.programFor(target);
  const written = writtenBy(callee, program);
  const args = tensorsOf(program).map((parameter): KernelArgument => {
    const [shape, result] = [parameter.shape.map(Number), positionIn(written, parameter)];
    const slot = result < 0 ? arrays[positionIn(callee.taken, parameter)].position : kernel.buffers.length + result;
    return { slot, dtype: parameter.dtype, shape, strides: rowMajorStrides(shape), offset: 0 };
  });
  return { program, args };
}

/** What a user's kernel expects to find in a result: a buffer's elements, or else zeros. */
interface Preload {
  readonly result: Value;
  readonly from?: Value;
}

export interface Written {
  /** The kernel's results, and then any scratch of a user's kernel. */
  readonly written: readonly Value[];
  readonly preloads: readonly Preload[];
}

export function writtenIn(kernel: KernelOp, target: TargetInfo): Written {
  const [{ buffers, results }, call] = [kernel, kernel.body.first];
  if (!call?.is(Call)) return { written: results, preloads: [] };
  const { callee, arrays } = call;
  const parameters = writtenBy(callee, callee.programFor(target));
  const scratch = parameters
    .slice(results.length)
    .map((parameter) => new Value(kernel, typeOf(parameter), parameter.name));
  const written = [...results, ...scratch];
  const preloads = parameters.flatMap((parameter, at) => {
    if (parameter.role === "inout")
      return { result: written[at], from: buffers[arrays[positionIn(callee.taken, parameter)].position] };
    return parameter.zeroed ? { result: written[at] } : [];
  });
  return { written, preloads };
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
