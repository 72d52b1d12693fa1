/**
 * A driver that keeps the order which CUDA promises, and no more. Nothing runs until the host waits, and then the streams that it
 * favours run as far ahead as their events allow. So a missing wait shows as a wrong byte. Its one kernel adds 1 to each byte.
 */
import type { Driver } from "@native/addon";
import { OutOfMemory } from "../storage.ts";

interface Stream {
  readonly steps: { readonly after?: Position; run?(): void }[];
  done: number;
}

interface Position {
  readonly stream: Stream;
  readonly count: number;
}

interface Event {
  position?: Position;
}

interface Share {
  block?: { readonly bytes: Uint8Array<ArrayBuffer>; shares: number };
}

export const inlineBytes = 16;
const spacing = 2 ** 32;
const isReached = ({ stream, count }: Position): boolean => stream.done >= count;
const endOf = (stream: Stream): Position => ({ stream, count: stream.steps.length });

export class LazyCard {
  readonly streams: Stream[] = [];
  readonly allocations = new Map<number, Uint8Array>();
  /** The calls that made the JavaScript thread wait. */
  blockingCalls = 0;
  pinnedBytes = 0;
  pinnings = 0;
  /** Those of them that another thread did. */
  pinningsApart = 0;
  canPin = true;
  failure: Error | undefined;
  /** The indices of the streams that run whenever they can, in that order. Any other runs only as far as it must. */
  eager: readonly number[] = [];
  /** How far the card gets each time that an event is polled. */
  stepsPerPoll = 0;
  readonly #loans: Share[] = [];
  #addresses = 0;

  /** As if the collector had found every buffer that was lent. */
  collectLoans(): void {
    for (const loan of this.#loans.splice(0)) this.#release(loan);
  }

  increment(address: number, byteLength: number): void {
    this.#queue(this.streams[0], () => {
      const bytes = this.#at(address, byteLength);
      for (let at = 0; at < bytes.length; at++) bytes[at]++;
    });
  }

  get driver(): Driver {
    const synchronize = (stream: Stream): void => {
      this.blockingCalls++;
      this.#reach(endOf(stream));
    };
    const calls = {
      info: () => ({ name: "lazy" }),
      allocate: (byteLength: number) => {
        this.allocations.set(++this.#addresses, new Uint8Array(byteLength));
        return this.#addresses * spacing;
      },
      free: (address: number) => this.allocations.delete(address / spacing),
      write: (stream: Stream, address: number, bytes: Uint8Array) => {
        this.#queue(stream, () => this.#at(address, bytes.length).set(bytes));
        synchronize(stream);
      },
      writeInline: (stream: Stream, address: number, given: Uint8Array) => {
        if (given.length > inlineBytes) return false;
        const bytes = given.slice();
        this.#queue(stream, () => this.#at(address, bytes.length).set(bytes));
        return true;
      },
      read: (stream: Stream, address: number, bytes: Uint8Array) => {
        this.#queue(stream, () => bytes.set(this.#at(address, bytes.length)));
        synchronize(stream);
      },
      copy: (stream: Stream, to: number, from: number, length: number) =>
        this.#queue(stream, () => this.#at(to, length).set(this.#at(from, length))),
      fill: (stream: Stream, to: number, length: number, byte: number) =>
        this.#queue(stream, () => this.#at(to, length).fill(byte)),

      pinnedBytes: () => this.pinnedBytes,
      allocatePinned: (byteLength: number): Share => {
        if (!this.canPin) throw new OutOfMemory("the host", "it can pin no more");
        this.pinnings++;
        this.pinnedBytes += byteLength;
        return { block: { bytes: new Uint8Array(byteLength), shares: 1 } };
      },
      allocatePinnedAsync: async (byteLength: number): Promise<Share> => {
        await new Promise(setImmediate);
        this.pinningsApart++;
        return calls.allocatePinned(byteLength);
      },
      sharePinned: (share: Share) => this.#share(share),
      isPinnedShared: (share: Share) => this.#blockOf(share).shares > 1,
      releasePinned: (share: Share) => this.#release(share),
      writePinned: (share: Share, bytes: Uint8Array) => this.#blockOf(share).bytes.set(bytes),
      readPinned: (share: Share, bytes: Uint8Array) => bytes.set(this.#blockOf(share).bytes.subarray(0, bytes.length)),
      // A buffer cannot be part of another, so a test lends whole blocks.
      lendPinned: (share: Share) => {
        this.#loans.push(this.#share(share));
        return this.#blockOf(share).bytes.buffer;
      },
      upload: (stream: Stream, to: number, from: Share, length: number) =>
        this.#queue(stream, () => this.#at(to, length).set(this.#blockOf(from).bytes.subarray(0, length))),
      download: (stream: Stream, to: Share, from: number, length: number) =>
        this.#queue(stream, () => this.#blockOf(to).bytes.set(this.#at(from, length))),

      createStream: () => this.streams[this.streams.push({ steps: [], done: 0 }) - 1],
      synchronize,
      createUntimedEvent: (): Event => ({}),
      record: (stream: Stream, event: Event) => void Object.assign(event, { position: endOf(stream) }),
      wait: (stream: Stream, { position }: Event) => stream.steps.push({ after: position }),
      hasHappened: ({ position }: Event) => {
        if (this.failure) throw this.failure;
        if (position) this.#reach(position, this.stepsPerPoll);
        return !position || isReached(position);
      },
      synchronizeEventsAsync: async (events: readonly Event[]) => {
        await new Promise(setImmediate);
        if (this.failure) throw this.failure;
        for (const { position } of events) if (position) this.#reach(position);
      },
    };
    return calls as unknown as Driver;
  }

  #queue(stream: Stream, run: () => void): void {
    stream.steps.push({ run });
  }

  #reach(position: Position, mostSteps = Number.POSITIVE_INFINITY): void {
    for (let steps = 0; steps < mostSteps && !isReached(position); steps++) {
      const ready = this.eager
        .map((index) => this.streams[index])
        .find((stream) => stream && stream.done < stream.steps.length && this.#blockerOf(stream) === stream);
      const stream = ready ?? this.#blockerOf(position.stream);
      stream.steps[stream.done++].run?.();
    }
  }

  /** The stream whose next step must run before this one's can, or else this one. */
  #blockerOf(stream: Stream): Stream {
    const { after } = stream.steps[stream.done];
    return after && !isReached(after) ? this.#blockerOf(after.stream) : stream;
  }

  #at(address: number, byteLength: number): Uint8Array {
    const memory = this.allocations.get(Math.floor(address / spacing));
    if (!memory) throw new Error("the card's memory was used after it was freed");
    return new Uint8Array(memory.buffer, address % spacing, byteLength);
  }

  #blockOf({ block }: Share): NonNullable<Share["block"]> {
    if (!block) throw new Error("a share was used after it was released");
    return block;
  }

  #share(share: Share): Share {
    this.#blockOf(share).shares++;
    return { block: share.block };
  }

  #release(share: Share): void {
    const block = this.#blockOf(share);
    share.block = undefined;
    if (--block.shares === 0) this.pinnedBytes -= block.bytes.length;
  }
}
