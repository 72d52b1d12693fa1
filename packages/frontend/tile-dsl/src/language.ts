import { type KernelMaker, kernelAdvice, kernelMaker, pipelined, variable, vocabulary } from "@frontend/tracer";
import { copy, shared } from "./buffers.ts";
import { gemm, scaledGemm } from "./gemm.ts";
import { lowerToBlockLevel } from "./lower.ts";
import { parallel } from "./parallel.ts";

/** Defines a kernel in the tile language. The body is traced at the first call. */
export const kernel: KernelMaker = kernelMaker(lowerToBlockLevel, kernelAdvice("T"));

/** The same for the kernels that ship in the bundle, which is too large to parse at every start. */
export const libraryKernel: KernelMaker = kernelMaker(lowerToBlockLevel);

/** The words of the tile language. */
export const T = vocabulary({ shared, fragment: variable, copy, gemm, scaledGemm, pipelined, parallel });
