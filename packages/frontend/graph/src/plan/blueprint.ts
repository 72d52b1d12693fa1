/**
 * All that running a model needs, with no IR in it. So it can come from another thread, or from a file.
 *
 *   shapes ─▶ a blueprint, whose scope admits them ─▶ for each of its kernels, a build whose guards they pass ─▶ launches
 */
import type { DType } from "@core/ir";
import type { Executable } from "@core/runtime";
import type { CheckSite } from "../dialect/checks.ts";
import type { KernelArgument } from "../lowering/kernel-argument.ts";
import type { Guards, SizeScope, SizeValues } from "../sizes/scope.ts";
import type { Shape } from "../sizes/shape.ts";
import type { Size } from "../sizes/size.ts";
import type { Stacked } from "./arena.ts";
import type { GivenTensor, Sequel, Stage } from "./source.ts";

export interface BufferType {
  readonly dtype: DType;
  readonly shape: Shape;
  /** With its padding. */
  readonly bytes: Size;
}

/** Buffers, kernels and checks go by their numbers. */
export interface Launch {
  readonly kernel: number;
  readonly reads: readonly number[];
  readonly writes: readonly number[];
  readonly checks: readonly number[];
  /** What a user's kernel or a scatter expects to find in a buffer that it writes: another's elements, or else zeros. */
  readonly preloads: readonly { readonly to: number; readonly from?: number }[];
}

export interface Weight {
  readonly buffer: number;
  /** Equal only for equal values, in any blueprint of one model. */
  readonly recipe: string;
  /** Whether the compiler has its elements. Any other is made by a launch, or is empty. */
  readonly isConstant: boolean;
  readonly launch?: Launch;
}

export type Arena = readonly (Stacked & { readonly buffer: number })[];

export interface Blueprint {
  readonly scope: SizeScope;
  /** The inputs whose values decided a shape or a branch. It serves no others. */
  readonly settled: readonly { readonly input: number; readonly bytes: Uint8Array }[];
  /** The inputs whose elements its scope takes as sizes. */
  readonly lifted: readonly number[];
  readonly sequel?: Sequel<Stage>;
  readonly buffers: readonly BufferType[];
  readonly inputs: readonly number[];
  readonly outputs: readonly { readonly name: string; readonly buffer: number }[];
  /** Each after those that it is made from. */
  readonly weights: readonly Weight[];
  /** The launches that depend on free sizes and on no input, such as those of a rotary table, and the buffers that they write. */
  readonly prelude: readonly Launch[];
  readonly tables: Arena;
  readonly steps: readonly Launch[];
  readonly arena: Arena;
  /** For each array that a user's kernel updates where it lies, the last array that its memory becomes. */
  readonly aliases: readonly (readonly [number, number])[];
  readonly kernelCount: number;
  /** In the order in which they run. */
  readonly checks: readonly CheckSite<Size>[];
  /** Whether a user's kernel holds an assertion. */
  readonly asserts: boolean;
}

/** One kernel, compiled for the sizes that pass its guards. */
export interface Build<Made = Executable> {
  readonly guards: Guards;
  /** Their slots count what a launch reads, what it writes, the scratch, and its checks. */
  readonly args: readonly KernelArgument[];
  readonly sizes: readonly Size[];
  /** In bytes, if it needs any. */
  readonly scratch?: Size;
  readonly executable: Made;
}

/** A model's first stage, a later one, or all of it as one graph. */
export type Part = "first" | "whole" | Stage;

/** Where a model gets its blueprints and builds. */
export interface Compiler {
  /** Whether `draw` gives no promise. One that does may read its inputs later. */
  readonly isImmediate: boolean;
  draw(given: readonly GivenTensor[], part: Part): Blueprint | Promise<Blueprint>;
  build(blueprint: Blueprint, kernel: number, sizes: SizeValues): Promise<Build>;
  /** One that is not immediate gives a copy, and may make it in the memory of an earlier one that is `spare`. */
  elementsOf(blueprint: Blueprint, weight: Weight, spare?: Uint8Array): Uint8Array | Promise<Uint8Array>;
  dispose(): void;
}
