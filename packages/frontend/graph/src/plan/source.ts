import type { DType } from "@core/ir";
import type { Tensor } from "@core/runtime";
import type { GraphOp } from "../dialect/ops.ts";
import { Elements } from "../dialect/types.ts";
import type { Shape } from "../sizes/shape.ts";

export interface InputInfo {
  readonly name: string;
  readonly dtype: DType;
  /** An extent may be the name of a size, or undefined where anything goes. So may the whole shape. */
  readonly shape: readonly (number | string | undefined)[] | undefined;
}

/** A file need not say an output's type, and what it says of a shape is only its claim. */
export interface OutputInfo extends Omit<InputInfo, "dtype"> {
  readonly dtype: DType | undefined;
}

export interface GivenInput {
  readonly shape: Shape;
  /** To be asked only where the value decides a shape, since the graph then serves that value alone. */
  elements(): Elements;
}

export interface GivenTensor extends GivenInput {
  readonly dtype: DType;
  readonly shape: readonly number[];
}

export const givenOf = (tensor: Tensor): GivenTensor => ({
  dtype: tensor.dtype,
  shape: tensor.shape,
  elements: () => new Elements(tensor.dtype, tensor.toBytes()),
});

/** What a model declares. */
export interface ModelInfo {
  readonly name: string;
  readonly inputs: readonly InputInfo[];
  /** Left out, they are known only from a graph. */
  readonly outputs?: readonly string[];
  readonly outputInfo?: readonly OutputInfo[];
}

/** A model before its shapes are known: an ONNX file, or a function that builds a graph. */
export interface ModelSource extends ModelInfo {
  /** Whether every axis that it leaves open is free unless its user says otherwise. */
  readonly takesFreeSizes?: boolean;
  /** A fresh graph, for inputs in the order of `inputs`. A weight is the same `Elements` in each. */
  specialise(given: readonly GivenInput[]): GraphOp;
}
