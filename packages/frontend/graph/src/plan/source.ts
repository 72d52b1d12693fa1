import type { DType } from "@core/ir";
import type { Tensor } from "@core/runtime";
import type { GraphOp } from "../dialect/ops.ts";
import { Elements } from "../dialect/types.ts";
import type { Shape } from "../sizes/shape.ts";
import type { Size } from "../sizes/size.ts";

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

/** An input or an output whose shape is known. */
export interface Port {
  readonly name: string;
  readonly dtype: DType;
  readonly shape: readonly number[];
}

export interface GivenInput {
  readonly shape: Shape;
  /** To be asked only where the value decides a shape, since the graph then serves that value alone. */
  elements(): Elements;
  /** Its elements as free sizes, once it has been lifted. */
  readonly sizes?: readonly Size[];
  /** Asks for those. It starts the import again, or returns if they cannot be had. */
  lift?(): void;
}

export interface GivenTensor extends GivenInput {
  readonly dtype: DType;
  readonly shape: readonly number[];
}

/** The tensor is read once, if at all. */
export function givenOf(tensor: Tensor): GivenTensor {
  let elements: Elements | undefined;
  return {
    dtype: tensor.dtype,
    shape: tensor.shape,
    elements: () => (elements ??= new Elements(tensor.dtype, tensor.toBytes())),
  };
}

/**
 * What an import does where a shape or a branch depends on a model's data. `staged` cuts the model there. `whole` specialises
 * the graph to those data, and refuses what depends on a product. `host` computes even that, as a reference may.
 */
export type Control = "staged" | "whole" | "host";

/** A part of a model that is one graph. The tensors of a run go from stage to stage by name. */
export interface Stage {
  readonly name: string;
  readonly inputs: readonly InputInfo[];
}

/** A body that the host repeats. An `input` or an `output` is a name in that body, and any other a name around it. */
export interface Loop<Body> {
  /** Its node, as a message names it. */
  readonly subject: string;
  readonly body: Body;
  readonly limit?: string;
  readonly condition?: { readonly initial: string; readonly output: string };
  /** The inputs that get the iteration's number, and true. */
  readonly turn?: string;
  readonly goesOn?: string;
  readonly carried: readonly Readonly<Record<"initial" | "input" | "output" | "result", string>>[];
  /** Each iteration takes one position of the first axis. */
  readonly scanned: readonly Readonly<Record<"whole" | "input", string>>[];
  /** Each iteration adds one. With none, the result is `empty`. */
  readonly stacked: readonly Readonly<Record<"empty" | "output" | "result", string>>[];
}

/** What follows a stage that is not a model's last. */
export interface Sequel<Next> {
  readonly loop?: Loop<Next>;
  readonly next: Next;
}

export interface Staged {
  readonly graph: GraphOp;
  readonly sequel?: Sequel<StageSource>;
}

export interface StageSource extends Stage {
  stage(given: readonly GivenInput[], control: Control): Staged;
}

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
  specialise(given: readonly GivenInput[], control?: "whole" | "host"): GraphOp;
  /** Its first stage, if it may have several. */
  readonly stage?: StageSource["stage"];
}
