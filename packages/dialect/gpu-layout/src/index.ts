export * as block from "./block/index.ts";
export * from "./layout/distributed.ts";
export * from "./layout/extent.ts";
export * from "./layout/layout.ts";
export * from "./layout/spread.ts";
export type * from "./target.ts";
export * from "./thread/launch-plan.ts";
export * as thread from "./thread/ops.ts";
