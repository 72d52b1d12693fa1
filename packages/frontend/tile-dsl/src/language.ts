import { type KernelMaker, kernelMaker, vocabulary } from "@dialect/gpu-layout/lang";
import { copy, fragment, shared } from "./buffers.ts";
import { gemm } from "./gemm.ts";
import { parallel, pipelined } from "./loops.ts";
import { lowerToBlockLevel } from "./lower.ts";

/** Defines a kernel in the tile language. The body is traced at the first call. */
export const kernel: KernelMaker = kernelMaker(lowerToBlockLevel);

/** The words of the tile language. */
export const T = vocabulary({ shared, fragment, copy, gemm, pipelined, parallel });
