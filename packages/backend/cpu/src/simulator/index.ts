export { type Addressing, addressing } from "./addressing.ts";
export { SimulatorDevice, simulatorDevice } from "./device.ts";
export * from "./finding.ts";
export * from "./instruction-set.ts";
export type { SimulatorOptions } from "./kernel.ts";
export * from "./machine.ts";
export { Cells, copyBytes, decodingTable, type GlobalTensor, type Memory, type Span } from "./memory.ts";
export * from "./observer.ts";
export { liveFuture } from "./thread-instructions.ts";
