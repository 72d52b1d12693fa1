import { type block, exportKernel, type Generate, generatorFor, type Target } from "@dialect/gpu-layout";
import { cudaHost } from "./source/host.ts";
import { cudaLanguage } from "./source/language.ts";

/** A block program as CUDA source, with the plan by which the host launches its kernels. */
export const generateCuda: Generate = generatorFor(cudaLanguage);

/** The same as a file for nvcc, with a C function that launches it. */
export const exportCuda = (program: block.ProgramOp, target: Target): string =>
  exportKernel(program, target, cudaLanguage, cudaHost);
