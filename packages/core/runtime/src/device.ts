import type { Operation } from "@core/ir";
import type { BuiltProgram, LaunchPlan } from "./launch-plan.ts";
import type { Report } from "./report.ts";
import type { Variant } from "./signature.ts";
import type { Storage } from "./storage.ts";
import type { Tensor } from "./tensor.ts";
import type { Timing, TimingOptions } from "./timing.ts";

/** What decides the tiles that suit a processor. */
export interface ProcessorInfo {
  readonly vectorBytes: number;
  readonly vectorRegisters: number;
  /** Whether one instruction sums four products of bytes in each lane. */
  readonly hasByteDot: boolean;
  /** One core's caches of the first and the second level. */
  readonly nearBytes: number;
  readonly farBytes: number;
}

/** The greatest stride, distance of a filter's first or last place from the image's corner, and distance between its taps. */
export type UnfoldingLimits = Readonly<Record<"stride" | "corner" | "offset", number>>;

/** What a kernel can see of its target while it is traced. */
export interface TargetInfo {
  readonly name: string;
  /** The threads of a warp. */
  readonly waveSize: number;
  /** How many blocks it takes to keep the card busy. With no card at hand, those of the architecture's best-known one. */
  readonly multiprocessors: number;
  /** The most shared memory that one block may use. */
  readonly sharedBytes: number;
  /** The most blocks that may share a point of a grid. With more than one, warps can also have stated roles and barriers. */
  readonly largestCluster: number;
  /** Whether a warp group multiplies asynchronously, 64 rows at a time, and reads its operands from shared memory. */
  readonly hasAsyncTensorCores: boolean;
  /** @internal How many times faster tensor cores multiply bf16 than the other units do f32, where that is known. */
  readonly tensorCoreLead?: number;
  /** @internal Whether tensor cores take factors with block scales. */
  readonly hasScaledProducts?: boolean;
  /** Whether products sum in tensor memory, at their full rate only with 128 rows, and for a pair of blocks at once. */
  readonly hasTensorMemory?: boolean;
  /** Whether an engine copies whole tiles to shared memory, as TMA does, while the warps compute. */
  readonly hasCopyEngine: boolean;
  /** @internal Whether that engine brings one tile to several blocks of a cluster for the price of one. */
  readonly hasMulticast?: boolean;
  /** @internal Set where that engine also unfolds images into a convolution's patches. */
  readonly unfoldingLimits?: UnfoldingLimits;
  /** Set where a point of a grid runs on one core, in its vectors. `multiprocessors` then counts threads. */
  readonly processor?: ProcessorInfo;
}

/** A tensor, a scalar (a bigint for `i64` and `u64`, 0 or 1 for `bool`) or a named size. */
export type Argument = Tensor | number | bigint;

/** One variant of a program, compiled for one device. */
export interface Executable {
  readonly report: Report;
  /**
   * @internal Queues one run. `args` are in the order of the program's `Signature`, and are trusted to fit it and the variant:
   * `binder` makes such a list. Throws a `Refusal` if they break a requirement that the program states. If they do not,
   * `onAccepted` runs before any kernel does.
   */
  launch(args: readonly Argument[], onAccepted?: () => void): void;
}

/** Recorded work, which runs again for the price of one launch. It reads and writes the tensors that it did then. */
export interface Recording {
  replay(): void;
  /** Lets go of the memory that the work uses. Without this, the collector does. */
  dispose(): void;
}

/** Steps that are queued in the same order again and again, mostly as they were the last time. Each only launches kernels. */
export interface Sequence {
  /** Queues every step. `isUnchanged` is asked once of each, in order, and promises that `queue` would do just what it last did. */
  run(isUnchanged: (step: number) => boolean, queue: (step: number) => void): void;
}

/** The host's own memory, which a card's kernels reach too. They are slow over it, but the host reads it for nothing. */
export interface MappedMemory {
  allocate(byteLength: number): Storage;
  /** Its first bytes as they are now, with no wait. */
  peek(storage: Storage, bytes: Uint8Array): void;
}

/**
 * The copies between the host and a card that belong to one piece of work, such as a model's run. Each takes its place in the
 * order of the card's work, and the host does not wait for it unless the card has no more memory to stage it in.
 */
export interface Transfer {
  /** Overwrites a contiguous tensor on the card. The caller may change `bytes` as soon as this returns. */
  upload(to: Tensor, bytes: Uint8Array): void;
  /** A copy of a contiguous tensor, on a device in the host's memory. It must not be read until `finish` has resolved. */
  download(from: Tensor, host: Device): Tensor;
  /**
   * Resolves once these copies and the work so far are done, however much is queued later. It is called once, even if the
   * work has failed, since it also gives the staging memory back. It is no wait that drains what is watched.
   */
  finish(): Promise<void>;
}

/** Something that kernels write, and that the host must read once it has waited for them. */
export interface Watched {
  /** Acts on what was written, which may be to throw, and leaves it empty. */
  drain(): void;
}

/**
 * A place that holds tensors and runs kernels. It is all that a back end implements.
 *
 * Work runs in the order in which it was asked for, though perhaps after the call has returned. Offsets and lengths
 * are in bytes, and `Tensor` has checked them.
 */
export interface Device {
  /** As the command line spells it: `cpu`, `cuda`, `sim:sm_90a`. */
  readonly name: string;
  readonly target: TargetInfo;
  /** @internal The targets whose machine code it loads: its own, and any plainer ones. */
  readonly loads?: readonly string[];
  /** Of a device that is a card: its name is the model's, such as `NVIDIA H100 80GB HBM3`. */
  readonly info?: { readonly name: string };

  /** @internal Memory with any contents. */
  allocate(byteLength: number): Storage;
  /** @internal Copies from the host. The caller may change `bytes` as soon as this returns. */
  write(storage: Storage, offset: number, bytes: Uint8Array): void;
  /** @internal Copies to the host, after all the work so far. */
  read(storage: Storage, offset: number, bytes: Uint8Array): void;
  /** @internal Copies within the device, between ranges that do not overlap. */
  copy(to: Storage, toOffset: number, from: Storage, fromOffset: number, byteLength: number): void;
  /** @internal */
  fill(storage: Storage, offset: number, byteLength: number, byte: number): void;

  /** @internal A device that lacks it lies in the host's memory anyway. */
  readonly mapped?: MappedMemory;
  /** @internal A device that gives none does its work at once. */
  beginTransfer?(): Transfer | undefined;
  /** @internal Frees the memory that transfers are staged in. What a transfer or a result still uses is freed after it. */
  releaseStaging?(): void;
  /** @internal If any work so far is watched, waits for all of it, and drains that. */
  drainWatched?(): void;
  /** @internal Has the next wait for the device drain this. A device that lacks it has always finished. */
  watch?(watched: Watched): void;

  /** @internal Compiles a block program, which it leaves unchanged, for tensors with the facts of `variant`. */
  load(program: Operation, variant: Variant): Executable;
  /** @internal The same, of a device whose compiler can run off the JavaScript thread. */
  loadAsync?(program: Operation, variant: Variant): Promise<Executable>;
  /** @internal Of a card: loads what a vendor's compiler has made already. */
  loadBuilt?(plan: LaunchPlan, built: BuiltProgram): Executable;
  /** Waits for all the work so far. By then at the latest, kernels have printed, and a failed assertion is thrown. */
  synchronize(): void;
  /** The same, leaving the JavaScript thread free until then. A device that lacks it has always finished. */
  idle?(): Promise<void>;
  /** Records what `work` queues, and runs none of it. */
  capture?(work: () => void): Recording;
  /** @internal Of a device that has a quicker way to queue one than launch by launch. */
  sequenceOf?(steps: number): Sequence | undefined;
  /** Calls `work` several times, and measures how long the device takes over what it queues. */
  time(work: () => void, options?: TimingOptions): Timing;
}
