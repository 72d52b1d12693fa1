export { CpuDevice, cpu } from "./device/device.ts";
export * from "./simulator/index.ts";
