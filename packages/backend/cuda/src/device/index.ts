export { countCards, nvrtc, whyNoNvrtc } from "./libraries.ts";
export { compileCuda, compileCudaAsync, optionsFor } from "./nvrtc.ts";
export {
  type CudaDevice,
  cudaDevice,
  cudaDeviceImitating,
  cudaToolchain,
  describeCudaCard,
  whyNoCuda,
} from "./open.ts";
export { reportFor } from "./report.ts";
