export * as tile from "./dialect.ts";
export type { GemmOptions } from "./gemm.ts";
export { kernel, T } from "./language.ts";
export type { PipelinedOptions } from "./loops.ts";
export { lowerToBlockLevel } from "./lower.ts";
