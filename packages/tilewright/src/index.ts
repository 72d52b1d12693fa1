export { device } from "./devices.ts";
export * from "./subpaths/block.ts";
export * from "./subpaths/cpu.ts";
export * from "./subpaths/graph.ts";
export * from "./subpaths/ir.ts";
export * from "./subpaths/runtime.ts";
export * from "./subpaths/tile.ts";
export { type Tunable, type Tuned, type TuneOptions, tunable } from "./tunable.ts";
