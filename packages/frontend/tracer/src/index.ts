/** The tracer, on which the kernel languages and the graph's builder are built. */

export { callOption, callUsers, entryPoint, entryPoints } from "./calls/entry-points.ts";
export { refuseSubscripts } from "./calls/subscripts.ts";
export { adaptive } from "./kernel/adaptive.ts";
export {
  asKernel,
  isKernel,
  type Kernel,
  type KernelMaker,
  kernelAdvice,
  kernelFromProgram,
  kernelMaker,
} from "./kernel/kernel.ts";
export type { HostArray, KernelOptions, SizesOf } from "./kernel/kernel-options.ts";
export type * from "./kernel/library.ts";
export type {
  Arguments,
  Declaration,
  Declarations,
  KernelSignature,
  Outputs,
  StaticSize,
} from "./kernel/parameters.ts";
export { type Body, declarations } from "./kernel/parameters.ts";
export { compareWithReference, exampleArguments, sizesIn, toleranceOf } from "./kernel/reference.ts";
export { eliminateDeadCodeButWaits } from "./kernel/waits.ts";
export { type Advice, type Traits, traits, watching } from "./logic/index.ts";
export { buildWindow, checkWritable, hasWindow } from "./values/access.ts";
export { termOf } from "./values/arithmetic.ts";
export { converted, copyWindows, gathered, read, sharedBuffer, write } from "./values/elements.ts";
export { checkPredicate, conform, select } from "./values/elementwise.ts";
export { iota } from "./values/iota.ts";
export { checkOptions, type Option, option, optionsOf } from "./values/options.ts";
export { whole } from "./values/placement.ts";
export { checkDType, commonType, type Literal, promote, scalarOf } from "./values/promotion.ts";
export {
  broadcast,
  checkShape,
  commonShape,
  formatShape,
  rearrange,
  type Shape,
  sameShape,
  shapeOf,
  typeFor,
} from "./values/shapes.ts";
export { currentTrace, here } from "./values/trace.ts";
export {
  type Index,
  indexOf,
  type Operand,
  type ReadOptions,
  readOptions,
  Tile,
  Traced,
  View,
} from "./values/traced.ts";
export { variable } from "./values/variable.ts";
export type { GridOptions, Range, SerialOptions, VariablesFor } from "./words/control.ts";
export { pipelined } from "./words/control.ts";
export { tracedLoop } from "./words/loop.ts";
export { overBatch, type ProductOptions, productOperands } from "./words/product.ts";
export { type ScaledProductOptions, scaledProduct } from "./words/scaled-product.ts";
export { type Addresses, Addressing, scatter } from "./words/scatter.ts";
export { sharedLayout } from "./words/stated-layout.ts";
export { type Vocabulary, vocabulary } from "./words/vocabulary.ts";
