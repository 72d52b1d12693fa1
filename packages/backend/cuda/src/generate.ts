import { type Generate, generatorFor } from "@dialect/gpu-layout";
import { cudaLanguage } from "./source/language.ts";

/** A block program as CUDA source, with the plan by which the host launches its kernels. */
export const generateCuda: Generate = generatorFor(cudaLanguage);
