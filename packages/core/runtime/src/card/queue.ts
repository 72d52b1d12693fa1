/**
 * Where a device's work goes: to the current stream, or into the graph being captured. All work names its memory
 * through `use`, which is how memory is kept from reuse while another stream, or a graph, may still need it.
 */

import { Refusal } from "@core/ir";
import type { Driver, Handle } from "@native/addon";
import type { Recording, Watched } from "../device.ts";
import type { Storage } from "../storage.ts";
import type { PooledStorage } from "./pool.ts";

export type CardStream = Handle<"stream">;
export type CardEvent = Handle<"event">;

export type CardGraph = Recording & Disposable;

export interface LaunchSink {
  launch(kernel: Handle<"kernel">, blocks: number, parameters: Uint8Array): void;
  readonly journals: Set<Watched>;
}

/** What a graph keeps alive. */
interface Holdings {
  /** A second owner for each storage used, so that disposing of a tensor cannot pull it from under the graph. */
  readonly memory: Map<Storage, PooledStorage>;
  readonly journals: Set<Watched>;
}

export class Queue {
  readonly #driver: Driver;
  /** The first is the default. They last as long as the device. */
  readonly #streams: CardStream[];
  /** Those that queued work may write to. */
  #journals = new Set<Watched>();
  #current: CardStream;
  #capture?: Holdings;
  #sink?: LaunchSink;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.#current = driver.createStream();
    this.#streams = [this.#current];
  }

  get stream(): CardStream {
    return this.#current;
  }

  /** Whether work goes straight to the default stream, where nothing need be noted of the memory that it uses. */
  get isPlain(): boolean {
    return this.#current === this.#streams[0] && !this.#capture;
  }

  /** Notes that the next work uses `storage`, and gives its address. */
  use(storage: Storage): number {
    const pooled = storage as PooledStorage;
    if (pooled.disposed) throw new Refusal("a tensor has been disposed, and cannot be used");
    if (this.#current !== this.#streams[0]) pooled.crossStreams();
    if (this.#capture && !this.#capture.memory.has(pooled)) this.#capture.memory.set(pooled, pooled.retain());
    return pooled.address;
  }

  launch(kernel: Handle<"kernel">, blocks: number, parameters: Uint8Array): void {
    if (this.#sink) this.#sink.launch(kernel, blocks, parameters);
    else this.#driver.launch(this.#current, kernel, blocks, parameters);
  }

  /** Gives what `work` launches to `sink`, and not to the driver. */
  divert(sink: LaunchSink, work: () => void): void {
    this.#sink = sink;
    try {
      work();
    } finally {
      this.#sink = undefined;
    }
  }

  /** Notes that the next work may print, or fail an assertion or a check. */
  watch(journal: Watched): void {
    (this.#sink?.journals ?? this.#capture?.journals ?? this.#journals).add(journal);
  }

  /** If any work so far is watched, waits for all of it, prints, and throws for the first failure. */
  drainJournals({ isIdle = false } = {}): void {
    const journals = this.#journals;
    if (journals.size === 0) return;
    this.#journals = new Set();
    if (!isIdle) this.synchronize();
    const failures: unknown[] = [];
    for (const journal of journals) {
      try {
        journal.drain();
      } catch (failure) {
        failures.push(failure);
      }
    }
    // Emptying a journal is work too, which no other stream's next kernel may overtake.
    if (this.#streams.length > 1) this.synchronize();
    if (failures.length > 0) throw failures[0];
  }

  /** Captured work does not run, so nothing can wait for it. */
  refuseInCapture(action: string): void {
    if (this.#capture) throw new Refusal(`cannot ${action} while a graph is being captured`);
  }

  synchronize(): void {
    this.refuseInCapture("wait for the device");
    for (const stream of this.#streams) this.#driver.synchronize(stream);
  }

  async idle(): Promise<void> {
    this.refuseInCapture("wait for the device");
    await Promise.all(this.#streams.map((stream) => this.#driver.synchronizeAsync(stream)));
  }

  createStream(): CardStream {
    const stream = this.#driver.createStream();
    this.#streams.push(stream);
    return stream;
  }

  record(): CardEvent {
    const event = this.#driver.createEvent();
    this.#driver.record(this.#current, event);
    return event;
  }

  fork(stream: CardStream, work: () => void): CardEvent {
    const outer = this.#current;
    // Memory that `work` allocates may have been freed by work that is still queued on the outer stream.
    this.#driver.wait(stream, this.record());
    this.#current = stream;
    try {
      work();
      return this.record();
    } finally {
      this.#current = outer;
    }
  }

  capture(work: () => void): CardGraph {
    this.refuseInCapture("begin a capture");
    const holdings: Holdings = { memory: new Map(), journals: new Set() };
    this.#driver.beginCapture(this.#current);
    this.#capture = holdings;
    let graph: Handle<"graph">;
    try {
      work();
    } finally {
      // Even if `work` threw, the stream must leave capture, or it would be useless from here on.
      this.#capture = undefined;
      graph = this.#driver.endCapture(this.#current);
    }
    return this.#replayable(graph, holdings);
  }

  #replayable(graph: Handle<"graph">, { memory, journals }: Holdings): CardGraph {
    let disposed = false;
    const replay = (): void => {
      if (disposed) throw new Refusal("this graph has been disposed");
      this.refuseInCapture("replay a graph");
      if (this.#current !== this.#streams[0]) for (const storage of memory.values()) storage.crossStreams();
      for (const journal of journals) this.watch(journal);
      this.#driver.replay(this.#current, graph);
    };
    const dispose = (): void => {
      disposed = true;
      for (const storage of memory.values()) storage.dispose();
      memory.clear();
    };
    return { replay, dispose, [Symbol.dispose]: dispose };
  }
}
