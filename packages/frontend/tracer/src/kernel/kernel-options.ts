/** What a kernel carries besides its body: how to compile it, and how to check and time it. */
import type { DType, Scalar } from "@core/ir";
import type { Device, Signature, Tolerance, Values } from "@core/runtime";
import type * as block from "@dialect/gpu-layout/block";
import * as z from "zod";
import { checkOptions, option } from "../values/options.ts";
import type { Arguments, Declarations, InputNames, OutputNames, Sizes } from "./parameters.ts";

/** A tensor's values on the host, in row-major order. */
export interface HostArray<D extends DType = DType> {
  readonly shape: readonly number[];
  readonly values: Values<D>;
}

export type ReferenceInputs<P extends Declarations> = string extends keyof P
  ? Readonly<Record<string, HostArray | Scalar>>
  : {
      readonly [Name in InputNames<P>]: P[Name]["role"] extends "scalar"
        ? P[Name]["dtype"]["name"] extends "i64" | "u64"
          ? bigint
          : number
        : HostArray<P[Name]["dtype"]>;
    };

export type ReferenceOutputs<P extends Declarations> = {
  readonly [Name in string extends keyof P ? string : OutputNames<P>]: ArrayLike<Scalar>;
};

export type SizesOf<P extends Declarations> = string extends keyof P ? Readonly<Record<string, number>> : Sizes<P>;

/** How to compile a kernel, and how `verify`, `check` and `bench` call it. */
export interface KernelOptions<P extends Declarations = Declarations> extends block.CompilerOptions {
  /** What the kernel should give, computed in float64: each output's values in row-major order. */
  reference?(inputs: ReferenceInputs<P>, sizes: SizesOf<P>): ReferenceOutputs<P>;
  /** The sizes at which to check the kernel. */
  readonly examples?: readonly SizesOf<P>[];
  /** Makes those of an example's arguments for which random normal values will not do. */
  inputs?(sizes: SizesOf<P>, device: Device): Partial<Arguments<P>>;
  /** How far an output may be from the reference. Left out, it follows from the output's type. */
  readonly tolerance?: Tolerance;
  /** The floating-point operations of one call. */
  flops?(sizes: SizesOf<P>): number;
}

function schemaFor({ parameters }: Signature) {
  const tensors = z
    .array(z.enum(parameters.filter(({ kind }) => kind === "tensor").map(({ name }) => name)))
    .optional();
  return z.strictObject({
    fastMath: option.flag,
    maxRegisters: z.int().min(16).max(512).optional(),
    registerHandOver: option.flag,
    takeTurns: option.flag,
    shareMultiprocessors: option.flag,
    gatherInProducer: option.flag,
    earlyLaunch: option.flag,
    evictFirst: tensors,
    evictLast: tensors,
    reference: option.callback,
    examples: z.array(z.record(z.string(), z.int().nonnegative())).optional(),
    inputs: option.callback,
    tolerance: z.strictObject({ rtol: option.nonnegative, atol: option.nonnegative }).optional(),
    flops: option.callback,
  });
}

/** Checks all the options, and returns those that the compiler reads, if any is set. */
export function compilerOptions(options: unknown, signature: Signature): block.CompilerOptions | undefined {
  const { reference, examples, inputs, tolerance, flops, ...read } = checkOptions(
    schemaFor(signature),
    options,
    "a kernel",
  );
  return Object.values(read).some((value) => value !== undefined) ? read : undefined;
}
