/** cp.async.bulk.tensor in tile mode, and for loads in im2col mode. A load lands when its mbarrier is waited for, and a store leaves at its wait. */
import {
  type Access,
  atomicContent,
  attached,
  type Block,
  copyBytes,
  type GlobalTensor,
  type Instruction,
  instruction,
  type Operands,
  type Site,
  type Warp,
} from "@backend/cpu";
import type { Value } from "@core/ir";
import { thread } from "@dialect/gpu-layout";
import * as cuda from "../instructions/ops.ts";
import { Groups } from "./groups.ts";
import { peerOf, publishBarriers, startTransfer } from "./mbarrier.ts";
import { chunkBytes } from "./swizzle.ts";
import { boxBytes, type ChunkVisitor, checkWalkStart, forEachChunk } from "./tensor-map.ts";

const sharedAlignment = 128;

/** What one thread's instruction moves. */
interface Box {
  readonly tensor: GlobalTensor;
  readonly coordinates: readonly number[];
  readonly bytes: number;
  /** The length of the tensor's innermost axis. */
  readonly extentBytes: number;
  forEachChunk(visit: ChunkVisitor): void;
}

function boxOf(
  op: { readonly descriptor: Value; readonly address: Value; readonly coordinates: readonly Value[] },
  operands: Operands,
): (warp: Warp, lane: number) => Box {
  const tiling = op.descriptor.definedBy(thread.Descriptor);
  if (!tiling) throw new TypeError("a bulk copy takes the result of a thread.descriptor");
  const [place, addresses] = [operands.tensor(op.descriptor), operands.registers(op.address)];
  const cells = op.coordinates.map((coordinate) => operands.registers(coordinate));
  return (warp, lane) => {
    const { i32 } = warp.registers;
    const tensor = warp.tensors[place];
    const [width, bytes] = [tensor.tensor.dtype.bits / 8, boxBytes(tiling, tensor)];
    const coordinates = cells.map((first) => i32[first + lane]);
    if (cells.length !== tiling.axes.length + (tiling.im2col?.steps.length ?? 0))
      warp.fault("illegal", "a bulk copy takes one coordinate for each axis", lane);
    const misplaced = checkWalkStart(tiling, tensor, coordinates);
    if (misplaced) warp.fault("illegal", misplaced, lane);
    if ((coordinates[0] * width) % chunkBytes !== 0) {
      warp.fault(
        "misaligned",
        `a box starts ${coordinates[0] * width} bytes into a row of ${tensor.name}, off 16 bytes`,
        lane,
      );
    }
    const address = warp.locate(warp.block.shared, i32[addresses + lane], bytes, sharedAlignment, lane);
    const extentBytes = tensor.tensor.shape[tiling.axes[0]] * width;
    return {
      tensor,
      coordinates,
      bytes,
      extentBytes,
      forEachChunk: (visit) => forEachChunk(tiling, tensor, coordinates, address, visit),
    };
  };
}

/** The accesses to shared and to global memory, in a checked launch. */
function observe(warp: Warp, lane: number, box: Box, block: Block, isLoad: boolean, adds = false): Access[] {
  if (!warp.observer) return [];
  const near = warp.observer.access(warp, lane, isLoad ? "write" : "read", "engine");
  const far = warp.observer.access(warp, lane, isLoad ? "read" : "write", "engine", adds ? atomicContent : undefined);
  box.forEachChunk((shared, global, inside) => {
    if (isLoad || inside > 0) near.touch(block.shared.memory, shared, chunkBytes);
    if (inside > 0) far.touch(box.tensor.memory, global, inside);
  });
  return [near, far];
}

function land(box: Box, block: Block): void {
  const [to, from] = [block.shared.memory.cells, box.tensor.memory.cells];
  box.forEachChunk((shared, global, inside) => {
    if (inside === chunkBytes) copyBytes(to, shared, from, global, chunkBytes);
    else for (let at = 0; at < chunkBytes; at++) to.u8[shared + at] = at < inside ? from.u8[global + at] : 0;
  });
}

const load = instruction(cuda.TmaLoad, (op, operands) => {
  const [find, barriers] = [boxOf(op, operands), operands.registers(op.barrier)];
  const masks = op.ranks && operands.registers(op.ranks);
  return (warp) => {
    for (const lane of warp.lanes) {
      const box = find(warp, lane);
      const mask = masks === undefined ? undefined : warp.registers.i32[masks + lane];
      const ranks = mask === undefined ? undefined : [...Array(16).keys()].filter((rank) => mask & (1 << rank));
      // A multicast writes to the same address in each block, and counts its bytes at the same address there.
      for (const block of ranks?.map((rank) => peerOf(warp, lane, rank)) ?? [warp.block]) {
        startTransfer(warp, lane, block, warp.registers.i32[barriers + lane], {
          site: warp.site(lane, "started the copy"),
          bytes: box.bytes,
          accesses: observe(warp, lane, box, block, true),
          land: () => land(box, block),
        });
      }
    }
  };
});

interface Store {
  readonly site: Site;
  readonly box: Box;
  readonly read: Access | undefined;
  readonly adds: boolean | undefined;
}

/** Each thread has groups of its own. */
const storesOf = attached(({ size }: Warp) => Array.from({ length: size }, () => new Groups<Store>()));

const store = instruction(cuda.TmaStore, (op, operands) => {
  const find = boxOf(op, operands);
  return (warp) => {
    for (const lane of warp.lanes) {
      const box = find(warp, lane);
      if (box.coordinates.some((coordinate) => coordinate < 0)) {
        warp.fault("illegal", "a bulk store cannot start at a negative coordinate", lane);
      }
      if (box.extentBytes % chunkBytes !== 0) {
        const rows = `the rows of ${box.tensor.name} have ${box.extentBytes} bytes`;
        warp.fault("out of bounds", `${rows}, and a bulk store overwrites what follows up to a multiple of 16`, lane);
      }
      // A wait with .read says nothing of the write, so for the checker that lasts until the launch ends.
      const [read] = observe(warp, lane, box, warp.block, false, op.adds);
      storesOf(warp)[lane].add({ site: warp.site(lane, "started the store"), box, read, adds: op.adds });
    }
  };
});

const commit = instruction(cuda.BulkCommit, () => (warp) => {
  for (const lane of warp.lanes) storesOf(warp)[lane].commit();
});

const wait = instruction(cuda.BulkWaitRead, ({ pending }) => (warp) => {
  const from = warp.block.shared.memory.cells;
  for (const lane of warp.lanes) {
    for (const { box, read, adds } of storesOf(warp)[lane].takeAllBut(pending)) {
      const to = box.tensor.memory.cells;
      box.forEachChunk((shared, global, inside) => {
        if (!adds) copyBytes(to, global, from, shared, inside);
        else for (let at = 0; at < inside; at += 4) to.f32[(global + at) / 4] += from.f32[(shared + at) / 4];
      });
      read?.finish(warp, [lane]);
    }
  }
});

const proxyFence = instruction(cuda.ProxyFence, () => (warp) => {
  warp.observer?.proxyFence(warp);
  publishBarriers(warp);
});

/** A hint, which changes no result. */
const prefetch = instruction(cuda.TmaPrefetch, () => () => undefined);

export const tmaInstructions: readonly Instruction[] = [load, store, commit, wait, proxyFence, prefetch];

export function checkStoresLeft(block: Block): void {
  for (const warp of block.warps) {
    const [store] = storesOf(warp).flatMap((groups) => groups.unfinished);
    if (store)
      block.report({
        kind: "in flight",
        message: "a block ends while a bulk store may still read its shared memory",
        sites: [store.site],
      });
  }
}
