/**
 * NVIDIA's instructions at the thread level, one op each. What they mean is what the PTX ISA manual says of the
 * instruction named; `../source` has the exact text. Shared addresses count bytes from the start of the block's memory.
 */
import { attribute, bool, type Dialect, type DType, defineOp, type Effect, elementOf, ordered, u64 } from "@core/ir";
import { block, thread } from "@dialect/gpu-layout";

const { boolean, count, dtype, integer, oneOf, scalar } = attribute;
const { bytesOf, checkAddress, checkGlobal, contentOf, FutureType, lengthOf, VectorType } = thread;

export const readsShared = (): readonly Effect[] => [{ kind: "read" }];

/** How many elements one 32-bit register holds. */
export const perRegister = ({ bits }: DType): number => 32 / bits;

/** Only matrices of 16 bits can be transposed, by ldmatrix or by wgmma. */
export const canTranspose = ({ bits }: DType): boolean => bits === 16;

/** cp.async, of `bytes` from `offset` elements into the tensor. Where `mask` is false its src-size is 0. */
export const CpAsync = defineOp("cuda.cp_async", {
  operands: { address: "one", tensor: "one", offset: "one", mask: "optional" },
  attributes: { bytes: oneOf(4, 8, 16) },
  verify: (op) => checkAddress(op.address) || checkGlobal(op.tensor, op.offset),
  effects: ordered,
});

/** prefetch.global.L2, of the line that holds an element of the tensor. */
export const PrefetchL2 = defineOp("cuda.prefetch_l2", {
  operands: { tensor: "one", offset: "one", mask: "optional" },
  verify: (op) => checkGlobal(op.tensor, op.offset),
  effects: ordered,
});

/** cp.async.commit_group */
export const CpAsyncCommit = defineOp("cuda.cp_async_commit", { effects: ordered });

/** cp.async.mbarrier.arrive, with no .noinc: the phase awaits one more arrival, which comes once this thread's copies have landed. */
export const CpAsyncArrive = defineOp("cuda.cp_async_arrive", { operands: { address: "one" }, effects: ordered });

/** cp.async.wait_group */
export const CpAsyncWait = defineOp("cuda.cp_async_wait", { attributes: { pending: integer }, effects: ordered });

/** ldmatrix.m8n8.b16. The result has a 32-bit register for each matrix, whose low bits come first. */
export const Ldmatrix = defineOp("cuda.ldmatrix", {
  operands: { address: "one" },
  attributes: { matrices: oneOf(1, 2, 4), transposed: boolean, element: dtype },
  results: ({ matrices, element }) => [new VectorType(element, perRegister(element) * matrices)],
  verify: (op) =>
    checkAddress(op.address) || (op.transposed && !canTranspose(op.element) && "it transposes elements of 16 bits"),
  effects: readsShared,
});

/** stmatrix.m8n8.b16, of as many matrices as `value` has pairs. */
export const Stmatrix = defineOp("cuda.stmatrix", {
  operands: { address: "one", value: "one" },
  attributes: { transposed: boolean },
  verify: ({ address, value }) =>
    checkAddress(address) ||
    (!(elementOf(value.type).bits === 16 && [2, 4, 8].includes(lengthOf(value.type))) &&
      "it stores 1, 2 or 4 pairs of 16 bits"),
  effects: ordered,
});

/**
 * mma.sync.mMn8kK.row.col, whose shape follows from its registers: each of B's holds 16 bytes along K, and two of the accumulator's
 * hold 8 rows. Factors of f32 are taken as tf32.
 */
export const Mma = defineOp("cuda.mma", {
  operands: { a: "one", b: "one", accumulator: "one", positions: "optional" },
  results: ({ accumulator }) => [accumulator.type],
  verify: ({ operands }) =>
    !["4,2,4", "4,4,4,1", "2,1,4", "1,1,2"].includes(`${operands.map(({ type }) => bytesOf(type) / 4)}`) &&
    "its operands have 4, 2 and 4 registers, or with positions 4, 4, 4 and 1, or Turing's 2, 1 and 4, or 1, 1 and 2",
  // All lanes issue it together, so it must stay where control flow put it.
  effects: readsShared,
});

/** A wgmma matrix descriptor: `bits`, with its start-address field set from `address`. */
export const MatrixDescriptor = defineOp("cuda.matrix_descriptor", {
  operands: { address: "one" },
  attributes: { bits: scalar },
  results: () => [u64],
  verify: (op) => checkAddress(op.address),
});

/**
 * wgmma.mma_async.m64nNkK, with K and tf32 as for mma.sync. `a` is a descriptor or four lent registers, and `b` a
 * descriptor. With no accumulator, scale-d is 0. The result takes over the accumulator's registers. With a lent register of
 * `positions` it is wgmma.mma_async.sp, whose K is twice that.
 */
export const Wgmma = defineOp("cuda.wgmma", {
  operands: { a: "one", b: "one", accumulator: "optional", positions: "optional" },
  attributes: { n: count, element: dtype, transposeA: boolean, transposeB: boolean },
  results: ({ n, element }) => [new FutureType(new VectorType(block.accumulatorFor(element), n / 2))],
  verify: ({ a, b, accumulator, n, element, transposeA, transposeB }) =>
    ((transposeA || transposeB) && !canTranspose(element) && "it transposes elements of 16 bits") ||
    (b.type !== u64 && "b is a descriptor") ||
    (a.type !== u64 &&
      (transposeA || bytesOf(contentOf(a)) !== 16) &&
      "a is a descriptor, or four registers as they are") ||
    (accumulator !== undefined && lengthOf(contentOf(accumulator)) !== n / 2 && "its accumulator has N / 2 registers"),
  effects: ordered,
});

/** wgmma.fence */
export const WgmmaFence = defineOp("cuda.wgmma_fence", { effects: ordered });

/** wgmma.commit_group */
export const WgmmaCommit = defineOp("cuda.wgmma_commit", { effects: ordered });

/** wgmma.wait_group */
export const WgmmaWait = defineOp("cuda.wgmma_wait", { attributes: { pending: integer }, effects: ordered });

/** elect.sync, over the whole warp. */
export const Elect = defineOp("cuda.elect", { results: () => [bool], effects: readsShared });

/** The priority of a copy's .L2::cache_hint. */
const eviction = attribute.optional(oneOf("first", "last"));

/** prefetch.tensormap */
export const TmaPrefetch = defineOp("cuda.tma_prefetch", { operands: { descriptor: "one" }, effects: ordered });

/**
 * cp.async.bulk.tensor, from global to shared memory, completing bytes at the mbarrier `barrier`. The i32 coordinates
 * are innermost first, and in im2col mode are followed by the two offsets. `ranks` is the ctaMask of .multicast::cluster.
 */
export const TmaLoad = defineOp("cuda.tma_load", {
  attributes: { eviction },
  operands: { descriptor: "one", address: "one", barrier: "one", coordinates: "many", ranks: "optional" },
  verify: (op) => checkAddress(op.address) || checkAddress(op.barrier),
  effects: ordered,
});

/** cp.async.bulk.tensor, from shared to global memory, in a bulk group. If it `adds`, cp.reduce.async.bulk.tensor on f32. */
export const TmaStore = defineOp("cuda.tma_store", {
  attributes: { adds: attribute.optional(attribute.boolean), eviction },
  operands: { descriptor: "one", address: "one", coordinates: "many" },
  verify: (op) => checkAddress(op.address),
  effects: ordered,
});

/** bar.sync, or if it does not wait, bar.arrive, at a barrier whose number is known only at run time. */
export const NamedBarrier = defineOp("cuda.named_barrier", {
  operands: { id: "one" },
  attributes: { warps: integer, waits: attribute.boolean },
  effects: ordered,
});

/** pmevent. It only counts for a profiler, but ptxas moves no instruction past it. What is `computed` stays before it. */
export const KeepOrder = defineOp("cuda.keep_order", { operands: { computed: "many" }, effects: ordered });

/** A copy that ptxas can neither drop nor move out of a loop. */
export const Renew = defineOp("cuda.renew", {
  operands: { source: "one" },
  results: ({ source }) => [source.type],
  effects: ordered,
});

/** lop3.b32, as `source & mask | bits` */
export const MaskOr = defineOp("cuda.mask_or", {
  operands: { source: "one" },
  attributes: { mask: attribute.integer, bits: attribute.integer },
  results: ({ source }) => [source.type],
});

/** cp.async.bulk.commit_group */
export const BulkCommit = defineOp("cuda.bulk_commit", { effects: ordered });

/** cp.async.bulk.wait_group.read. Shared memory is then free, but the tensor may not have been written yet. */
export const BulkWaitRead = defineOp("cuda.bulk_wait_read", { attributes: { pending: integer }, effects: ordered });

/** fence.proxy.async.shared::cta */
export const ProxyFence = defineOp("cuda.proxy_fence", { effects: ordered });

/** mbarrier.init */
export const MbarrierInit = defineOp("cuda.mbarrier_init", {
  operands: { address: "one" },
  attributes: { arrivals: count },
  effects: ordered,
});

/** fence.mbarrier_init.release.cluster */
export const MbarrierInitFence = defineOp("cuda.mbarrier_init_fence", { effects: ordered });

/** mbarrier.arrive, by each active thread, with .expect_tx where `expectedBytes` is not 0. */
export const MbarrierArrive = defineOp("cuda.mbarrier_arrive", {
  operands: { address: "one" },
  attributes: { expectedBytes: integer },
  effects: ordered,
});

/** mbarrier.expect_tx */
export const MbarrierExpect = defineOp("cuda.mbarrier_expect", {
  operands: { address: "one" },
  attributes: { bytes: count },
  effects: ordered,
});

/**
 * mapa and mbarrier.arrive.shared::cluster: each active thread arrives in the block of the cluster with its `rank`. It
 * releases only its own block's shared memory, so it takes a `ClusterFence` on each side to pass other writes along.
 * With `forBlock` the release has the scope of one block, and needs no fence. That is enough after products that have been waited for.
 */
export const MbarrierArriveAt = defineOp("cuda.mbarrier_arrive_at", {
  operands: { address: "one", rank: "one" },
  attributes: { forBlock: attribute.optional(boolean) },
  effects: ordered,
});

/** mbarrier.try_wait.parity, until it succeeds. Only with the scope .cluster does it follow what other blocks did. */
export const MbarrierWait = defineOp("cuda.mbarrier_wait", {
  operands: { address: "one", parity: "one" },
  attributes: { forCluster: attribute.optional(boolean) },
  effects: ordered,
});

/**
 * barrier.cluster.arrive and barrier.cluster.wait. A cluster is consecutive blocks, and ranks follow their order. A `relaxed` arrival
 * releases only what fence.mbarrier_init has published, and spares a fence across the whole card.
 */
export const ClusterSync = defineOp("cuda.cluster_sync", {
  attributes: { relaxed: attribute.optional(boolean) },
  effects: ordered,
});

/** fence.acq_rel.cluster */
export const ClusterFence = defineOp("cuda.cluster_fence", { effects: ordered });

/** griddepcontrol.wait and griddepcontrol.launch_dependents */
export const GridDependencySync = defineOp("cuda.grid_dependency_sync", {
  attributes: { signalsFirst: attribute.optional(attribute.boolean) },
  effects: ordered,
});

/** mapa and st: each active thread stores to the shared memory of the block of the cluster with its `rank`. */
export const StoreAt = defineOp("cuda.store_at", {
  operands: { rank: "one", address: "one", value: "one", mask: "optional" },
  verify: (op) => checkAddress(op.address),
  effects: ordered,
});

/** setmaxnreg.inc or setmaxnreg.dec */
export const SetMaxRegisters = defineOp("cuda.setmaxnreg", {
  attributes: { registers: count, change: oneOf("grow", "shrink") },
  effects: ordered,
});

export const ops: Dialect["ops"] = [
  ...[CpAsync, CpAsyncArrive, CpAsyncCommit, CpAsyncWait, PrefetchL2, Ldmatrix, Stmatrix, Mma],
  ...[MatrixDescriptor, Wgmma, WgmmaFence, WgmmaCommit, WgmmaWait],
  ...[Elect, TmaPrefetch, TmaLoad, TmaStore, BulkCommit, BulkWaitRead, ProxyFence],
  ...[MbarrierInit, MbarrierInitFence, MbarrierArrive, MbarrierExpect, MbarrierArriveAt, MbarrierWait],
  ...[ClusterSync, ClusterFence, StoreAt, SetMaxRegisters, GridDependencySync, NamedBarrier, KeepOrder, Renew],
  MaskOr,
];
