import { cudaTarget, cudaTargetNames, exportCuda, exportCudaToPytorch } from "@backend/cuda";
import type { Declarations, Kernel, SizesOf } from "@frontend/tracer";
import { programOf } from "../kernel-text.ts";

/** The names of the targets, such as `sm_90a`. */
export const cudaTargets: readonly string[] = cudaTargetNames;

/**
 * A kernel and its C launcher as one file for nvcc, as `tilewright compile --output FILE.cu` writes it. It needs no card and no
 * compiler. `sizes` must give the static sizes.
 */
export function cudaSource<P extends Declarations>(
  kernel: Kernel<P>,
  target: string,
  sizes?: Partial<SizesOf<P>>,
): string {
  const known = cudaTarget(target);
  return exportCuda(programOf(kernel, known, sizes), known);
}

/** A kernel as a module that registers an operator of PyTorch, as `--output FILE.py` writes it. It needs NVRTC, but no card. */
export function pytorchModule<P extends Declarations>(
  kernel: Kernel<P>,
  target: string,
  sizes?: Partial<SizesOf<P>>,
): string {
  const known = cudaTarget(target);
  return exportCudaToPytorch(programOf(kernel, known, sizes), known);
}
