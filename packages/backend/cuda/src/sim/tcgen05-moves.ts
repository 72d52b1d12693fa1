/** The instructions that allocate tensor memory, move it to and from registers, and order its uses. */
import { attached, type Block, type Instruction, instruction, type Warp } from "@backend/cpu";
import { elementOf, type Operation, type Value } from "@core/ir";
import { range, thread } from "@dialect/gpu-layout";
import * as tcgen05 from "../instructions/tcgen05.ts";
import { clusterMeetingsOf } from "./coordination.ts";
import { waitsOf } from "./mbarrier.ts";
import {
  addressIn,
  bandLanes,
  blocksOf,
  columnCount,
  fencedOf,
  memoryFor,
  milestonesOf,
  TensorMemory,
  tensorMemoryOf,
  type Use,
} from "./tensor-memory.ts";

const unawaitedOf = attached((_: Warp) => ({ ld: [] as Use[], st: [] as Use[] }));

/** The highest columns serve, so that a kernel which forgets its address is caught. */
const allocate = instruction(tcgen05.Alloc, ({ place, columns, paired = false }, operands) => {
  const places = operands.registers(place);
  return (warp) => {
    warp.requireAllLanes();
    const [state, { shared }] = [tensorMemoryOf(warp.block), warp.block];
    if (state.memory) warp.fault("illegal", "a block allocates tensor memory after it has given up its permit");
    if (!Number.isInteger(Math.log2(columns)) || columns < 32 || columns > columnCount)
      warp.fault("illegal", `tensor memory is allocated in a power of two of columns from 32 to 512, not ${columns}`);
    if (blocksOf(warp, paired).length > 1 && !clusterMeetingsOf(warp).count)
      warp.hazard("race", "a pair allocates tensor memory before each block is known to have started");
    state.memory = new TensorMemory(paired);
    state.memory.allocation = { column: columnCount - columns, columns, site: warp.site(undefined, "allocated it") };
    const address = warp.locate(shared, warp.agreed(warp.registers.i32, places, "the place of an address"), 4, 4);
    warp.observer?.access(warp, 0, "write", "thread").touch(shared.memory, address, 4);
    shared.memory.cells.u32[address / 4] = columnCount - columns;
  };
});

const free = instruction(tcgen05.Dealloc, ({ address, columns, paired }, operands) => {
  const cell = operands.registers(address);
  return (warp) => {
    warp.requireAllLanes();
    const [memory, [lane, column]] = [memoryFor(warp), addressIn(warp, cell)];
    if (lane !== 0 || memory.allocation?.column !== column || memory.allocation.columns !== columns)
      warp.fault("illegal", "this frees tensor memory that was not so allocated");
    for (const block of blocksOf(warp, paired)) memoryFor(warp, block).requireIdle({ warp, site: warp.site() });
    memory.allocation = undefined;
  };
});

interface Shape {
  readonly lanes: number;
  /** The lane and the column of a thread's register, as an offset among the cells. */
  cellOf(thread: number, register: number): number;
}

/**
 * The figures of "Matrix fragments for shape .16x128b" and ".16x256b", as CUTLASS's copy traits state them. Four threads span a lane,
 * each with one word or two. A thread's next such words are 8 lanes on, and after those come the next columns.
 */
const byQuads = (words: 1 | 2): Shape => ({
  lanes: 16,
  cellOf(thread, register) {
    const turn = Math.floor(register / words);
    const column = words * (4 * (turn >> 1) + (thread & 3)) + (register % words);
    return ((thread >> 2) + 8 * (turn & 1)) * columnCount + column;
  },
});

const shapes = {
  "16x128b": byQuads(1),
  "16x256b": byQuads(2),
  "32x32b": { lanes: 32, cellOf: (thread, register) => thread * columnCount + register },
} satisfies Record<string, Shape>;

function mover(kind: "ld" | "st", { lanes, cellOf }: Shape, cell: number, first: number, { type }: Value) {
  const count = thread.bytesOf(type) / 4;
  const firstWord = (first * elementOf(type).bits) / 32;
  return (warp: Warp): undefined => {
    warp.requireAllLanes();
    const [memory, [top, left]] = [memoryFor(warp), addressIn(warp, cell)];
    if (top % lanes !== 0 || Math.floor(top / 32) !== warp.id % 4)
      warp.fault("illegal", `warp ${warp.id % 4} of a group cannot reach the lanes of tensor memory from ${top} on`);
    const use = { warp, site: warp.site(undefined, kind === "ld" ? "loads it" : "stores it") };
    const bands = range(lanes, bandLanes).map((lane) => top + lane);
    memory.touch(use, { lanes: bands, column: left, columns: (32 * count) / lanes }, kind === "ld" ? "read" : "write");
    unawaitedOf(warp)[kind].push(use);
    const own = warp.registers.u32.subarray(firstWord, firstWord + 32 * count);
    const stored = memory.cells.u32;
    for (let lane = 0, word = 0; lane < 32; lane++)
      for (let register = 0; register < count; register++, word++) {
        const at = top * columnCount + left + cellOf(lane, register);
        if (kind === "ld") own[word] = stored[at];
        else stored[at] = own[word];
      }
  };
}

/** Registers hold what a load gives only after a wait, which must therefore stand between it and each use. */
function isAwaited(loaded: Value, load: Operation): boolean {
  const wait = loaded.region.operations.find((op) => op.is(tcgen05.Wait) && op.of === "ld" && load.precedes(op));
  return [...loaded.users].every((user) => wait?.precedes(user.ancestorIn(loaded.region) ?? user));
}

const load = instruction(tcgen05.Ld, (op, operands) => {
  const move = mover("ld", shapes["16x256b"], operands.registers(op.address), operands.registers(op.result), op.result);
  const isSafe = isAwaited(op.result, op);
  return (warp) => {
    if (!isSafe) warp.hazard("in flight", "registers are read before their load is waited for");
    return move(warp);
  };
});

const store = instruction(tcgen05.St, ({ address, value, shape }, operands) =>
  mover("st", shapes[shape], operands.registers(address), operands.registers(value), value),
);

const wait = instruction(tcgen05.Wait, ({ of }) => (warp) => {
  warp.requireAllLanes();
  for (const use of unawaitedOf(warp)[of].splice(0)) use.milestone = milestonesOf(warp).fences.next;
});

function fenceBefore(warp: Warp): undefined {
  milestonesOf(warp).fences.all.push({ isReached: true, access: warp.observer?.access(warp, 0, "write", "thread") });
}

function fenceAfter(warp: Warp): undefined {
  fencedOf(warp).waits = waitsOf(warp).count;
  for (const other of warp.block.cluster.flatMap(({ warps }) => warps))
    for (const each of Object.values(milestonesOf(other))) each.lookFrom(warp);
}

const fence = instruction(tcgen05.Fence, ({ side }) => (side === "before" ? fenceBefore : fenceAfter));

export const tensorMemoryInstructions: readonly Instruction[] = [allocate, free, load, store, wait, fence];

export function checkTensorMemoryFreed(block: Block): void {
  const site = tensorMemoryOf(block).memory?.allocation?.site;
  if (site) block.report({ kind: "illegal", message: "a block ends before it frees its tensor memory", sites: [site] });
}
