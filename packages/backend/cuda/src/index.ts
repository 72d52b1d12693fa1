export * from "./device/index.ts";
export { generateCuda } from "./generate.ts";
export { cudaDialect } from "./instructions/ops.ts";
export { cudaTarget, cudaTargetNames } from "./target.ts";
