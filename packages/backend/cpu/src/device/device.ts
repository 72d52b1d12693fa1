import { availableParallelism } from "node:os";
import { type Operation, Refusal } from "@core/ir";
import {
  attempt,
  type BuiltProgram,
  type Executable,
  type GeneratedProgram,
  HostDevice,
  HostStorage,
  type LaunchPlan,
  type Opened,
  once,
  onHost,
  type ProcessorInfo,
  plannedReport,
  required,
  type Storage,
  type TargetInfo,
  Tensor,
  type Transfer,
  type Variant,
} from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { loadAddon } from "@native/addon";
import { generate, type ProcessorPlan, type ProcessorTarget, unsupportedIn } from "../codegen/generate.ts";
import { lineBytes } from "../codegen/writer.ts";
import { asJavaScript, unlimitedTarget } from "../reference/device.ts";
import { CCompiler } from "./compiler.ts";
import { CpuExecutable } from "./executable.ts";
import { JobQueue } from "./job-queue.ts";
import { OutputPool } from "./output-pool.ts";

const mostThreads = 1024;

/** A vector that straddles two lines of the cache takes two loads. Smaller storages are not worth asking for their address. */
const smallestAligned = 4096;

const largestPooled = 64 * 2 ** 20;

/** For a system that does not say. */
const usualCaches = { nearBytes: 32 * 1024, farBytes: 512 * 1024 };

const compilerNamed = once((command: string) => new CCompiler(command));

const warnOnce = once((reason: string) =>
  process.emitWarning(`the cpu device runs kernels as JavaScript, which is slow, since ${reason}`, {
    code: "TILEWRIGHT_NO_NATIVE_CPU",
    detail: "`tilewright doctor` says what to install. TILEWRIGHT_CC=none chooses this with no warning.",
  }),
);

interface Native {
  readonly compiler: CCompiler;
  readonly queue: JobQueue;
}

function processorOf({ compiler, queue }: Native): ProcessorInfo {
  const [nearBytes, farBytes] = ([1, 2] as const).map((level) => queue.processor.cacheBytes(level));
  return { ...compiler.vectors, ...(nearBytes && farBytes ? { nearBytes, farBytes } : usualCaches) };
}

function checkThreads(count: unknown, subject: string): number {
  if (Number.isInteger(count) && Number(count) >= 1 && Number(count) <= mostThreads) return Number(count);
  throw new Refusal(`${subject} is a whole number from 1 to ${mostThreads}, not ${count}`);
}

function usualThreads(): number {
  const { TILEWRIGHT_THREADS: stated } = process.env;
  return stated ? checkThreads(Number(stated) || stated, "TILEWRIGHT_THREADS") : availableParallelism();
}

/** A team fills every core. Five steps give the event loop three quarters of one, and a busy neighbour does not starve the team. */
const [usualNiceness, mostNiceness] = [5, 19];

function addedNiceness(): number {
  const { TILEWRIGHT_NICE: stated } = process.env;
  const steps = stated ? Number(stated) : usualNiceness;
  if (Number.isInteger(steps) && steps >= 0 && steps <= mostNiceness) return steps;
  throw new Refusal(`TILEWRIGHT_NICE is a whole number from 0 to ${mostNiceness}, not ${stated}`);
}

/** Runs kernels as native code, on all of the machine's cores. With no addon or no C compiler, it runs them as `reference` does. */
export class CpuDevice extends HostDevice {
  readonly #outputs = new OutputPool();
  /** Nothing is opened until a kernel needs it. */
  #opened: Opened<Native> | undefined;
  #queue: JobQueue | undefined;
  #threads: number | undefined;
  #target: TargetInfo | undefined;

  constructor() {
    super("cpu");
  }

  get threads(): number {
    this.#threads ??= usualThreads();
    return this.#threads;
  }

  set threads(count: number) {
    this.#threads = checkThreads(count, "the number of threads");
    this.#target = undefined;
  }

  get target(): TargetInfo {
    const native = this.#native;
    if (!native) return unlimitedTarget;
    this.#target ??= { ...unlimitedTarget, multiprocessors: this.threads, processor: processorOf(native) };
    return this.#target;
  }

  get compiler(): Opened<CCompiler> {
    const opened = this.#open();
    return opened.missing === undefined ? { value: opened.value.compiler } : opened;
  }

  override allocate(byteLength: number): HostStorage {
    const queue = this.#queue;
    if (!queue || byteLength < smallestAligned) return super.allocate(byteLength);
    const isPooled = queue.isDrafting && byteLength <= largestPooled;
    const buffer = isPooled
      ? this.#outputs.take(byteLength + lineBytes)
      : super.allocate(byteLength + lineBytes).buffer;
    const start = (lineBytes - (queue.addressOf(buffer) % lineBytes)) % lineBytes;
    return isPooled
      ? this.#outputs.lend(this, byteLength, buffer, start)
      : new HostStorage(this, byteLength, buffer, start);
  }

  override write(storage: Storage, offset: number, bytes: Uint8Array): void {
    const queue = this.#queue;
    if (queue?.isDrafting && queue.isBusy(onHost(storage))) {
      queue.processor.copy(queue.use(storage) + offset, queue.useBuffer(new Uint8Array(bytes).buffer), bytes.length);
      return;
    }
    queue?.settle(onHost(storage));
    super.write(storage, offset, bytes);
  }

  override read(storage: Storage, offset: number, bytes: Uint8Array): void {
    this.#queue?.settle(onHost(storage));
    super.read(storage, offset, bytes);
  }

  override copy(to: Storage, toOffset: number, from: Storage, fromOffset: number, byteLength: number): void {
    const queue = this.#queue;
    if (queue?.isDrafting) queue.processor.copy(queue.use(to) + toOffset, queue.use(from) + fromOffset, byteLength);
    else {
      for (const storage of [to, from]) queue?.settle(onHost(storage));
      super.copy(to, toOffset, from, fromOffset, byteLength);
    }
  }

  override fill(storage: Storage, offset: number, byteLength: number, byte: number): void {
    const queue = this.#queue;
    if (queue?.isDrafting) queue.processor.fill(queue.use(storage) + offset, byteLength, byte);
    else {
      queue?.settle(onHost(storage));
      super.fill(storage, offset, byteLength, byte);
    }
  }

  beginTransfer(): Transfer | undefined {
    const finish = this.#queue?.begin();
    const download = (from: Tensor, host: HostDevice): Tensor => {
      const to = Tensor.empty(from.dtype, from.shape, host);
      this.copy(to.storage, 0, from.storage, from.byteOffset, to.storage.byteLength);
      return to;
    };
    return finish && { upload: (to, bytes) => this.write(to.storage, to.byteOffset, bytes), download, finish };
  }

  override synchronize(): void {
    this.#queue?.flush();
  }

  load(program: Operation, variant: Variant): Executable {
    const generated = this.generate(program, variant);
    if (!generated) return this.#asJavaScript(program);
    return this.loadBuilt(generated.plan, builtFrom(generated, required(this.compiler).compile(generated.source)));
  }

  async loadAsync(program: Operation, variant: Variant): Promise<Executable> {
    const generated = this.generate(program, variant);
    return generated ? this.loadBuilt(generated.plan, await this.buildAsync(generated)) : this.#asJavaScript(program);
  }

  /** Undefined where it runs as JavaScript. */
  generate(program: Operation, variant: Variant): GeneratedProgram | undefined {
    if (!this.#native || !program.is(block.Program) || unsupportedIn(program)) return undefined;
    return generate(program, variant, this.target as ProcessorTarget);
  }

  async buildAsync(generated: GeneratedProgram): Promise<BuiltProgram> {
    return builtFrom(generated, await required(this.compiler).compileAsync(generated.source));
  }

  loadBuilt(plan: LaunchPlan, built: BuiltProgram): Executable {
    return new CpuExecutable(plan as ProcessorPlan, built, this, required(this.#open()).queue);
  }

  get #native(): Native | undefined {
    const opened = this.#open();
    return opened.missing === undefined ? opened.value : undefined;
  }

  #open(): Opened<Native> {
    this.#opened ??= openWith(process.env.TILEWRIGHT_CC || "cc");
    if (this.#opened.missing === undefined) this.#queue = this.#opened.value.queue;
    return this.#opened;
  }

  #asJavaScript(program: Operation): Executable {
    const { missing } = this.#open();
    if (missing !== undefined && process.env.TILEWRIGHT_CC !== "none") warnOnce(missing);
    const note = `it runs as JavaScript, since ${missing ?? "its warps have roles or barriers"}`;
    const { report, launch } = asJavaScript(program, this.name, [note]);
    return {
      report,
      launch: (args, onAccepted) =>
        launch(args, () => {
          onAccepted?.();
          this.synchronize();
        }),
    };
  }
}

function openWith(command: string): Opened<Native> {
  if (command === "none") return { missing: "TILEWRIGHT_CC is none" };
  const niceness = addedNiceness();
  return attempt(() => ({
    queue: new JobQueue(loadAddon().openProcessor(niceness)),
    compiler: required(compilerNamed(command)),
  }));
}

const builtFrom = ({ plan }: GeneratedProgram, binary: Uint8Array): BuiltProgram => ({
  binary,
  report: { target: "cpu", scratchBytes: 0, kernels: plan.kernels.map(plannedReport) },
});

/** The machine's own processor. */
export const cpu: CpuDevice = new CpuDevice();
