export { cpu } from "@backend/cpu";
export {
  bf16,
  bool,
  type DType,
  f8e4m3,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f16,
  f32,
  f64,
  i8,
  i16,
  i32,
  i64,
  index,
  Refusal,
  u8,
  u16,
  u32,
  u64,
} from "@core/ir";
export { type Device, type Report, readNpy, readSafetensors, Tensor, writeNpy, writeSafetensors } from "@core/runtime";
export type {
  Declaration,
  HostArray,
  Index,
  Kernel,
  KernelOptions,
  Operand,
  StaticSize,
  Tile,
  Traced,
  View,
} from "@dialect/gpu-layout/lang";
export {
  adaptive,
  B,
  type Barrier,
  type Barriers,
  blockKernel,
  type Descriptor,
  type Pointer,
} from "@dialect/gpu-layout/lang";
export type { GraphBuilder, GraphValue, Model, RunOptions } from "@frontend/graph";
export { kernel, T } from "@frontend/tile-dsl";
export { device } from "./devices.ts";
export { graphModel, type LoadOptions, loadModel } from "./models.ts";
export { type Tunable, type Tuned, type TuneOptions, tunable } from "./tunable.ts";
