/** The tracer, on which the kernel languages are built. */

// What a language is made of.
export { allocateShared, buildWindow, checkWritable, fillFor, hasWindow, read, write } from "./access.ts";
export { adaptive } from "./adaptive.ts";
export { B, blockKernel } from "./block-language.ts";
export { callerLocation, callOption, callUsers, entryPoint, entryPoints, onBehalfOf, refuse } from "./caller.ts";
// What a language passes on to its users.
export type { GridOptions, Range, SerialOptions, VariablesFor } from "./control.ts";
export { pipelined } from "./control.ts";
export { conform } from "./elementwise.ts";
export {
  asKernel,
  isKernel,
  type Kernel,
  type KernelMaker,
  kernelAdvice,
  kernelFromProgram,
  kernelMaker,
} from "./kernel.ts";
export type { HostArray, KernelOptions, SizesOf } from "./kernel-options.ts";
export type * from "./library.ts";
export { type Advice, type Traits, traits, watching } from "./logic/index.ts";
export { tracedLoop } from "./loop.ts";
export { checkOptions, type Option, option, optionsOf } from "./options.ts";
export type { Arguments, Declaration, Declarations, KernelSignature, Outputs, StaticSize } from "./parameters.ts";
export { whole } from "./placement.ts";
export type { Descriptor, Pointer } from "./pointer.ts";
export { type ProductOptions, productOperands } from "./product.ts";
export { checkDType, type Literal, promote, scalarOf } from "./promotion.ts";
export { compareWithReference, exampleArguments, sizesIn, toleranceOf } from "./reference.ts";
export type { Barrier, Barriers } from "./schedule.ts";
export { checkAxis, checkShape, commonShape, formatShape, type Shape, sameShape } from "./shapes.ts";
export { refuseSubscripts } from "./subscripts.ts";
export { here } from "./trace.ts";
export { type Index, type Operand, type ReadOptions, readOptions, Tile, Traced, View } from "./traced.ts";
export { variable } from "./variable.ts";
export { type Vocabulary, vocabulary } from "./vocabulary.ts";
export { eliminateDeadCodeButWaits } from "./waits.ts";
