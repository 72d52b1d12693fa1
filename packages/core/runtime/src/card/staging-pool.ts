/**
 * The page-locked memory that copies between the host and a card are staged in. Only with such memory does a driver promise
 * not to make the host wait (CUDA Driver API, "API synchronization behavior"), and it is slow to allocate, so it is kept.
 *
 *   idle ── take ─▶ in flight ── giveBack ─▶ idle
 *                       └─ lend, giveBack ─▶ lent ── its last other share ends ─▶ idle
 */
import type { Driver, Handle } from "@native/addon";
import { OutOfMemory } from "../storage.ts";
import type { MemoryPool, PooledStorage } from "./pool.ts";

export interface StagingLimits {
  /** For one card, in any state. */
  readonly pinnedBytes: number;
  /** The part of that which results may keep, so that those which are kept for long leave room for transfers. */
  readonly lentBytes: number;
}

export const stagingLimits: StagingLimits = { pinnedBytes: 512 * 2 ** 20, lentBytes: 384 * 2 ** 20 };

/** Up to here a copy is over too soon to pay for the events that would put it on another stream. */
export const largestSmallCopy = 256 * 2 ** 10;

export const pageBytes = 4096;

/** Powers of two, so that a model's many shapes share few slots. */
const slotBytesFor = (byteLength: number): number => Math.max(pageBytes, 2 ** Math.ceil(Math.log2(byteLength)));

function unlessOutOfMemory(error: unknown): undefined {
  if (error instanceof OutOfMemory) return undefined;
  throw error;
}

export interface Slot {
  readonly byteLength: number;
  readonly pinned: Handle<"pinned">;
  /** Of a large slot: as much of the card's memory, which no kernel uses. So a copy to or from it can run beside kernels. */
  readonly mirror: PooledStorage | undefined;
  /** How often the pool had been released when this was made. */
  readonly generation: number;
  /** Until it is first given back, work that is still queued may use the mirror's memory for its last owner. */
  isNew: boolean;
  isLent: boolean;
}

export class StagingPool {
  readonly #driver: Driver;
  readonly #memory: MemoryPool;
  readonly #limits: StagingLimits;
  /** The last to be given back is last. */
  readonly #idle: Slot[] = [];
  readonly #lent = new Set<Slot>();
  /** Of the slots that are idle or in flight, and not lent. */
  #ownBytes = 0;
  /** Of those that another thread is pinning. */
  #comingBytes = 0;
  #generation = 0;

  constructor(driver: Driver, memory: MemoryPool, limits: StagingLimits = stagingLimits) {
    this.#driver = driver;
    this.#memory = memory;
    this.#limits = limits;
  }

  /** Nothing, if the limit or the machine leaves no room. */
  take(byteLength: number): Slot | undefined {
    const rounded = slotBytesFor(byteLength);
    if (!this.hasIdle(byteLength)) return this.#allocate(rounded);
    const at = this.#idle.findLastIndex((slot) => slot.byteLength === rounded);
    return this.#idle.splice(at, 1)[0];
  }

  /** Whether `take` would pin nothing. */
  hasIdle(byteLength: number): boolean {
    const rounded = slotBytesFor(byteLength);
    const fits = (slot: Slot): boolean => slot.byteLength === rounded;
    if (this.#idle.some(fits)) return true;
    this.#reclaim();
    return this.#idle.some(fits);
  }

  /** Has another thread pin such a slot, if none is idle and there is room. */
  async stock(byteLength: number): Promise<void> {
    const [rounded, generation] = [slotBytesFor(byteLength), this.#generation];
    if (this.hasIdle(byteLength) || !this.#makeRoom(rounded)) return;
    this.#comingBytes += rounded;
    const pinned = await this.#driver
      .allocatePinnedAsync(rounded)
      .catch(unlessOutOfMemory)
      .finally(() => {
        this.#comingBytes -= rounded;
      });
    if (pinned && generation !== this.#generation) this.#driver.releasePinned(pinned);
    const slot = generation === this.#generation && pinned && this.#slotOf(pinned, rounded);
    if (slot) this.#idle.push(slot);
  }

  /** A share in a slot that is in flight, or nothing if results hold all that they may. The slot is not reused while a share lasts. */
  lend(slot: Slot): Handle<"pinned"> | undefined {
    const hasRoom = (): boolean =>
      this.#driver.pinnedBytes() - this.#ownBytes + slot.byteLength <= this.#limits.lentBytes;
    if (!hasRoom()) this.#reclaim();
    if (!hasRoom()) return undefined;
    const share = this.#driver.sharePinned(slot.pinned);
    slot.isLent = true;
    this.#ownBytes -= slot.byteLength;
    return share;
  }

  /** The card must have finished with it. */
  giveBack(slot: Slot): void {
    slot.isNew = false;
    if (slot.generation !== this.#generation) this.#free(slot);
    else if (slot.isLent) this.#lent.add(slot);
    else this.#idle.push(slot);
  }

  /** For a slot that the card may not have finished with. It is never reused, and the collector frees it. */
  abandon(slot: Slot): void {
    if (!slot.isLent) this.#ownBytes -= slot.byteLength;
  }

  /** Frees the idle slots now, those in flight when they are given back, and the lent ones with their last share. */
  release(): void {
    this.#generation++;
    for (const slot of [...this.#idle.splice(0), ...this.#lent]) this.#free(slot);
    this.#lent.clear();
  }

  #reclaim(): void {
    for (const slot of this.#lent) {
      if (this.#driver.isPinnedShared(slot.pinned)) continue;
      this.#lent.delete(slot);
      slot.isLent = false;
      this.#ownBytes += slot.byteLength;
      this.#idle.push(slot);
    }
  }

  #allocate(byteLength: number): Slot | undefined {
    if (!this.#makeRoom(byteLength)) return undefined;
    try {
      return this.#slotOf(this.#driver.allocatePinned(byteLength), byteLength);
    } catch (error) {
      return unlessOutOfMemory(error);
    }
  }

  #slotOf(pinned: Handle<"pinned">, byteLength: number): Slot | undefined {
    try {
      const mirror = byteLength > largestSmallCopy ? this.#memory.allocate(byteLength) : undefined;
      this.#ownBytes += byteLength;
      return { byteLength, pinned, mirror, generation: this.#generation, isNew: true, isLent: false };
    } catch (error) {
      this.#driver.releasePinned(pinned);
      return unlessOutOfMemory(error);
    }
  }

  /** Frees the slots that have been idle for longest, if that is enough. */
  #makeRoom(byteLength: number): boolean {
    let excess = this.#driver.pinnedBytes() + this.#comingBytes + byteLength - this.#limits.pinnedBytes;
    let count = 0;
    while (excess > 0 && count < this.#idle.length) excess -= this.#idle[count++].byteLength;
    if (excess > 0) return false;
    for (const slot of this.#idle.splice(0, count)) this.#free(slot);
    return true;
  }

  #free(slot: Slot): void {
    // A result that has a share may yet read the mirror, which is then left to the collector.
    if (!this.#driver.isPinnedShared(slot.pinned)) slot.mirror?.dispose();
    if (!slot.isLent) this.#ownBytes -= slot.byteLength;
    this.#driver.releasePinned(slot.pinned);
  }
}
