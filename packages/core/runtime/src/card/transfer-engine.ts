/**
 * Copies between the host and a card that the host does not wait for. A small one is queued among the kernels. A large one goes
 * through its slot's mirror, and crosses the bus on a stream of its own, beside the kernels of other runs, but for a download of middling size:
 *
 *   inward    pinned → mirror ╮
 *   the queue's               ╰ mirror → input, kernels, output → mirror ╮
 *   outward                                                              ╰ mirror → pinned
 *
 * So only the queue's stream ever touches a tensor, which may be reused or freed as soon as its copy is queued. A slot is given back
 * only once the host has seen the end of all three.
 */
import type { Driver, Handle } from "@native/addon";
import type { Device, Transfer } from "../device.ts";
import { type HostStorage, hostView } from "../host-device.ts";
import { Tensor } from "../tensor.ts";
import { DownloadedStorage } from "./downloaded-storage.ts";
import { EventWaiter } from "./event-waiter.ts";
import { LateStorage } from "./late-storage.ts";
import type { PooledStorage } from "./pool.ts";
import { PrefaultedStorage, prefault } from "./prefaulted-storage.ts";
import type { CardEvent, CardStream, Queue } from "./queue.ts";
import { largestSmallCopy, pageBytes, type Slot, type StagingPool } from "./staging-pool.ts";

/** What one transfer has queued. */
interface Flight {
  readonly slots: Slot[];
  /** The streams, besides the queue's, that it has used. */
  readonly streams: Set<CardStream>;
  /** What is left for the host to do when the card has finished. */
  readonly landings: (() => void)[];
  /** The downloads that are left until the rest is done, and another thread has pinned their slots. */
  readonly late: (() => Promise<void>)[];
  /** Copies on the card, of the results that found no slot. */
  readonly spills: Tensor[];
  /** How many more bytes of results may be prefaulted. It is wasted on those that nobody reads, as a decoder's cache. */
  prefaultBudget: number;
}

interface Lanes {
  readonly inward: CardStream;
  readonly outward: CardStream;
  /** A stream waits for an event as it was recorded at the time (CUDA Driver API, "cuEventRecord"), so one serves every time. */
  readonly handoff: CardEvent;
}

/** Up to here a download holds up the next run's kernels for under 50 µs. To change streams would cost every run about 10. */
export const largestQueuedDownload = 2 * 2 ** 20;

/** Pinning takes about a millisecond for each megabyte. */
export const largestPinnedAtOnce = 4 * 2 ** 20;

/**
 * V8 looks whether young buffers have grown enough for a minor collection only when it allocates a buffer itself. Without that, lent
 * ones would wait for major collections. Now is a good time, since the card is busy.
 */
function inviteCollection(): void {
  new ArrayBuffer(1);
}

export class TransferEngine {
  readonly #driver: Driver;
  readonly #queue: Queue;
  readonly #pool: StagingPool;
  readonly #waiter: EventWaiter;
  #madeLanes: Lanes | undefined;

  constructor(driver: Driver, queue: Queue, pool: StagingPool) {
    this.#driver = driver;
    this.#queue = queue;
    this.#pool = pool;
    this.#waiter = new EventWaiter(driver);
  }

  begin(): Transfer {
    this.#queue.refuseInCapture("wait for the device");
    const flight: Flight = {
      slots: [],
      streams: new Set(),
      landings: [],
      late: [],
      spills: [],
      prefaultBudget: largestSmallCopy,
    };
    return {
      upload: (to, bytes) => this.#upload(flight, to, bytes),
      download: (from, host) =>
        from.byteLength > largestPinnedAtOnce && !this.#pool.hasIdle(from.byteLength)
          ? this.#downloadLate(flight, from, host)
          : this.#download(flight, from, host),
      finish: () => this.#finish(flight),
    };
  }

  /** A copy that the host does wait for. While the card finishes its work, the host faults in the pages of `bytes`. */
  read(address: number, bytes: Uint8Array): void {
    const [driver, { stream }] = [this.#driver, this.#queue];
    const slot = bytes.length > pageBytes && bytes.length <= largestPinnedAtOnce && this.#pool.take(bytes.length);
    if (!slot) {
      driver.read(stream, address, bytes);
      return;
    }
    try {
      driver.download(stream, slot.pinned, address, bytes.length);
      prefault(bytes);
      driver.synchronize(stream);
    } catch (error) {
      this.#pool.abandon(slot);
      throw error;
    }
    driver.readPinned(slot.pinned, bytes);
    this.#pool.giveBack(slot);
  }

  get #lanes(): Lanes {
    const driver = this.#driver;
    this.#madeLanes ??= {
      inward: driver.createStream(),
      outward: driver.createStream(),
      handoff: driver.createUntimedEvent(),
    };
    return this.#madeLanes;
  }

  #upload(flight: Flight, to: Tensor, bytes: Uint8Array): void {
    const [driver, { stream }, address] = [this.#driver, this.#queue, this.#addressOf(to)];
    if (bytes.length === 0) return;
    to.storage.noteWrite();
    if (driver.writeInline(stream, address, bytes)) return;
    const slot = this.#take(flight, bytes.length);
    if (!slot) {
      driver.write(stream, address, bytes);
      return;
    }
    driver.writePinned(slot.pinned, bytes);
    if (!slot.mirror) {
      driver.upload(stream, address, slot.pinned, bytes.length);
      return;
    }
    const { inward } = this.#lanes;
    flight.streams.add(inward);
    if (slot.isNew) this.#order(stream, inward);
    driver.upload(inward, slot.mirror.address, slot.pinned, bytes.length);
    this.#order(inward, stream);
    driver.copy(stream, address, slot.mirror.address, bytes.length);
  }

  #download(flight: Flight, from: Tensor, host: Device): Tensor {
    const [driver, { stream }, address] = [this.#driver, this.#queue, this.#addressOf(from)];
    const byteLength = from.byteLength;
    if (byteLength === 0) return Tensor.empty(from.dtype, from.shape, host);
    const slot = this.#take(flight, byteLength);
    if (!slot) {
      const spill = from.to(from.device);
      flight.spills.push(spill);
      return this.#landing(flight, from, host, (bytes) => this.#readSettled(spill.storage as PooledStorage, bytes));
    }
    const { pinned, mirror } = slot;
    if (mirror) {
      driver.copy(stream, mirror.address, address, byteLength);
      const lane = byteLength > largestQueuedDownload ? this.#lanes.outward : stream;
      if (lane !== stream) {
        flight.streams.add(lane);
        this.#order(stream, lane);
      }
      driver.download(lane, pinned, mirror.address, byteLength);
      inviteCollection();
      const share = this.#pool.lend(slot);
      if (share) return new Tensor(this.#lentStorage(host, byteLength, share, mirror), from.dtype, from.shape);
    } else driver.download(stream, pinned, address, byteLength);
    if (byteLength <= pageBytes || byteLength > flight.prefaultBudget)
      return this.#landing(flight, from, host, (bytes) => driver.readPinned(pinned, bytes));
    flight.prefaultBudget -= byteLength;
    const storage = new PrefaultedStorage(host, byteLength);
    flight.landings.push(() => storage.land((bytes) => driver.readPinned(pinned, bytes)));
    return new Tensor(storage, from.dtype, from.shape);
  }

  #downloadLate(flight: Flight, from: Tensor, host: Device): Tensor {
    const [spill, storage] = [from.to(from.device), new LateStorage(host, from.byteLength)];
    flight.spills.push(spill);
    flight.late.push(async () => {
      await this.#pool.stock(storage.byteLength);
      storage.become(this.#download(flight, spill, host).storage as HostStorage);
    });
    return new Tensor(storage, from.dtype, from.shape);
  }

  #lentStorage(host: Device, byteLength: number, share: Handle<"pinned">, mirror: PooledStorage): DownloadedStorage {
    const readMirror = (bytes: Uint8Array): void => this.#readSettled(mirror, bytes);
    return new DownloadedStorage(host, byteLength, this.#driver, { share, readMirror });
  }

  /** An ordinary tensor on the host, which `fill` writes when the card has finished. */
  #landing(flight: Flight, { dtype, shape }: Tensor, host: Device, fill: (bytes: Uint8Array) => void): Tensor {
    const tensor = Tensor.empty(dtype, shape, host);
    const bytes = hostView(tensor.storage, 0, tensor.storage.byteLength);
    flight.landings.push(() => fill(bytes));
    return tensor;
  }

  /** Reads memory that no queued work writes, on the stream that seldom waits for kernels. */
  #readSettled({ address }: PooledStorage, bytes: Uint8Array): void {
    this.#driver.read(this.#lanes.inward, address, bytes);
  }

  async #finish({ slots, streams, landings, late, spills }: Flight): Promise<void> {
    let isOver = false;
    try {
      await this.#waiter.reached([this.#queue.stream, ...streams]);
      for (const download of late) await download();
      if (late.length > 0) await this.#waiter.reached([this.#queue.stream, ...streams]);
      isOver = true;
      for (const land of landings) land();
    } finally {
      for (const slot of slots) isOver ? this.#pool.giveBack(slot) : this.#pool.abandon(slot);
      for (const spill of spills) spill.dispose();
    }
  }

  #take({ slots }: Flight, byteLength: number): Slot | undefined {
    const slot = this.#pool.take(byteLength);
    if (slot) slots.push(slot);
    return slot;
  }

  #addressOf({ storage, byteOffset }: Tensor): number {
    return this.#queue.use(storage) + byteOffset;
  }

  /** Makes the work to come on `later` wait for the work so far on `earlier`. */
  #order(earlier: CardStream, later: CardStream): void {
    this.#driver.record(earlier, this.#lanes.handoff);
    this.#driver.wait(later, this.#lanes.handoff);
  }
}
