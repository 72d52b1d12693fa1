/** What a back end generates: source, and the plan by which the host launches its kernels. */
import type { DType, Location } from "@core/ir";
import type { Argument } from "./device.ts";
import type { Message } from "./messages.ts";
import type { KernelReport, Report } from "./report.ts";

/** What a lowered program tells its device of its prints and assertions. */
export interface JournalPlan {
  /** Where the journal goes among a launch's arguments. */
  readonly position: number;
  readonly messages: readonly Message[];
}

/** How a descriptor walks over pixels, along the width and then the height: between which corners, counted from the image's own, and by what steps. */
export type Im2col = Readonly<Record<"lower" | "upper" | "steps", readonly number[]>>;

export type KernelParameter =
  | { readonly kind: "pointer" }
  | { readonly kind: "scalar"; readonly dtype: DType }
  | {
      readonly kind: "descriptor";
      readonly axes: readonly number[];
      readonly box: readonly number[];
      readonly swizzleBytes: 0 | 32 | 64 | 128;
      readonly im2col?: Im2col;
    };

export interface KernelPlan {
  readonly name: string;
  readonly threads: number;
  readonly sharedBytes: number;
  readonly clusterSize: number;
  readonly persistent: boolean;
  readonly early?: boolean;
  readonly registerLimit?: number;
  readonly notes: readonly string[];
  readonly parameters: readonly KernelParameter[];
}

/** What is known of a kernel before a vendor's compiler has seen it. */
export function plannedReport({ name, threads, sharedBytes, notes }: KernelPlan): KernelReport {
  const unknown = { registers: null, spillBytes: null, stackBytes: null, blocksPerSm: null };
  return { name, ...unknown, sharedBytes, threads, warnings: [], notes };
}

/** `values` has one entry for each parameter: the tensor for a pointer or a descriptor, and else the number. */
export type LaunchKernel = (kernel: number, blocks: number, values: readonly Argument[]) => void;

export interface LaunchPlan {
  readonly kernels: readonly KernelPlan[];
  /** Set if the program prints or asserts. `run` then takes the journal among its arguments. */
  readonly journal?: JournalPlan;
  /** Checks the program's requirements, throwing a `Refusal`, then calls `onAccepted`, and then makes each launch that is not empty. */
  run(args: readonly Argument[], launch: LaunchKernel, onAccepted?: () => void): void;
}

export interface GeneratedProgram {
  readonly source: string;
  /** For each line of the source, the user's line that it stands for. */
  readonly origins?: readonly (Location | undefined)[];
  /** Whether the vendor's compiler may approximate, flush subnormals and fuse. */
  readonly fastMath?: boolean;
  readonly plan: LaunchPlan;
}

/** What the vendor's compiler made of a generated program. */
export interface BuiltProgram {
  readonly binary: Uint8Array;
  readonly report: Report;
}
