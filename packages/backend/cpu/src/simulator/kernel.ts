/** One `thread.launch`, ready to run: it binds the arguments, and runs the clusters one after another. */
import { type Operation, Refusal, type Value } from "@core/ir";
import { type Argument, footprint, HostStorage, type Storage, Tensor, type TensorParameter } from "@core/runtime";
import { block, parametersOf, type Target, thread } from "@dialect/gpu-layout";
import { type Coroutine, coroutineOf } from "./coroutine.ts";
import { SimulationFault } from "./finding.ts";
import type { InstructionSet } from "./instruction-set.ts";
import { Block, Warp } from "./machine.ts";
import { Cells, type GlobalTensor, type Memory } from "./memory.ts";
import type { Observer } from "./observer.ts";
import { runTogether, seededChooser, type Task } from "./scheduler.ts";

export interface SimulatorOptions {
  /** Decides the order in which warps run. */
  readonly seed?: number;
  /** How many clusters a persistent launch gets: 2 by default, so that blocks have to loop even over small problems. */
  readonly residentClusters?: number;
}

function checkLimits(launch: thread.LaunchOp, { name, sharedBytes, waveSize, limits }: Target): void {
  const needs = [
    ["bytes of shared memory", launch.sharedBytes ?? 0, sharedBytes],
    ["warps", launch.warps, limits.warpsPerBlock],
    ["registers", (launch.registers ?? 0) * launch.warps * waveSize, limits.registersPerSm],
  ] as const;
  for (const [what, needed, most] of needs) {
    if (needed <= most) continue;
    throw new Refusal(`a block needs ${needed} ${what}, and ${name} has ${most}`, { location: launch.location });
  }
}

function globalTensor(tensor: Tensor, name: string, memories: Map<Storage, Memory>): GlobalTensor {
  const { storage } = tensor;
  if (!(storage instanceof HostStorage)) throw new Refusal(`${name} is on ${storage.device.name}, not in a simulator`);
  const memory = memories.get(storage) ?? { space: "global", name, cells: new Cells(storage.buffer), storage };
  memories.set(storage, memory);
  const width = tensor.dtype.bits / 8;
  const { start, end } = tensor.size === 0 ? { start: tensor.offset, end: tensor.offset } : footprint(tensor);
  return { name, memory, tensor, origin: tensor.offset * width, start: start * width, end: end * width };
}

export class SimulatedKernel {
  readonly launch: thread.LaunchOp;
  readonly #waveSize: number;
  readonly #instructionSet: InstructionSet;
  readonly #parameters: readonly Value[];
  readonly #coroutine: Coroutine;

  constructor(launch: thread.LaunchOp, target: Target, instructionSet: InstructionSet) {
    checkLimits(launch, target);
    this.launch = launch;
    this.#waveSize = target.waveSize;
    this.#instructionSet = instructionSet;
    this.#parameters = parametersOf(launch);
    this.#coroutine = coroutineOf(launch, target.waveSize, instructionSet.instructions);
  }

  /** The storages that a run with these arguments may change. */
  outputs(values: readonly Argument[]): Set<Storage> {
    const isChanged = (at: number): boolean => this.#describe(at).role !== "input";
    return new Set(values.flatMap((value, at) => (value instanceof Tensor && isChanged(at) ? [value.storage] : [])));
  }

  run(asked: number, values: readonly Argument[], options: SimulatorOptions, observer?: Observer): void {
    const { launch } = this;
    const { seed = 0, residentClusters = 2 } = options;
    const count = launch.persistent ? Math.min(asked, residentClusters * launch.cluster) : asked;
    if (count % launch.cluster !== 0) this.#refuse(`${count} blocks do not make whole clusters of ${launch.cluster}`);
    const tensors = this.#bind(values);
    const choose = seededChooser(seed);
    // No value is read before it is written, so one cluster's registers can serve the next as they are.
    const registers = Array.from(
      { length: launch.cluster * launch.warps },
      () => new Cells(new ArrayBuffer(this.#coroutine.registerBytes)),
    );
    for (let first = 0; first < count; first += launch.cluster) {
      const cluster: Block[] = [];
      for (let rank = 0; rank < launch.cluster; rank++) {
        cluster.push(new Block(launch, first + rank, count, cluster, observer));
      }
      const tasks = registers.map((cells, at): Task => {
        const warp = new Warp(cluster[Math.floor(at / launch.warps)], this.#waveSize, cells, tensors);
        return { warp, coroutine: this.#coroutine.start(warp, values) };
      });
      observer?.beginCluster(cluster);
      runTogether(tasks, choose, this.#instructionSet.endBlock);
      observer?.endCluster();
    }
  }

  #bind(values: readonly Argument[]): GlobalTensor[] {
    const memories = new Map<Storage, Memory>();
    return values.flatMap((value, at) => {
      if (!(value instanceof Tensor)) return [];
      const tensor = globalTensor(value, this.#describe(at).name, memories);
      const descriptor = this.#parameters[at].definedBy(thread.Descriptor);
      const problem = descriptor && this.#instructionSet.checkDescriptor?.(descriptor, tensor);
      if (problem) this.#refuse(`the descriptor of ${tensor.name} cannot be made: ${problem}`, descriptor);
      return [tensor];
    });
  }

  #describe(at: number): TensorParameter {
    const value = this.#parameters[at];
    return block.describeTensor(value.definedBy(thread.Descriptor)?.tensor ?? value).parameter;
  }

  #refuse(message: string, { location }: Operation = this.launch): never {
    throw new SimulationFault({ kind: "illegal", message, sites: [], location });
  }
}
