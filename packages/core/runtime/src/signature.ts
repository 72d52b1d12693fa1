import type { DType } from "@core/ir";

/** An axis of a tensor parameter: a fixed extent, or the name of a size that is bound at launch. */
export type Extent = number | string;

/**
 * - `input`: the caller's, only read.
 * - `output`: the caller's if given, and else allocated; `zeroed` clears it before the first launch.
 * - `inout`: the caller's, read and written.
 * - `scratch`: allocated for one call, and never seen by the caller.
 */
export type TensorRole = "input" | "output" | "inout" | "scratch";

export interface TensorParameter {
  readonly kind: "tensor";
  readonly name: string;
  readonly dtype: DType;
  readonly shape: readonly Extent[];
  readonly role: TensorRole;
  readonly zeroed: boolean;
}

export interface ScalarParameter {
  readonly kind: "scalar";
  readonly name: string;
  readonly dtype: DType;
}

export type Parameter = TensorParameter | ScalarParameter;

/** Whether a call must bring its value. */
export const isIncoming = (parameter: Parameter): boolean =>
  parameter.kind === "scalar" || parameter.role === "input" || parameter.role === "inout";

/** What a program takes. Its arguments are one per parameter, and then one number per named size, in these orders. */
export interface Signature {
  readonly name: string;
  readonly parameters: readonly Parameter[];
  readonly sizes: readonly string[];
}

/** What a compiled variant may assume about one tensor argument. */
export interface TensorFacts {
  /** The axis whose stride is 1 (the last such, by preference one longer than 1), or -1 if there is none. */
  readonly unitAxis: number;
  /**
   * A power of two, from the element's size up to 16, that divides in bytes: the address, the length of the unit axis,
   * and the stride of every other axis longer than 1. It is the element's size if there is no unit axis, if the
   * tensor is empty, or if an axis longer than 1 has a stride that is not positive.
   */
  readonly alignment: number;
  /** Whether a size or an element's offset may pass `narrowLimit`, or its bytes `narrowBytes`, so that offsets need 64 bits. */
  readonly wide: boolean;
  /** Of a wide tensor: whether even a coordinate may pass that limit. */
  readonly long?: boolean;
  /** @internal Where the caller fixes them, as a model does. A stride of 0 here is one that may be anything. */
  readonly strides?: readonly number[];
}

/** The facts of each tensor parameter, in the signature's order, with scalars left out. */
export type Variant = readonly TensorFacts[];

/** The greatest size and offset of a tensor that is not `wide`. It leaves room to round up to a tile in 32 bits. */
export const narrowLimit = 2 ** 30;
/** The most bytes that such a tensor spans. It leaves some offsets of 32 bits that are sure to lie outside. */
export const narrowBytes = 2 ** 32 - 4096;

/** The greatest size of any axis, and of any named size. */
export const sizeLimit = 2 ** 31 - 1;
/** The most axes of a tensor, a tile or an array. */
export const rankLimit = 32;
