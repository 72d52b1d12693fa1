import { type block, exportKernel, type Generate, generatorFor, type Target } from "@dialect/gpu-layout";
import { architectureNamed } from "./hardware/architecture.ts";
import { hipHost } from "./source/host.ts";
import { hipLanguage } from "./source/language.ts";

/** A block program as HIP source, with the plan by which the host launches its kernels. */
export const generateHip: Generate = (program, variant, target) =>
  generatorFor(hipLanguage(architectureNamed(target.name)))(program, variant, target);

/** The same as a file for hipcc, with a C function that launches it. */
export const exportHip = (program: block.ProgramOp, target: Target): string =>
  exportKernel(program, target, hipLanguage(architectureNamed(target.name)), hipHost);
