import { Refusal } from "@core/ir";
import type { Argument, Executable, Report } from "@core/runtime";
import type { GeneratedProgram, KernelPlan, LaunchPlan, Target } from "@dialect/gpu-layout";
import type { Driver, Handle } from "@native/addon";
import type { CompiledCuda } from "./nvrtc.ts";
import { ParameterBuffer } from "./parameters.ts";
import type { Queue } from "./queue.ts";
import { reportOf } from "./report.ts";

/** The most blocks in a grid's x dimension. */
const gridLimit = 2 ** 31 - 1;

interface LoadedKernel {
  readonly name: string;
  readonly handle: Handle<"kernel">;
  readonly parameters: ParameterBuffer;
  /** The blocks of a persistent kernel share out the work, so it is launched with no more than the card holds. */
  readonly blockLimit: number;
}

/** A generated program, loaded on a card. */
export class CudaExecutable implements Executable {
  readonly report: Report;
  readonly #driver: Driver;
  readonly #queue: Queue;
  readonly #plan: LaunchPlan;
  readonly #kernels: readonly LoadedKernel[];

  constructor(generated: GeneratedProgram, compiled: CompiledCuda, target: Target, driver: Driver, queue: Queue) {
    this.report = reportOf(generated, target, compiled);
    this.#driver = driver;
    this.#queue = queue;
    this.#plan = generated.plan;
    const module = driver.loadModule(compiled.cubin);
    this.#kernels = generated.plan.kernels.map((kernel) => this.#load(module, kernel));
  }

  launch(args: readonly Argument[]): void {
    this.#plan.run(args, this.#launchKernel);
  }

  readonly #launchKernel = (index: number, wanted: number, values: readonly Argument[]): void => {
    const { name, handle, parameters, blockLimit } = this.#kernels[index];
    const blocks = Math.min(wanted, blockLimit);
    if (blocks > gridLimit) throw new Refusal(`${name} needs ${blocks} blocks, and a grid has at most ${gridLimit}`);
    this.#queue.launch(handle, blocks, parameters.fill(values));
  };

  #load(module: Handle<"module">, plan: KernelPlan): LoadedKernel {
    const { name, threads, sharedBytes, clusterSize } = plan;
    const queue = this.#queue;
    const parameters = new ParameterBuffer(
      plan.parameters,
      this.#driver,
      (tensor) => queue.use(tensor.storage) + tensor.byteOffset,
    );
    const shape = { name, threads, sharedBytes, clusterSize, parameterOffsets: parameters.offsets };
    const handle = this.#driver.loadKernel(module, shape);
    const resident = this.#driver.residentClusters(handle) * clusterSize;
    if (resident === 0) {
      const block = `${threads} threads and ${sharedBytes} bytes of shared memory`;
      throw new Refusal(`this card cannot hold ${name}, whose blocks have ${block}, in clusters of ${clusterSize}`);
    }
    return { name, handle, parameters, blockLimit: plan.persistent ? resident : Number.POSITIVE_INFINITY };
  }
}
