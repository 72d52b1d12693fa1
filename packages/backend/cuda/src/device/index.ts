export type { CudaDevice } from "./cuda-device.ts";
export { whyNoNvrtc } from "./libraries.ts";
export { type CompiledCuda, compileCuda, compileCudaAsync, optionsFor } from "./nvrtc.ts";
export { cudaDevice, cudaDeviceImitating, whyNoCuda } from "./open.ts";
export type { KernelResources } from "./ptxas-log.ts";
export type { CudaEvent, CudaGraph, CudaStream } from "./queue.ts";
export { reportFor } from "./report.ts";
