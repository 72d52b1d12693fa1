export type { GraphOperand } from "./arithmetic.ts";
export { type ArrayDeclaration, buildGraph, type GraphBuilder, type GraphInputs } from "./build.ts";
export type { ConvolutionOptions } from "./convolution.ts";
export { sizes } from "./sizes.ts";
export { TakenTensors } from "./taken-tensors.ts";
export type { GraphValue } from "./value.ts";
