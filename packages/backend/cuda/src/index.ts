export { cudaTargetNames, isCudaTarget } from "./architectures.ts";
export * from "./device/index.ts";
export { exportCuda, generateCuda } from "./generate.ts";
export { cudaDialect } from "./instructions/dialect.ts";
export { accumulatorFragment, aFragment, bFragment } from "./instructions/matrix.ts";
export { cudaTarget } from "./target.ts";
