import type { Operation } from "@core/ir";
import {
  type Argument,
  type Executable,
  HostDevice,
  type HostStorage,
  Journal,
  plannedReport,
  type Variant,
} from "@core/runtime";
import { block, launchesOf, lower, planLaunches, type Target } from "@dialect/gpu-layout";
import type { InstructionSet } from "./instruction-set.ts";
import { SimulatedKernel, type SimulatorOptions } from "./kernel.ts";
import { poison } from "./memory.ts";

/** Runs the thread level, which is what a card would be given. A launch that goes wrong throws a `SimulationFault`. */
export class SimulatorDevice extends HostDevice {
  readonly target: Target;
  protected readonly instructionSet: InstructionSet;
  protected readonly options: SimulatorOptions;

  constructor(target: Target, instructionSet: InstructionSet, options: SimulatorOptions = {}) {
    super(`sim:${target.name}`);
    this.target = target;
    this.instructionSet = instructionSet;
    this.options = options;
  }

  override allocate(byteLength: number): HostStorage {
    const storage = super.allocate(byteLength);
    new Uint8Array(storage.buffer).fill(poison);
    return storage;
  }

  load(program: Operation, variant: Variant): Executable {
    return this.loadLowered(lower(program, variant, this.target).program);
  }

  /** Takes a program that is at the thread level already. */
  loadLowered(program: block.ProgramOp): Executable {
    block.takeMeanings(program);
    const plan = planLaunches(program, this.target.waveSize);
    const kernels = launchesOf(program).map((launch) => new SimulatedKernel(launch, this.target, this.instructionSet));
    const journal = plan.journal && new Journal(plan.journal, this);
    return {
      report: { target: this.target.name, scratchBytes: 0, kernels: plan.kernels.map(plannedReport) },
      launch: (args, onAccepted) => {
        try {
          plan.run(
            journal?.among(args) ?? args,
            (kernel, blocks, values) => this.run(kernels[kernel], blocks, values),
            onAccepted,
          );
        } finally {
          // After a fault too: what was printed explains it, and an assertion that failed is its cause.
          journal?.drain();
        }
      },
    };
  }

  protected run(kernel: SimulatedKernel, blocks: number, values: readonly Argument[]): void {
    kernel.run(blocks, values, this.options);
  }
}

export const simulatorDevice = (
  target: Target,
  instructionSet: InstructionSet,
  options?: SimulatorOptions,
): SimulatorDevice => new SimulatorDevice(target, instructionSet, options);
