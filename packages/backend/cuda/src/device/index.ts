export { countCards, nvrtc, whyNoNvrtc } from "./libraries.ts";
export { compileCuda, compileCudaAsync, compileGenerated, optionsFor } from "./nvrtc.ts";
export {
  type CudaDevice,
  cudaDevice,
  cudaDeviceImitating,
  cudaToolchain,
  describeCudaCard,
  whyNoCuda,
} from "./open.ts";
export { exportCudaToPytorch } from "./pytorch.ts";
export { reportFor } from "./report.ts";
