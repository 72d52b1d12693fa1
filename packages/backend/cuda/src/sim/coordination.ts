/** How Hopper's threads share work out: electing a lane, meeting as a cluster and writing across it, and handing registers over. */

import { attached, type Block, copyBytes, type Instruction, instruction, meet, type Warp } from "@backend/cpu";
import { elementOf } from "@core/ir";
import { thread } from "@dialect/gpu-layout";
import * as cuda from "../instructions/ops.ts";
import { peerOf } from "./mbarrier.ts";
import { issueAsGroup } from "./warp-groups.ts";

/** The manual promises only that it is the same lane each time. It orders no memory access. */
const elect = instruction(cuda.Elect, (op, operands) => {
  const result = operands.registers(op.result);
  return (warp) => {
    warp.requireAllLanes();
    for (const lane of warp.lanes) warp.registers.u8[result + lane] = lane === 0 ? 1 : 0;
  };
});

const namedBarrier = instruction(cuda.NamedBarrier, ({ id, warps, waits }, operands) => {
  const ids = operands.registers(id);
  return (warp) => {
    const wait = meet(warp, warp.registers.i32[ids], warps);
    return waits ? wait : undefined;
  };
});

const clusterStateOf = attached((cluster: readonly Block[]) => ({
  warps: cluster.flatMap(({ warps }) => warps),
  arrived: new Set<Warp>(),
}));

/** How often a warp has met its whole cluster. */
export const clusterMeetingsOf = attached((_: Warp) => ({ count: 0 }));

/** Unlike a block's barriers, it does not wait for threads that have ended. */
const clusterSync = instruction(cuda.ClusterSync, () => (warp) => {
  warp.requireAllLanes();
  const state = clusterStateOf(warp.block.cluster);
  const { warps, arrived } = state;
  const missing = (): number => warps.filter((other) => !other.hasEnded && !arrived.has(other)).length;
  arrived.add(warp);
  clusterMeetingsOf(warp).count++;
  warp.observer?.release(warp, warp.lanes, arrived);
  return {
    describe: () => `waits at the cluster's barrier for ${missing()} more warps`,
    isOver() {
      if (missing() > 0) return false;
      if (state.arrived === arrived) state.arrived = new Set();
      warp.observer?.acquire(warp, arrived);
      return true;
    },
  };
});

/** Barriers here order all memory for every thread, so the fence has nothing to add. */
const clusterFence = instruction(cuda.ClusterFence, () => () => undefined);

/** Simulated launches run one after another. */
const gridDependencySync = instruction(cuda.GridDependencySync, () => () => undefined);

/** A simulator keeps the order anyway. */
const keepOrder = instruction(cuda.KeepOrder, () => () => undefined);

const renew = instruction(cuda.Renew, ({ source, result }, operands) => {
  const [from, to] = [source, result].map((value) => (operands.registers(value) * elementOf(value.type).bits) / 8);
  const bytes = thread.bytesOf(source.type);
  return (warp) => void warp.registers.u8.copyWithin(to, from, from + bytes * warp.size);
});

const storeAt = instruction(cuda.StoreAt, (op, operands) => {
  const [ranks, addresses] = [operands.registers(op.rank), operands.registers(op.address)];
  const masks = op.mask && operands.registers(op.mask);
  const bytes = thread.bytesOf(op.value.type);
  const source = (operands.registers(op.value) * elementOf(op.value.type).bits) / 8;
  return (warp) => {
    const { registers } = warp;
    for (const lane of warp.lanes) {
      if (masks !== undefined && !registers.u8[masks + lane]) continue;
      const { shared, hasEnded } = peerOf(warp, lane, registers.i32[ranks + lane]);
      if (hasEnded) warp.hazard("in flight", "a block has ended while another uses its shared memory", lane);
      const address = warp.locate(shared, registers.i32[addresses + lane], bytes, bytes, lane);
      warp.observer?.access(warp, lane, "write", "thread").touch(shared.memory, address, bytes);
      copyBytes(shared.memory.cells, address, registers, source + lane * bytes, bytes);
    }
  };
});

/** Counts are of registers for each thread of one warp. The pool starts empty: it has only what warps give up. */
const poolOf = attached(({ warps, launch }: Block) => ({ free: 0, held: warps.map(() => launch.registers) }));

const setMaxRegisters = instruction(cuda.SetMaxRegisters, ({ registers, change }) => (warp) => {
  issueAsGroup(warp);
  const pool = poolOf(warp.block);
  const held =
    pool.held[warp.id] ?? warp.fault("illegal", "setmaxnreg needs a launch with a stated count of registers");
  if (registers < 24 || registers > 256 || registers % 8 !== 0) {
    warp.fault("illegal", `setmaxnreg takes a multiple of 8 from 24 to 256, not ${registers}`);
  }
  if (change === "grow" ? registers < held : registers > held) {
    warp.fault("illegal", `a warp with ${held} registers cannot ${change} to ${registers}`);
  }
  return {
    describe: () => `waits to grow from ${held} registers to ${registers}, with ${pool.free} in the pool`,
    isOver() {
      if (registers - held > pool.free) return false;
      pool.free -= registers - held;
      pool.held[warp.id] = registers;
      return true;
    },
  };
});

export const coordinationInstructions: readonly Instruction[] = [
  elect,
  namedBarrier,
  clusterSync,
  clusterFence,
  gridDependencySync,
  renew,
  keepOrder,
  storeAt,
  setMaxRegisters,
];
