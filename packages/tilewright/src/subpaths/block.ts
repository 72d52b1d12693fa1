/** The block language, what both languages share, and kernels as block text. */
export {
  adaptive,
  B,
  type Barrier,
  type Barriers,
  blockKernel,
  type Declaration,
  type Descriptor,
  type HostArray,
  type Index,
  type Kernel,
  type KernelOptions,
  type Operand,
  type Pointer,
  type StaticSize,
  type Tile,
  type Traced,
  type View,
} from "@dialect/gpu-layout/lang";
export { parseKernel, printKernel } from "../kernel-text.ts";
