import type { Operation } from "@core/ir";
import { type DeviceInfo, type Driver, loadAddon } from "@native/addon";
import type { Device, Executable, MappedMemory, Sequence, TargetInfo, Transfer, Watched } from "../device.ts";
import type { BuiltProgram, GeneratedProgram, LaunchPlan } from "../launch-plan.ts";
import type { Variant } from "../signature.ts";
import type { Storage } from "../storage.ts";
import { summarizeTimes, type Timing, type TimingOptions } from "../timing.ts";
import { CollectorPressure } from "./collector-pressure.ts";
import { CardExecutable } from "./executable.ts";
import { watchingForFaults } from "./faults.ts";
import { GraphSequence } from "./graph-sequence.ts";
import { MemoryPool, type PooledStorage } from "./pool.ts";
import { type CardEvent, type CardGraph, type CardStream, Queue } from "./queue.ts";
import { StagingPool } from "./staging-pool.ts";
import { TransferEngine } from "./transfer-engine.ts";

/** A back end's way from a block program to a binary that its driver loads. */
export interface Toolchain<Target> {
  generate(program: Operation, variant: Variant, target: Target): GeneratedProgram;
  build(generated: GeneratedProgram, target: Target): BuiltProgram;
  buildAsync(generated: GeneratedProgram, target: Target): Promise<BuiltProgram>;
}

/** What a driver says of a card before any work, and what its back end makes of that. */
export interface CardKind {
  readonly name: string;
  readonly architecture: string;
  /** Those whose kernels it can run, from the best to the plainest. */
  readonly targets: readonly string[];
  /** Whether the best is made for its architecture, and whether the project has had such a card. */
  readonly isKnown: boolean;
  readonly hasRun: boolean;
}

/** One card, of any vendor. Work goes to one stream, unless `fork` sends it to another. */
export class CardDevice<Target extends TargetInfo> implements Device {
  readonly name: string;
  readonly target: Target;
  readonly loads: readonly string[];
  readonly info: DeviceInfo;
  readonly memory: MemoryPool;
  readonly mapped: MappedMemory;
  readonly #pinned: MemoryPool;
  readonly #staging: StagingPool;
  readonly #transfers: TransferEngine;
  readonly #driver: Driver;
  readonly #queue: Queue;
  readonly #toolchain: Toolchain<Target>;

  constructor(
    name: string,
    target: Target,
    bare: Driver,
    toolchain: Toolchain<Target>,
    targets: CardKind["targets"] = [target.name],
  ) {
    const driver = watchingForFaults(bare);
    this.name = name;
    this.target = target;
    this.loads = targets.slice(targets.indexOf(target.name));
    this.info = driver.info();
    this.#driver = driver;
    this.#queue = new Queue(driver);
    this.#toolchain = toolchain;
    this.memory = new MemoryPool(this, {
      allocate: driver.allocate,
      free: driver.free,
      pressure: new CollectorPressure(this.info.memoryBytes, loadAddon().adjustExternalMemory),
      beforeTrim: () => this.releaseStaging(),
    });
    this.#staging = new StagingPool(driver, this.memory);
    this.#transfers = new TransferEngine(driver, this.#queue, this.#staging);
    this.#pinned = new MemoryPool(this, { allocate: driver.allocateMapped, free: driver.free });
    this.mapped = {
      allocate: (byteLength) => this.#pinned.allocate(byteLength),
      peek: (storage, bytes) => driver.peek((storage as PooledStorage).address, bytes),
    };
  }

  /** What no process holds of the card's memory. The pool's idle blocks are not part of it. */
  get freeBytes(): number {
    return this.#driver.freeBytes();
  }

  /** The host's page-locked memory that transfers and their results hold. */
  get pinnedBytes(): number {
    return this.#driver.pinnedBytes();
  }

  allocate(byteLength: number): Storage {
    return this.memory.allocate(byteLength);
  }

  write(storage: Storage, offset: number, bytes: Uint8Array): void {
    this.#queue.refuseInCapture("copy from the host");
    if (bytes.length === 0) return;
    const [{ stream, isPlain }, address] = [this.#queue, this.#queue.use(storage) + offset];
    // All later work follows the default stream's, so there the host need not wait.
    if (!(isPlain && this.#driver.writeInline(stream, address, bytes))) this.#driver.write(stream, address, bytes);
  }

  read(storage: Storage, offset: number, bytes: Uint8Array): void {
    this.#queue.refuseInCapture("copy to the host");
    if (bytes.length > 0) this.#transfers.read(this.#queue.use(storage) + offset, bytes);
    this.#queue.drainJournals();
  }

  copy(to: Storage, toOffset: number, from: Storage, fromOffset: number, byteLength: number): void {
    if (byteLength === 0) return;
    const queue = this.#queue;
    this.#driver.copy(queue.stream, queue.use(to) + toOffset, queue.use(from) + fromOffset, byteLength);
  }

  fill(storage: Storage, offset: number, byteLength: number, byte: number): void {
    if (byteLength > 0) this.#driver.fill(this.#queue.stream, this.#queue.use(storage) + offset, byteLength, byte);
  }

  beginTransfer(): Transfer {
    return this.#transfers.begin();
  }

  releaseStaging(): void {
    this.#staging.release();
  }

  drainWatched(): void {
    this.#queue.drainJournals();
  }

  watch(watched: Watched): void {
    this.#queue.watch(watched);
  }

  load(program: Operation, variant: Variant): Executable {
    return this.loadGenerated(this.#toolchain.generate(program, variant, this.target));
  }

  /** As `load`, with the vendor's compiler running off the JavaScript thread. */
  async loadAsync(program: Operation, variant: Variant): Promise<Executable> {
    const generated = this.#toolchain.generate(program, variant, this.target);
    return this.loadBuilt(generated.plan, await this.#toolchain.buildAsync(generated, this.target));
  }

  /** The second half of `load`, for source that has been generated already. */
  loadGenerated(generated: GeneratedProgram): Executable {
    return this.loadBuilt(generated.plan, this.#toolchain.build(generated, this.target));
  }

  loadBuilt(plan: LaunchPlan, built: BuiltProgram): Executable {
    return this.memory.makingRoomFor(() => new CardExecutable(plan, built, this, this.#driver, this.#queue));
  }

  /** Waits for every stream. */
  synchronize(): void {
    this.#queue.synchronize();
    this.memory.settle();
    this.#pinned.settle();
    this.#queue.drainJournals({ isIdle: true });
  }

  /** Resolves once the work so far is done, and leaves the JavaScript thread free until then. */
  async idle(): Promise<void> {
    await this.#queue.idle();
    this.#queue.drainJournals();
  }

  /**
   * Times between events on the card. Nothing waits between runs, so a `flush` also gives the host time to queue the
   * next run, and keeps the cost of launching out of the figure.
   */
  time(work: () => void, { runs = 40, warmups = 5, flush }: TimingOptions = {}): Timing {
    this.#queue.refuseInCapture("time work");
    const driver = this.#driver;
    const spans = Array.from({ length: warmups + runs }, () => [driver.createEvent(), driver.createEvent()]);
    for (const [start, end] of spans) {
      flush?.();
      driver.record(this.#queue.stream, start);
      work();
      driver.record(this.#queue.stream, end);
    }
    this.synchronize();
    return summarizeTimes(spans.slice(warmups).map(([start, end]) => driver.elapsedMilliseconds(start, end)));
  }

  /** A stream for `fork`. It lasts as long as the device, so make few and reuse them. */
  createStream(): CardStream {
    return this.#queue.createStream();
  }

  /**
   * Sends what `work` queues to `stream`, where it runs after the work so far and beside the work to come.
   * Gives the event of its end, for `wait`.
   */
  fork(stream: CardStream, work: () => void): CardEvent {
    return this.#queue.fork(stream, work);
  }

  /** An event that happens when the work so far on the current stream is done. */
  record(): CardEvent {
    return this.#queue.record();
  }

  /** Makes the work to come on the current stream wait for `event`. The host does not wait. */
  wait(event: CardEvent): void {
    this.#driver.wait(this.#queue.stream, event);
  }

  /** Waits for both events. */
  elapsedMilliseconds(start: CardEvent, end: CardEvent): number {
    this.#queue.refuseInCapture("wait for an event");
    return this.#driver.elapsedMilliseconds(start, end);
  }

  /** Records what `work` queues, and runs none of it. Every `fork` in it must be waited for in it. */
  capture(work: () => void): CardGraph {
    return this.#queue.capture(work);
  }

  sequenceOf(steps: number): Sequence | undefined {
    return this.#driver.revisesGraphs() ? new GraphSequence(steps, this.#driver, this.#queue) : undefined;
  }
}
