/** Kernels as block text, the format that users may store. */
import { print, Refusal } from "@core/ir";
import { block, type Target } from "@dialect/gpu-layout";
import { type Declarations, isKernel, type Kernel, kernelFromProgram, type SizesOf } from "@frontend/tracer";
import { targetNamed } from "./backends.ts";

export function programOf(kernel: unknown, target: Target, sizes: object = {}): block.ProgramOp {
  if (!isKernel(kernel))
    throw new Refusal("this is not a kernel", {
      notes: ["call a factory, as in matmul(), and ask a tunable for untuned or kernelFor"],
    });
  return kernel.program(target, sizes as Record<string, number>);
}

/**
 * The block text of a kernel of either language, which later versions also read. The kernel is traced for `target`, since it may
 * choose its tiles by that. `sizes` must give the static sizes.
 */
export function printKernel<P extends Declarations>(
  kernel: Kernel<P>,
  target: string,
  sizes?: Partial<SizesOf<P>>,
): string {
  return print(programOf(kernel, targetNamed(target), sizes));
}

/** The kernel of one block program's text. `file` is where refusals say that the text lies. */
export function parseKernel(text: string, file?: string): Kernel {
  return kernelFromProgram(block.parseProgram(text, file));
}
