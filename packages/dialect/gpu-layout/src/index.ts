export * as block from "./block/index.ts";
export * from "./layout/distributed.ts";
export * from "./layout/extent.ts";
export * from "./layout/layout.ts";
export * from "./layout/spread.ts";
