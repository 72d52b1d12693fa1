export { CpuDevice, cpu } from "./device/device.ts";
