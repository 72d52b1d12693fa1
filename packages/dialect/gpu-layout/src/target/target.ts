/** All that the passes know of a GPU. A back end describes its limits and instructions, and emits their ops on request. */

import type { AnyOpDefinition, Builder, DType, OpOf, Pattern, Value } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import type { AssemblyLanguage } from "../ir/block/assembly.ts";
import type { Eviction } from "../ir/block/program.ts";
import type { StartDot } from "../ir/schedule/ops.ts";
import type { Banks, MatrixMove } from "../layout/hardware.ts";
import type { Layout } from "../layout/layout.ts";
import type { TensorMemory } from "./tensor-memory.ts";

export interface Target extends TargetInfo {
  readonly limits: {
    readonly sharedBytesPerSm: number;
    readonly registersPerSm: number;
    readonly registersPerThread: number;
    readonly warpsPerSm: number;
    readonly warpsPerBlock: number;
    readonly blocksPerSm: number;
  };
  readonly assembly: AssemblyLanguage;
  /** The fastest first. */
  readonly mmaInstructions: readonly MmaInstruction[];
  readonly matrixMoves: readonly MatrixMove[];
  /** Whether a shuffle takes the path of shared memory, and so costs several times what arithmetic does. DPP costs nothing. */
  readonly hasSlowShuffles?: boolean;
  /** Left out, `plainBanks`. */
  readonly banks?: Banks;
  /** Where blocks are dealt in turn to several dies, each with an L2 cache of its own: how many. */
  readonly chiplets?: number;
  /** Rules that replace ops of the thread level by the target's own, where those do better. */
  readonly selections?: readonly Pattern[];
  /** Where one instruction adds several neighbours atomically: how many, of that type. */
  readonly longestAtomicSum?: (element: DType) => number;
  readonly threadCopies?: ThreadCopies;
  readonly bulkCopies?: BulkCopies;
  /** With it, all asynchronous products have their accumulators there. */
  readonly tensorMemory?: TensorMemory;
  /** Programmatic dependent launch: waits until the one before has ended, and lets the next one's blocks start, first or after that. */
  readonly awaitPriorLaunch?: (builder: Builder, signalsFirst: boolean) => void;
}

export const copiesAsynchronously = ({ threadCopies, bulkCopies }: Target): boolean =>
  threadCopies !== undefined || bulkCopies !== undefined;

/** A family of matrix instructions. */
export interface MmaInstruction {
  readonly name: string;
  readonly elements: readonly DType[];
  /** Set if it does not take all the bits of its factors. It serves only products that ask for this. */
  readonly precision?: "tf32";
  /** Set if it takes subnormal numbers for zero. */
  readonly flushes?: boolean;
  /** How many warps issue one instruction together. */
  readonly warps: number;
  readonly m: number;
  readonly k: number;
  /** An instruction's N is a multiple of `step`, up to `most`. */
  readonly n: { readonly step: number; readonly most: number };
  /** Which thread holds which element of one instruction's operands. Registers are in the instruction's order. */
  readonly a: Layout;
  /** Set if its left factor is sparse. `a` then has half of K, and these words place its elements. */
  readonly positions?: Layout;
  readonly scales?: BlockScales;
  accumulator(n: number): Layout;
  readonly issue: SynchronousIssue | AsynchronousIssue | TensorMemoryIssue;
}

/** Of an instruction that takes the codes of two `block.scaled`. Its K counts those as they are stored. No scale may be negative. */
export interface BlockScales {
  readonly element: DType;
  /** How many a row of A has along that K, and a column of B. */
  readonly count: number;
  readonly a: Layout;
  b(n: number): Layout;
}

/** Both operands are in registers, and the result is ready at once. */
export interface SynchronousIssue {
  readonly kind: "synchronous";
  readonly b: Layout;
  /** `extras` are its positions, or the scales of A and of B. */
  multiply(builder: Builder, a: Value, b: Value, accumulator: Value, ...extras: Value[]): Value;
}

/** A matrix in shared memory, as `panelLayout` lays it out. */
export interface SharedMatrix {
  /** The address of its first element, before the swizzle. */
  readonly address: Value;
  readonly element: DType;
  /** Whether K is the axis along which elements are neighbours. */
  readonly kMajor: boolean;
  readonly swizzleBytes: number;
  readonly panelBytes: number;
}

/** A part of a shared matrix that starts `offset` bytes further on. */
export interface SharedOperand {
  readonly matrix: SharedMatrix;
  readonly offset: number;
}

/** B is read from shared memory, A from there or from lent registers, and results are futures. */
export interface AsynchronousIssue {
  readonly kind: "asynchronous";
  readonly sums: "in registers";
  /** Whether a shared matrix may be other than K-major. */
  readonly transposes: boolean;
  /** Comes before a group of products, after their registers are lent. */
  begin(builder: Builder): void;
  /** With no accumulator, the product alone. */
  multiply(
    builder: Builder,
    a: SharedOperand | Value,
    b: SharedOperand,
    accumulator: Value | undefined,
    n: number,
    positions?: Value,
  ): Value;
  commit(builder: Builder): void;
  /** Keeps the vendor's compiler from moving what follows before what precedes. What names `next` is computed before. */
  keepOrder(builder: Builder, next?: readonly SharedOperand[]): void;
  /** The registers of a product's left factor, as its instructions are to take them. */
  leftFactor(builder: Builder, product: OpOf<typeof StartDot>, registers: Value): Value;
  /** Waits until at most `pending` groups are in flight. */
  wait(builder: Builder, pending: number): void;
}

/** As that, but a left factor that is not in shared memory is in tensor memory, as the accumulator is. One thread issues it. */
export interface TensorMemoryIssue extends Pick<AsynchronousIssue, "kind" | "transposes"> {
  readonly sums: "in tensor memory";
  multiply(builder: Builder, product: ResidentProduct): void;
}

export interface ResidentProduct {
  readonly a: SharedOperand | Value;
  readonly b: SharedOperand;
  readonly sums: Value;
  readonly n: number;
  readonly accumulates: boolean;
  readonly paired?: boolean;
  /** The addresses of the words that hold its scales, and the place in each word of the first. */
  readonly scales?: { readonly a: Value; readonly b: Value; readonly byte: number };
}

export const usesTensorMemory = ({ issue }: MmaInstruction): boolean =>
  issue.kind === "asynchronous" && issue.sums === "in tensor memory";

/** Copies from global to shared memory that each thread issues, and waits for in groups. */
export interface ThreadCopies {
  readonly bytes: readonly number[];
  /** Writes zeros where `mask` is false. */
  copy(builder: Builder, address: Value, tensor: Value, offset: Value, mask: Value | undefined, bytes: number): void;
  /** What `copy` makes. */
  readonly copyOp: AnyOpDefinition;
  commit(builder: Builder): void;
  wait(builder: Builder, pending: number): void;
  /** Brings the `prefetchBytes` around an element into the L2 cache. */
  prefetch(builder: Builder, tensor: Value, offset: Value, mask: Value | undefined): void;
  readonly prefetchBytes: number;
}

/** An engine that copies whole boxes, and what warps with roles need around it. One thread issues each copy. */
export interface BulkCopies {
  /** In bytes: of a tensor's address, its strides and a box's rows; and of a box in shared memory. */
  readonly globalAlignment: number;
  readonly sharedAlignment: number;
  readonly mostAxes: number;
  readonly longestBoxSide: number;
  /** True in one lane of the warp, always the same. */
  elect(builder: Builder): Value;
  prefetch(builder: Builder, descriptor: Value): void;
  /**
   * Counts its bytes at `barrier`. A descriptor of images takes two more coordinates, by which each pixel of its walk is moved.
   * With `ranks`, it does both in each block of the cluster whose bit is set there.
   */
  load(
    builder: Builder,
    descriptor: Value,
    coordinates: readonly Value[],
    address: Value,
    barrier: Value,
    ranks: Value | undefined,
    eviction?: Eviction,
  ): void;
  /** Starts a store, or an atomic addition of f32, as a group of its own. */
  store(
    builder: Builder,
    descriptor: Value,
    coordinates: readonly Value[],
    address: Value,
    adds: boolean,
    eviction?: Eviction,
  ): void;
  /** Waits until at most `pending` of this thread's stores may still read shared memory. */
  waitForStores(builder: Builder, pending: number): void;
  /** Ends this thread's ordinary reads and writes of shared memory, as the engine and asynchronous products see them. */
  fence(builder: Builder): void;
  /** `thread.barrier`, with a number that may differ between warps. A warp that does not wait is only counted. */
  meet(builder: Builder, id: Value, warps: number, waits: boolean): void;
  readonly barriers: PhaseBarriers;
  readonly cluster: Cluster;
  readonly handOver: RegisterHandOver;
}

/** Barriers in shared memory whose phase flips once enough threads have arrived and all expected bytes have landed. */
export interface PhaseBarriers {
  readonly bytes: number;
  initialise(builder: Builder, address: Value, arrivals: number): void;
  /** Comes after the last `initialise`, in the same thread. */
  publish(builder: Builder): void;
  arrive(builder: Builder, address: Value, expectedBytes: number): void;
  /** Keeps the phase from ending until that many more bytes have landed. */
  expect(builder: Builder, address: Value, bytes: number): void;
  /** Keeps the phase from ending until the asynchronous copies that this thread has issued have landed. */
  expectCopies(builder: Builder, address: Value): void;
  /** Arrives at the barrier at that address in another block of the cluster. `forBlock` says that no other block needs the thread's own accesses ordered. */
  arriveAt(builder: Builder, address: Value, rank: Value, forBlock?: boolean): void;
  /** Waits for the end of the phase with that parity. `forCluster` says that other blocks arrive or copy there too. */
  wait(builder: Builder, address: Value, parity: Value, forCluster: boolean): void;
}

/** Blocks that run together, and can reach each other's shared memory. */
export interface Cluster {
  /** Waits for every thread of the cluster, whatever its role. If it is `relaxed`, it orders only barriers that were published. */
  sync(builder: Builder, relaxed?: boolean): void;
  /** Before an arrival and after a wait, it makes their order hold for the whole cluster. */
  fence(builder: Builder): void;
  /** `thread.store_shared`, in the block with that rank. */
  store(builder: Builder, rank: Value, address: Value, value: Value, mask: Value | undefined): void;
}

export interface RegisterHandOver {
  /** Warps change their registers in groups of this many, by multiples of `step`. */
  readonly warps: number;
  readonly step: number;
  readonly least: number;
  readonly most: number;
  set(builder: Builder, registers: number, change: "grow" | "shrink"): void;
}
