/** The asynchronous copies: cp.async from Ampere on, and Hopper's tensor memory accelerator with its mbarriers. */
import type { BulkCopies, ThreadCopies } from "@dialect/gpu-layout";
import * as cuda from "./ops.ts";

export const cpAsync: ThreadCopies = {
  bytes: [4, 8, 16],
  copy: (builder, address, tensor, offset, mask, bytes) =>
    builder.create(cuda.CpAsync, { address, tensor, offset, mask, bytes: bytes as 4 | 8 | 16 }),
  copyOp: cuda.CpAsync,
  commit: (builder) => builder.create(cuda.CpAsyncCommit, {}),
  wait: (builder, pending) => builder.create(cuda.CpAsyncWait, { pending }),
  prefetch: (builder, tensor, offset, mask) => builder.create(cuda.PrefetchL2, { tensor, offset, mask }),
  prefetchBytes: 128,
};

/** The limits are those of cuTensorMapEncodeTiled in the driver API, and of cp.async.bulk.tensor and setmaxnreg in PTX. */
export const tensorMemoryAccelerator: BulkCopies = {
  globalAlignment: 16,
  sharedAlignment: 128,
  mostAxes: 5,
  longestBoxSide: 256,
  elect: (builder) => builder.value(cuda.Elect, {}),
  prefetch: (builder, descriptor) => builder.create(cuda.TmaPrefetch, { descriptor }),
  load: (builder, descriptor, coordinates, address, barrier, ranks, eviction) =>
    builder.create(cuda.TmaLoad, { descriptor, address, barrier, coordinates, ranks, eviction }),
  store(builder, descriptor, coordinates, address, adds, eviction) {
    builder.create(cuda.TmaStore, { descriptor, address, coordinates, adds: adds || undefined, eviction });
    builder.create(cuda.BulkCommit, {});
  },
  waitForStores: (builder, pending) => builder.create(cuda.BulkWaitRead, { pending }),
  fence: (builder) => builder.create(cuda.ProxyFence, {}),
  meet: (builder, id, warps, waits) => builder.create(cuda.NamedBarrier, { id, warps, waits }),
  barriers: {
    bytes: 8,
    initialise: (builder, address, arrivals) => builder.create(cuda.MbarrierInit, { address, arrivals }),
    publish: (builder) => builder.create(cuda.MbarrierInitFence, {}),
    arrive: (builder, address, expectedBytes) => builder.create(cuda.MbarrierArrive, { address, expectedBytes }),
    expect: (builder, address, bytes) => builder.create(cuda.MbarrierExpect, { address, bytes }),
    expectCopies: (builder, address) => builder.create(cuda.CpAsyncArrive, { address }),
    arriveAt: (builder, address, rank, forBlock) =>
      builder.create(cuda.MbarrierArriveAt, { address, rank, forBlock: forBlock || undefined }),
    wait: (builder, address, parity, forCluster) =>
      builder.create(cuda.MbarrierWait, { address, parity, forCluster: forCluster || undefined }),
  },
  cluster: {
    sync: (builder, relaxed) => builder.create(cuda.ClusterSync, { relaxed: relaxed || undefined }),
    fence: (builder) => builder.create(cuda.ClusterFence, {}),
    store: (builder, rank, address, value, mask) => builder.create(cuda.StoreAt, { rank, address, value, mask }),
  },
  handOver: {
    warps: 4,
    step: 8,
    least: 24,
    most: 256,
    set: (builder, registers, change) => builder.create(cuda.SetMaxRegisters, { registers, change }),
  },
};
