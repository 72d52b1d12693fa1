export { B, blockKernel } from "./language.ts";
export type { Descriptor, Pointer } from "./pointer.ts";
export type { Barrier, Barriers } from "./schedule.ts";
