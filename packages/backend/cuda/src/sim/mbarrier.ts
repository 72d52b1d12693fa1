/**
 * mbarriers (PTX ISA, "Parallel Synchronization and Communication Instructions: mbarrier"). A phase ends when no
 * arrival is pending and the transaction count is zero. The copies that count their bytes here land only when a warp is
 * waiting and nothing else is missing.
 */
import { type Access, attached, type Block, type Instruction, instruction, type Site, type Warp } from "@backend/cpu";
import * as cuda from "../instructions/ops.ts";

const barrierBytes = 8;
/** Of the count of arrivals, and of the transaction count either way. */
const greatestCount = 2 ** 20 - 1;
/** A barrier's state is kept aside. Its bytes hold this, which shows a stray write, and is a NaN to a stray read. */
const standIn = 0xffff_fffe_ffff_fffdn;

/** A copy on its way into shared memory. */
export interface Transfer {
  readonly site: Site;
  readonly bytes: number;
  readonly accesses: readonly Access[];
  land(): void;
}

/** As a signal, it gathers what the threads that arrive have done. */
interface Phase {
  readonly number: number;
  readonly landed: Transfer[];
  /** An arrival or a copy of another block, if it has one. */
  foreign?: Site;
  /** Some wait must see a phase end before any thread arrives in the next. */
  isAwaited?: boolean;
}

class Mbarrier {
  readonly address: number;
  readonly initialiser: { readonly warp: Warp; readonly lane: number; readonly site: Site };
  readonly transfers: (Transfer & { readonly isForeign: boolean })[] = [];
  /** The fence by which its initialisation reaches other blocks and the copy engine, in a checked launch. */
  publication: Access | undefined;
  readonly #arrivals: number;
  #pending: number;
  #bytes = 0;
  #phase: Phase = { number: 0, landed: [] };
  /** A new barrier acts as if the phase before its first had just ended. */
  #previous: Phase = { number: -1, landed: [], isAwaited: true };

  constructor(address: number, arrivals: number, warp: Warp, lane: number) {
    this.address = address;
    this.initialiser = { warp, lane, site: warp.site(lane, "initialised it") };
    this.#arrivals = this.#pending = arrivals;
  }

  arrive(warp: Warp, lane: number, expectedBytes: number): void {
    if (this.#pending === 0) {
      warp.fault("illegal", `the mbarrier at ${this.address} gets more than its ${this.#arrivals} arrivals`, lane);
    }
    if (!this.#previous.isAwaited) {
      const { number } = this.#previous;
      warp.fault(
        "illegal",
        `this arrives in phase ${number + 1} of an mbarrier, and nothing has waited for phase ${number}`,
        lane,
      );
    }
    this.expect(warp, lane, expectedBytes);
    warp.observer?.release(warp, [lane], this.#phase);
    if (warp.observer && warp.block !== this.initialiser.warp.block) this.#phase.foreign ??= warp.site(lane, "arrived");
    this.#pending--;
    this.#advance(warp);
  }

  expect(warp: Warp, lane: number, bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > greatestCount) warp.fault("illegal", `an mbarrier cannot expect ${this.#bytes} bytes`, lane);
  }

  /** mbarrier.try_wait.parity */
  test(warp: Warp, parity: number, forCluster: boolean): boolean {
    while ((this.#phase.number & 1) === parity) {
      const transfer = this.#pending === 0 && this.transfers.shift();
      if (!transfer) return false;
      transfer.land();
      this.#phase.landed.push(transfer);
      if (transfer.isForeign) this.#phase.foreign ??= transfer.site;
      this.#bytes -= transfer.bytes;
      this.#advance(warp);
    }
    this.#previous.isAwaited = true;
    if (!warp.observer) return true;
    const { foreign } = this.#previous;
    if (foreign && !forCluster)
      warp.hazard("missing fence", "a wait with the scope of one block counts on another block", undefined, foreign);
    warp.observer.acquire(warp, this.#previous);
    for (const { accesses } of this.#previous.landed) for (const access of accesses) access.finish(warp);
    return true;
  }

  describe(): string {
    const missing =
      this.#pending > 0
        ? `lacks ${this.#pending} of its ${this.#arrivals} arrivals`
        : `got ${Math.abs(this.#bytes)} bytes ${this.#bytes > 0 ? "fewer" : "more"} than it expects`;
    return `waits for phase ${this.#phase.number} of the mbarrier at ${this.address}, which ${missing}`;
  }

  #advance({ observer }: Warp): void {
    if (this.#pending !== 0 || this.#bytes !== 0) return;
    this.#previous = this.#phase;
    this.#phase = { number: this.#previous.number + 1, landed: [] };
    this.#pending = this.#arrivals;
    observer?.forward(this.#previous, this.#phase);
  }
}

/** How often a warp has waited at any. */
export const waitsOf = attached((_: Warp) => ({ count: 0 }));

const barriersOf = attached((_: Block) => new Map<number, Mbarrier>());

/** The barrier at `address` of `block`. To reach it from another block, or by the copy engine, is to come from afar. */
function findBarrier(warp: Warp, lane: number, block: Block, address: number, isFromAfar: boolean): Mbarrier {
  warp.locate(block.shared, address, barrierBytes, barrierBytes, lane);
  if (block.hasEnded) warp.hazard("in flight", "a block has ended while another uses its shared memory", lane);
  const barrier =
    barriersOf(block).get(address) ?? warp.fault("uninitialised", `no mbarrier is initialised at ${address}`, lane);
  const { site } = barrier.initialiser;
  if (block.shared.memory.cells.u64[address / barrierBytes] !== standIn) {
    warp.fault("illegal", `the mbarrier at ${address} has been overwritten`, lane, site);
  }
  if (warp.observer && isFromAfar && !barrier.publication?.precedes(warp, lane)) {
    warp.hazard("missing fence", "an mbarrier is used before its initialisation is published", lane, site);
  }
  return barrier;
}

/** Uses of a barrier conflict with writes to its bytes and not with each other, so the checker is told of reads. */
function useBarrier(warp: Warp, lane: number, block: Block, address: number): Mbarrier {
  const barrier = findBarrier(warp, lane, block, address, block !== warp.block);
  warp.observer?.access(warp, lane, "read", "thread").touch(block.shared.memory, address, barrierBytes);
  return barrier;
}

/** Starts a copy that counts its bytes at `address` of `block`, and uses that barrier until it lands. */
export function startTransfer(warp: Warp, lane: number, block: Block, address: number, transfer: Transfer): void {
  const { transfers } = findBarrier(warp, lane, block, address, true);
  const use = warp.observer?.access(warp, lane, "read", "background");
  use?.touch(block.shared.memory, address, barrierBytes);
  const accesses = use ? [...transfer.accesses, use] : transfer.accesses;
  transfers.push({ ...transfer, accesses, isForeign: block !== warp.block });
}

/** The arrival that a thread's copies owe keeps the phase open just as one expected byte would. */
export function awaitCopies(warp: Warp, lane: number, address: number, copies: Omit<Transfer, "bytes">): void {
  useBarrier(warp, lane, warp.block, address).expect(warp, lane, 1);
  startTransfer(warp, lane, warp.block, address, { ...copies, bytes: 1 });
}

/** An arrival that comes once some work has ended. Until then it keeps the phase open just as one expected byte would. */
export function arriveAfter(
  warp: Warp,
  lane: number,
  block: Block,
  address: number,
  work: Omit<Transfer, "bytes">,
): void {
  useBarrier(warp, lane, block, address).arrive(warp, lane, 1);
  startTransfer(warp, lane, block, address, { ...work, bytes: 1 });
}

/** The block with that rank in the warp's cluster. */
export const peerOf = (warp: Warp, lane: number, rank: number): Block =>
  warp.block.cluster[rank] ??
  warp.fault("out of bounds", `a cluster of ${warp.block.cluster.length} has no block of rank ${rank}`, lane);

/** Either fence that may follow mbarrier.init publishes the barriers that the active threads have initialised. */
export function publishBarriers(warp: Warp): void {
  if (!warp.observer) return;
  for (const barrier of barriersOf(warp.block).values()) {
    const { warp: owner, lane } = barrier.initialiser;
    if (owner === warp && warp.lanes.includes(lane)) {
      barrier.publication ??= warp.observer.access(warp, lane, "write", "thread");
    }
  }
}

const initialise = instruction(cuda.MbarrierInit, (op, operands) => {
  const [addresses, arrivals] = [operands.registers(op.address), op.arrivals];
  return (warp) => {
    if (arrivals > greatestCount) warp.fault("illegal", `an mbarrier cannot count ${arrivals} arrivals`);
    const { shared } = warp.block;
    for (const lane of warp.lanes) {
      const address = warp.locate(shared, warp.registers.i32[addresses + lane], barrierBytes, barrierBytes, lane);
      warp.observer?.access(warp, lane, "write", "thread").touch(shared.memory, address, barrierBytes);
      shared.memory.cells.u64[address / barrierBytes] = standIn;
      barriersOf(warp.block).set(address, new Mbarrier(address, arrivals, warp, lane));
    }
  };
});

const publish = instruction(cuda.MbarrierInitFence, () => (warp) => {
  publishBarriers(warp);
});

const arrive = instruction(cuda.MbarrierArrive, (op, operands) => {
  const [addresses, expectedBytes] = [operands.registers(op.address), op.expectedBytes];
  return (warp) => {
    for (const lane of warp.lanes) {
      useBarrier(warp, lane, warp.block, warp.registers.i32[addresses + lane]).arrive(warp, lane, expectedBytes);
    }
  };
});

const expect = instruction(cuda.MbarrierExpect, (op, operands) => {
  const addresses = operands.registers(op.address);
  return (warp) => {
    for (const lane of warp.lanes)
      useBarrier(warp, lane, warp.block, warp.registers.i32[addresses + lane]).expect(warp, lane, op.bytes);
  };
});

const arriveAt = instruction(cuda.MbarrierArriveAt, (op, operands) => {
  const [addresses, ranks] = [operands.registers(op.address), operands.registers(op.rank)];
  return (warp) => {
    const { i32 } = warp.registers;
    for (const lane of warp.lanes) {
      const block = peerOf(warp, lane, i32[ranks + lane]);
      useBarrier(warp, lane, block, i32[addresses + lane]).arrive(warp, lane, 0);
    }
  };
});

const wait = instruction(cuda.MbarrierWait, (op, operands) => {
  const [addresses, parities] = [operands.registers(op.address), operands.registers(op.parity)];
  const { forCluster = false } = op;
  return (warp) => {
    const address = warp.agreed(warp.registers.i32, addresses, "the mbarrier to wait for");
    const parity = warp.agreed(warp.registers.i32, parities, "the phase to wait for");
    if (parity !== 0 && parity !== 1) warp.fault("illegal", `a phase's parity is 0 or 1, not ${parity}`);
    const barrier = useBarrier(warp, warp.lanes[0], warp.block, address);
    waitsOf(warp).count++;
    return { isOver: () => barrier.test(warp, parity, forCluster), describe: () => barrier.describe() };
  };
});

export const mbarrierInstructions: readonly Instruction[] = [initialise, publish, arrive, expect, arriveAt, wait];

export function checkTransfersLanded(block: Block): void {
  for (const { transfers } of barriersOf(block).values()) {
    const [transfer] = transfers;
    if (transfer)
      block.report({
        kind: "in flight",
        message: "a block ends before a copy into it is waited for",
        sites: [transfer.site],
      });
  }
}
