/** A kernel that is one call of a user's own. Its program is there already, and only its tensors need places. */
import { print, Value } from "@core/ir";
import { rowMajorStrides, type TargetInfo, type TensorParameter } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { positionIn, tensorsOf, typeOf } from "../dialect/callee.ts";
import type { CallOp, KernelOp } from "../dialect/ops.ts";
import type { KernelArgument } from "./kernel-argument.ts";
import type { Lowering } from "./lower-kernel.ts";

export function callLowering(kernel: KernelOp, { callee, arrays }: CallOp, target: TargetInfo): Lowering {
  const program = callee.programFor(target);
  const parameters = tensorsOf(program);
  const scratch = parameters.filter(({ role }) => role === "scratch");
  const changed = [...callee.given, ...scratch];
  const written = [...kernel.results, ...scratch.map((each) => new Value(kernel, typeOf(each), each.name))];
  const slotRead = (parameter: TensorParameter): number => arrays[positionIn(callee.taken, parameter)].position;
  const args = parameters.map((parameter): KernelArgument => {
    const [shape, result] = [parameter.shape.map(Number), positionIn(changed, parameter)];
    const slot = result < 0 ? slotRead(parameter) : kernel.buffers.length + result;
    return { slot, dtype: parameter.dtype, shape, strides: rowMajorStrides(shape), offset: 0 };
  });
  const preloads = changed.flatMap((parameter, at) => {
    if (parameter.role === "inout") return { result: written[at], from: kernel.buffers[slotRead(parameter)] };
    return parameter.zeroed ? { result: written[at] } : [];
  });
  const text = `${arrays.map(({ position }) => position)} ${print(program)}`;
  return {
    text,
    work: text,
    asserts: program.findAll(block.Assert).length > 0,
    written,
    preloads,
    write: () => ({ program, args, sizes: [], scratch: [] }),
  };
}
