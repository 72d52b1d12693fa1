import { isFloat, Refusal } from "@core/ir";
import {
  type Argument,
  type BuiltProgram,
  type Device,
  type Executable,
  failedAssertion,
  footprint,
  Journal,
  type Report,
  Tensor,
  unravel,
} from "@core/runtime";
import type { Handle } from "@native/addon";
import { entryOf, type ProcessorPlan } from "../codegen/generate.ts";
import type { JobQueue } from "./job-queue.ts";

type Host = Device & { readonly threads: number };

/** A generated program, loaded in this process. */
export class CpuExecutable implements Executable {
  readonly report: Report;
  readonly #plan: ProcessorPlan;
  readonly #device: Host;
  readonly #queue: JobQueue;
  readonly #kernels: readonly Handle<"kernel">[];
  readonly #journal: Journal | undefined;
  #words = new DataView(new ArrayBuffer(256));
  #filled = 0;

  constructor(plan: ProcessorPlan, { binary, report }: BuiltProgram, device: Host, queue: JobQueue) {
    const module = queue.processor.loadModule(binary);
    this.report = report;
    this.#plan = plan;
    this.#device = device;
    this.#queue = queue;
    this.#kernels = plan.kernels.map(({ sharedBytes }, at) =>
      queue.processor.loadKernel(module, entryOf(at), sharedBytes),
    );
    this.#journal = plan.journal && new Journal(plan.journal, device);
  }

  launch(args: readonly Argument[], onAccepted?: () => void): void {
    this.#plan.run(this.#journal?.among(args) ?? args, this.#launchKernel, onAccepted);
    if (this.#queue.isDrafting && !this.#journal) return;
    try {
      this.#queue.flush();
    } finally {
      this.#journal?.drain();
    }
  }

  /** `kernel.ts` says what the words are. A kernel that prints has one thread, so that its lines come in order. */
  readonly #launchKernel = (kernel: number, points: number, values: readonly Argument[]): void => {
    const { parameters } = this.#plan.kernels[kernel];
    this.#filled = 0;
    values.forEach((value, at) => {
      const parameter = parameters[at];
      if (value instanceof Tensor) this.#putTensor(value);
      else if (typeof value === "bigint") this.#next().setBigUint64(this.#filled - 8, value, true);
      else if (parameter.kind === "scalar" && isFloat(parameter.dtype))
        this.#next().setFloat64(this.#filled - 8, value, true);
      else this.#putInteger(value);
    });
    const words = new Uint8Array(this.#words.buffer, 0, this.#filled);
    const threads = this.#journal ? 1 : this.#device.threads;
    this.#queue.launch(this.#kernels[kernel], points, threads, words, (site, point, detail) => {
      const fault = this.#plan.sites[site - 1];
      if ("reason" in fault) return new Refusal(fault.reason, { location: fault.location });
      return failedAssertion(
        fault.message,
        unravel(point, values.slice(0, fault.message.gridRank).map(Number)),
        detail,
      );
    });
  };

  #putTensor(tensor: Tensor): void {
    const { start, end } = footprint(tensor);
    this.#putInteger(this.#queue.use(tensor.storage) + tensor.byteOffset);
    this.#putInteger(start - tensor.offset);
    this.#putInteger(end - tensor.offset);
    for (const stride of tensor.strides) this.#putInteger(stride);
  }

  /** As two halves, which spares a bigint. `setUint32` takes its value modulo 2³². */
  #putInteger(value: number): void {
    const words = this.#next();
    words.setUint32(this.#filled - 8, value, true);
    words.setUint32(this.#filled - 4, Math.floor(value / 2 ** 32), true);
  }

  /** Makes room for one more word. */
  #next(): DataView {
    this.#filled += 8;
    if (this.#filled > this.#words.byteLength) {
      const larger = new Uint8Array(2 * this.#words.byteLength);
      larger.set(new Uint8Array(this.#words.buffer));
      this.#words = new DataView(larger.buffer);
    }
    return this.#words;
  }
}
