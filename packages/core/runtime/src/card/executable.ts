import { Refusal } from "@core/ir";
import type { Driver, Handle } from "@native/addon";
import type { Argument, Device, Executable } from "../device.ts";
import type { BuiltProgram, KernelPlan, LaunchPlan } from "../launch-plan.ts";
import { Journal } from "../logs/journal.ts";
import type { Report } from "../report.ts";
import { ParameterBuffer } from "./parameters.ts";
import type { Queue } from "./queue.ts";

interface LoadedKernel {
  readonly name: string;
  readonly handle: Handle<"kernel">;
  readonly parameters: ParameterBuffer;
  /** The blocks of a persistent kernel share out the work, so it is launched with no more than the card holds. */
  readonly blockLimit: number;
  readonly gridLimit: number;
}

/** A generated program, loaded on a card. */
export class CardExecutable implements Executable {
  readonly report: Report;
  readonly #driver: Driver;
  readonly #queue: Queue;
  readonly #plan: LaunchPlan;
  readonly #kernels: readonly LoadedKernel[];
  readonly #journal?: Journal;

  constructor(plan: LaunchPlan, { binary, report }: BuiltProgram, device: Device, driver: Driver, queue: Queue) {
    this.report = report;
    this.#driver = driver;
    this.#queue = queue;
    this.#plan = plan;
    const module = driver.loadModule(binary);
    this.#kernels = plan.kernels.map((kernel) => this.#load(module, kernel));
    if (!plan.journal) return;
    queue.refuseInCapture("make the first call of a kernel that prints or asserts");
    this.#journal = new Journal(plan.journal, device);
    // Any stream may be the first to use it.
    queue.synchronize();
  }

  launch(args: readonly Argument[], onAccepted?: () => void): void {
    if (this.#journal) this.#queue.watch(this.#journal);
    this.#plan.run(this.#journal?.among(args) ?? args, this.#launchKernel, onAccepted);
  }

  readonly #launchKernel = (index: number, wanted: number, values: readonly Argument[]): void => {
    const { name, handle, parameters, blockLimit, gridLimit } = this.#kernels[index];
    const blocks = Math.min(wanted, blockLimit);
    if (blocks > gridLimit) throw new Refusal(`${name} needs ${blocks} blocks, and a grid has at most ${gridLimit}`);
    this.#queue.launch(handle, blocks, parameters.fill(values));
  };

  #load(module: Handle<"module">, plan: KernelPlan): LoadedKernel {
    const { name, threads, sharedBytes, clusterSize, early = false } = plan;
    const queue = this.#queue;
    const parameters = new ParameterBuffer(
      plan.parameters,
      this.#driver,
      (tensor) => queue.use(tensor.storage) + tensor.byteOffset,
    );
    const shape = { name, threads, sharedBytes, clusterSize, early, parameterOffsets: parameters.offsets };
    const handle = this.#driver.loadKernel(module, shape);
    const resident = this.#driver.residentClusters(handle) * clusterSize;
    if (resident === 0) {
      const block = `${threads} threads and ${sharedBytes} bytes of shared memory`;
      throw new Refusal(`this card cannot hold ${name}, whose blocks have ${block}, in clusters of ${clusterSize}`);
    }
    const blockLimit = plan.persistent ? resident : Number.POSITIVE_INFINITY;
    return { name, handle, parameters, blockLimit, gridLimit: this.#driver.largestGrid(handle) };
  }
}
