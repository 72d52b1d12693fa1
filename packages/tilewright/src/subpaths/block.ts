/** The block language, what both languages share, and kernels as block text. */

export { B, type Barrier, type Barriers, blockKernel, type Descriptor, type Pointer } from "@frontend/block-dsl";
export {
  adaptive,
  type Declaration,
  type HostArray,
  type Index,
  type Kernel,
  type KernelOptions,
  type Operand,
  type StaticSize,
  type Tile,
  type Traced,
  type View,
} from "@frontend/tracer";
export { parseKernel, printKernel } from "../kernel-text.ts";
