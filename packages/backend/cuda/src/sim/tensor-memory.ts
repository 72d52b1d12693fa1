/**
 * A block's tensor memory, and what orders its uses (PTX ISA, "Memory Consistency Model for 5th generation of TensorCore operations").
 * A use must follow the last write of its columns, and a write the reads since. It does so after:
 *
 *   a load or a store of its own warp     tcgen05.wait
 *   one of another warp                   that, the fence before a thread sync, a sync, and the fence after one
 *   a product                             tcgen05.commit, a wait for its mbarrier, and the fence after a sync
 *   a product of the same thread, shape and accumulator, if it is one too    nothing
 */
import { type Access, attached, type Block, Cells, type Site, type Warp } from "@backend/cpu";

export const [laneCount, columnCount] = [128, 512];

/** Every instruction takes whole bands of so many lanes. */
export const bandLanes = 16;

/** A point that a warp's earlier uses have passed. `access` says who knows of it, in a checked launch. */
interface Milestone {
  isReached: boolean;
  readonly access: Access | undefined;
}

/** The fences of one warp, or its commits, and how many of those each warp has seen. */
class Milestones {
  readonly all: Milestone[] = [];
  readonly seen = new Map<Warp, number>();

  /** The number of the next. */
  get next(): number {
    return this.all.length + 1;
  }

  lookFrom(warp: Warp): void {
    const known = this.seen.get(warp) ?? 0;
    for (let count = this.all.length; count > known; count--) {
      const { isReached, access } = this.all[count - 1];
      if (!isReached || access?.precedes(warp, warp.lanes[0]) === false) continue;
      this.seen.set(warp, count);
      return;
    }
  }
}

export interface Use {
  readonly warp: Warp;
  readonly site: Site;
  /** Of a product: equal for those that run in order. */
  readonly pipeline?: string;
  /** The number of the fence or the commit that covers it. A load or a store has none until it has been waited for. */
  milestone?: number;
}

export const milestonesOf = attached((_: Warp) => ({ fences: new Milestones(), commits: new Milestones() }));

/** The count of a warp's waits at its last fence after a sync. */
export const fencedOf = attached((_: Warp) => ({ waits: 0 }));

function checkOrder(earlier: Use, { warp, pipeline }: Use): void {
  const { fences, commits } = milestonesOf(earlier.warp);
  const isProduct = earlier.pipeline !== undefined;
  if (earlier.warp === warp && (isProduct ? earlier.pipeline === pipeline : earlier.milestone !== undefined)) return;
  const { all, seen } = isProduct ? commits : fences;
  if ((seen.get(warp) ?? 0) >= (earlier.milestone ?? Infinity)) return;
  const isOver = earlier.milestone !== undefined && (!isProduct || all[earlier.milestone - 1]?.isReached);
  if (isOver)
    warp.hazard("missing fence", "no tcgen05 fence orders two uses of tensor memory", undefined, earlier.site);
  else warp.hazard("in flight", "tensor memory is used before an earlier use is waited for", undefined, earlier.site);
}

/** Some columns of the bands that start at these lanes. */
export interface Area {
  readonly lanes: readonly number[];
  readonly column: number;
  readonly columns: number;
}

export class TensorMemory {
  /** Row-major. */
  readonly cells: Cells = new Cells(new ArrayBuffer(laneCount * columnCount * 4));
  allocation: { readonly column: number; readonly columns: number; readonly site: Site } | undefined;
  /** Whether it was allocated by .cta_group::2, which every later instruction must then have too. */
  readonly isPaired: boolean;
  /** For each band and column. */
  readonly #writes: (Use | undefined)[] = [];
  readonly #reads: (Use[] | undefined)[] = [];

  constructor(isPaired: boolean) {
    this.isPaired = isPaired;
  }

  /** What frees it must follow every use. */
  requireIdle(use: Use): void {
    for (const each of new Set([...this.#writes, ...this.#reads.flat()])) if (each) checkOrder(each, use);
  }

  touch(use: Use, { lanes, column, columns }: Area, direction: "read" | "write" | "update"): void {
    const { warp } = use;
    const held = this.allocation ?? warp.fault("illegal", "the block has no tensor memory");
    if (column < held.column || column + columns > held.column + held.columns || Math.max(...lanes) >= laneCount)
      warp.fault("out of bounds", `${columns} columns at ${column} are outside the block's tensor memory`);
    const earlier = new Set<Use>();
    let isUnwritten = false;
    for (const lane of lanes)
      for (let at = (lane / bandLanes) * columnCount + column, end = at + columns; at < end; at++) {
        const write = this.#writes[at];
        if (write) earlier.add(write);
        else isUnwritten = true;
        if (direction === "read") {
          this.#reads[at] = [...(this.#reads[at] ?? []).filter((read) => read.warp !== warp), use];
          continue;
        }
        for (const read of this.#reads[at] ?? []) earlier.add(read);
        this.#reads[at] = undefined;
        this.#writes[at] = use;
      }
    if (isUnwritten && direction !== "write")
      warp.hazard("uninitialised", "tensor memory is read, and nothing has written it");
    for (const each of earlier) checkOrder(each, use);
  }
}

export const tensorMemoryOf = attached((_: Block) => ({ memory: undefined as TensorMemory | undefined }));

export const memoryFor = (warp: Warp, block: Block = warp.block): TensorMemory =>
  tensorMemoryOf(block).memory ?? warp.fault("illegal", "the block has no tensor memory");

/** "CTA Pair": the blocks that an instruction concerns. Two have ranks that differ in the last bit, and the even one comes first. */
export function blocksOf(warp: Warp, isPaired = false): readonly Block[] {
  const { block } = warp;
  if ((tensorMemoryOf(block).memory?.isPaired ?? isPaired) !== isPaired)
    warp.fault("illegal", "a kernel has tcgen05 instructions for one block and for a pair");
  if (!isPaired) return [block];
  if (block.cluster.length % 2 !== 0) warp.fault("illegal", "this block has no peer in its cluster");
  const even = block.cluster.indexOf(block) & ~1;
  return block.cluster.slice(even, even + 2);
}

/** "Tensor Memory Addressing": the lane lies in the upper half of an address. */
export function addressIn(warp: Warp, cell: number): [lane: number, column: number] {
  const address = warp.agreed(warp.registers.i32, cell, "an address in tensor memory");
  return [address >>> 16, address & 0xffff];
}
