/**
 * A cache of a card's memory, whose driver takes far longer to allocate than to launch.
 *
 * A freed block may be handed out at once, though kernels that use it are still queued: its next user is queued
 * behind them. That holds on one stream only, so a block that another stream has used waits for `settle`.
 */

import type { Device } from "../device.ts";
import { OutOfMemory, Storage, storageAlignment } from "../storage.ts";
import type { CollectorPressure, Freer } from "./collector-pressure.ts";

export interface MemorySource {
  /** An address aligned to `storageAlignment`, or 0 if there is no room. */
  allocate(byteLength: number): number;
  free(address: number, byteLength: number): void;
  readonly pressure?: CollectorPressure;
  /** Has the caches that draw on the pool give back what they can. */
  beforeTrim?(): void;
}

interface Block {
  readonly address: number;
  readonly byteLength: number;
  readonly giveBack: (block: Block, by: Freer) => void;
  owners: number;
  crossedStreams: boolean;
}

function release(block: Block, by: Freer): void {
  if (--block.owners === 0) block.giveBack(block, by);
}

const abandoned = new FinalizationRegistry((block: Block) => release(block, "collector"));

export class PooledStorage extends Storage {
  readonly address: number;
  readonly #block: Block;

  constructor(device: Device, byteLength: number, block: Block) {
    super(device, byteLength);
    this.address = block.address;
    this.#block = block;
    block.owners++;
    abandoned.register(this, block, this);
  }

  /** A second owner of the same memory, which stays in use until both are gone. */
  retain(): PooledStorage {
    return new PooledStorage(this.device, this.byteLength, this.#block);
  }

  /** Says that the memory is used on a stream other than the device's first. */
  crossStreams(): void {
    this.#block.crossedStreams = true;
  }

  protected free(): void {
    abandoned.unregister(this);
    release(this.#block, "owner");
  }
}

/** Eight sizes to each doubling, so that near sizes share blocks and at most an eighth is wasted. */
function sizeClass(byteLength: number): number {
  const step = Math.max(storageAlignment, 2 ** Math.floor(Math.log2(byteLength)) / 8);
  return Math.max(1, Math.ceil(byteLength / step)) * step;
}

export class MemoryPool {
  readonly #device: Device;
  readonly #source: MemorySource;
  readonly #idle = new Map<number, Block[]>();
  readonly #unsettled: Block[] = [];
  #reservedBytes = 0;

  constructor(device: Device, source: MemorySource) {
    this.#device = device;
    this.#source = source;
  }

  /** All that the pool holds of the card's memory, in use or idle. */
  get reservedBytes(): number {
    return this.#reservedBytes;
  }

  allocate(byteLength: number): PooledStorage {
    const rounded = sizeClass(byteLength);
    const block = this.#idle.get(rounded)?.pop() ?? this.#reserve(rounded);
    this.#source.pressure?.taken(rounded);
    return new PooledStorage(this.#device, byteLength, block);
  }

  /** To be called when every stream is idle. */
  settle(): void {
    for (const block of this.#unsettled.splice(0)) {
      block.crossedStreams = false;
      this.#shelve(block);
    }
  }

  /** Waits for the device, and gives every idle block back to the driver. */
  trim(): void {
    this.#source.beforeTrim?.();
    this.#device.synchronize();
    this.settle();
    const blocks = [...this.#idle.values()].flat();
    this.#idle.clear();
    for (const { address, byteLength } of blocks) {
      this.#source.free(address, byteLength);
      this.#reservedBytes -= byteLength;
    }
  }

  /** For what the driver allocates by itself, such as a kernel's code: if that finds no room, idle blocks make way. */
  makingRoomFor<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof OutOfMemory)) throw error;
      this.trim();
      return work();
    }
  }

  #reserve(byteLength: number): Block {
    let address = this.#source.allocate(byteLength);
    if (address === 0) {
      this.trim();
      address = this.#source.allocate(byteLength);
    }
    if (address === 0) {
      const held = `tensors already hold ${this.#reservedBytes}`;
      throw new OutOfMemory(this.#device.name, `it has no room for ${byteLength} bytes, and ${held}`);
    }
    this.#reservedBytes += byteLength;
    return { address, byteLength, giveBack: this.#giveBack, owners: 0, crossedStreams: false };
  }

  readonly #giveBack = (block: Block, by: Freer): void => {
    this.#source.pressure?.freed(block.byteLength, by);
    this.#shelve(block);
  };

  #shelve(block: Block): void {
    const shelf = block.crossedStreams ? this.#unsettled : this.#idle.get(block.byteLength);
    if (shelf) shelf.push(block);
    else this.#idle.set(block.byteLength, [block]);
  }
}
