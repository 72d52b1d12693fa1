/** How NVIDIA's instructions, and the thread level's that differ by vendor, are spelt in CUDA C++. */
import { elementOf, u64 } from "@core/ir";
import {
  argumentsOf,
  call,
  elementwiseSpelling,
  idSpelling,
  type SourceLanguage,
  type Spelling,
  shuffleFromSpelling,
  shuffleSpelling,
  spelling,
  thread,
} from "@dialect/gpu-layout";
import * as cuda from "../instructions/ops.ts";
import { ScaledMma } from "../instructions/scaled.ts";
import * as families from "./families.ts";
import { cudaPrelude } from "./prelude.ts";
import { tcgen05Spellings } from "./tcgen05.ts";

const spellings: readonly Spelling[] = [
  idSpelling({ lane: "threadIdx.x % 32", warp: "warp_id()", block: "blockIdx.x", blocks: "gridDim.x" }),
  shuffleSpelling((element, mask) => `__shfl_xor_sync(0xffffffffu, ${element}, ${mask})`),
  shuffleFromSpelling((element, lane) => `__shfl_sync(0xffffffffu, ${element}, ${lane})`),
  call(thread.Any, () => ["any_lane", "INLINE bool any_lane(bool value) { return __any_sync(0xffffffffu, value); }"]),
  call(thread.Barrier, ({ id, warps }) => `barrier_sync<${id}, ${32 * warps}>`),
  call(thread.SyncWarp, "__syncwarp"),
  spelling(thread.Lend, ({ source, result }, writer) =>
    writer.line(`pin(${writer.variable(result, writer.of(source))});`),
  ),
  spelling(thread.Reclaim, (op, writer) => writer.line(`pin(${writer.takeOver(op.result, op.future, op)});`)),

  spelling(cuda.CpAsync, ({ address, tensor, offset, mask, bytes }, writer, define) => {
    const from = `${writer.of(tensor)} + ${writer.operand(offset)}`;
    writer.line(
      `${define(...families.cpAsync(bytes))}(${writer.of(address)}, ${from}, ${mask ? writer.of(mask) : "true"});`,
    );
  }),
  spelling(cuda.PrefetchL2, ({ tensor, offset, mask }, writer) =>
    writer.line(
      `${mask ? `if (${writer.of(mask)}) ` : ""}prefetch_l2(${writer.of(tensor)} + ${writer.operand(offset)});`,
    ),
  ),
  call(cuda.CpAsyncCommit, "cp_async_commit"),
  call(cuda.CpAsyncArrive, "cp_async_arrive"),
  call(cuda.CpAsyncWait, ({ pending }) => `cp_async_wait<${pending}>`),
  call(cuda.Ldmatrix, ({ matrices, transposed, element }) => families.ldmatrix(matrices, transposed, element)),
  call(cuda.Stmatrix, ({ value, transposed }) => families.stmatrix(thread.lengthOf(value.type) / 2, transposed)),
  call(cuda.Mma, ({ a, operands }) =>
    families.mma(
      elementOf(a.type),
      operands.map(({ type }) => thread.bytesOf(type) / 4),
    ),
  ),
  call(ScaledMma, ({ a, kind }) => families.scaledMma(kind, elementOf(a.type))),

  spelling(cuda.MatrixDescriptor, ({ address, bits, result }, writer) =>
    writer.define(result, `matrix_descriptor(${writer.of(address)}, 0x${bits.toString(16)}ull)`),
  ),
  spelling(cuda.Wgmma, (op, writer, define) => {
    const { a, b, accumulator, positions, n, element, transposeA, transposeB, result } = op;
    const form = {
      n,
      element,
      transposeA,
      transposeB,
      aInRegisters: a.type !== u64,
      accumulates: accumulator !== undefined,
      isSparse: positions !== undefined,
    };
    const sum = accumulator ? writer.takeOver(result, accumulator, op) : writer.variable(result);
    writer.line(
      `${define(...families.wgmma(form))}(${sum}, ${argumentsOf(writer, positions ? [a, b, positions] : [a, b])});`,
    );
  }),
  call(cuda.WgmmaFence, "wgmma_fence"),
  call(cuda.WgmmaCommit, "wgmma_commit"),
  call(cuda.WgmmaWait, ({ pending }) => `wgmma_wait<${pending}>`),

  ...tcgen05Spellings,

  call(cuda.Elect, "elect_one"),
  call(cuda.TmaPrefetch, "tma_prefetch"),
  call(cuda.TmaLoad, ({ descriptor, coordinates, ranks, eviction }) =>
    families.tmaLoad(
      coordinates.length,
      descriptor.definedBy(thread.Descriptor)?.im2col ? 2 : 0,
      ranks !== undefined,
      eviction,
    ),
  ),
  call(cuda.TmaStore, ({ coordinates, adds, eviction }) => families.tmaStore(coordinates.length, adds, eviction)),
  call(cuda.NamedBarrier, ({ warps, waits }) => `${waits ? "meet_at" : "arrive_at"}<${32 * warps}>`),
  spelling(cuda.KeepOrder, ({ computed }, writer) => {
    for (const value of computed) writer.line(`compute_now(${writer.of(value)});`);
    writer.line("keep_order();");
  }),
  call(cuda.Renew, "renew"),
  elementwiseSpelling(
    cuda.MaskOr,
    (word, { mask, bits }) => `mask_or(${word}, 0x${mask.toString(16)}, 0x${bits.toString(16)})`,
  ),
  call(cuda.BulkCommit, "bulk_commit"),
  call(cuda.BulkWaitRead, ({ pending }) => `bulk_wait_read<${pending}>`),
  call(cuda.ProxyFence, "proxy_fence"),

  spelling(cuda.MbarrierInit, ({ address, arrivals }, writer) =>
    writer.line(`mbarrier_init(${writer.of(address)}, ${arrivals});`),
  ),
  spelling(cuda.MbarrierArrive, ({ address, expectedBytes }, writer) =>
    writer.line(
      expectedBytes > 0
        ? `mbarrier_arrive_expecting(${writer.of(address)}, ${expectedBytes});`
        : `mbarrier_arrive(${writer.of(address)});`,
    ),
  ),
  call(cuda.MbarrierInitFence, "mbarrier_init_fence"),
  call(cuda.MbarrierArriveAt, ({ forBlock }) => (forBlock ? "mbarrier_signal_at" : "mbarrier_arrive_at")),
  call(cuda.MbarrierWait, ({ forCluster }) => (forCluster ? "mbarrier_wait_for_cluster" : "mbarrier_wait")),
  call(cuda.MbarrierExpect, ({ bytes }) => `mbarrier_expect<${bytes}>`),
  call(cuda.GridDependencySync, ({ signalsFirst }) =>
    signalsFirst ? "grid_dependency_relay" : "grid_dependency_sync",
  ),
  call(cuda.ClusterSync, ({ relaxed }) => (relaxed ? "cluster_sync_relaxed" : "cluster_sync")),
  call(cuda.ClusterFence, "cluster_fence"),
  call(cuda.StoreAt, ({ value }) => `store_at<${thread.bytesOf(value.type)}>`),
  call(cuda.SetMaxRegisters, ({ registers, change }) => `${change}_registers<${registers}>`),
];

export const cudaLanguage: SourceLanguage = {
  prelude: cudaPrelude,
  spellings,
  descriptorType: "const __grid_constant__ TensorMap",
  // Unless it is told that one block is enough, ptxas spills a few registers to fit another.
  qualifiers: ({ warps, registers }) =>
    registers ? `__maxnreg__(${registers})` : `__launch_bounds__(${32 * warps}, 1)`,
};
