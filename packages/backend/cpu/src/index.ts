export { CpuDevice, cpu } from "./device/device.ts";
export { ReferenceDevice, reference } from "./reference/device.ts";
export * from "./simulator/index.ts";
