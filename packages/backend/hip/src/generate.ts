import { type Generate, generatorFor } from "@dialect/gpu-layout";
import { hipLanguage } from "./source/language.ts";

/** A block program as HIP source, with the plan by which the host launches its kernels. */
export const generateHip: Generate = generatorFor(hipLanguage);
