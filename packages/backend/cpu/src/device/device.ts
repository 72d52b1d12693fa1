import { type Operation, Refusal } from "@core/ir";
import { type Device, type Executable, HostDevice, type KernelReport, type Report } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { compileProgram } from "./program.ts";

/**
 * Runs block programs as they are before any pass, one block after another. It knows nothing of layouts or schedules,
 * which makes it the oracle of the devices that do.
 */
export class CpuDevice extends HostDevice {
  constructor() {
    // Nothing here is limited, so these are only for kernels that choose their tiles by the target.
    super("cpu", {
      name: "cpu",
      waveSize: 32,
      multiprocessors: 1,
      sharedBytes: 256 * 1024,
      largestCluster: 4,
      hasAsyncTensorCores: true,
      hasCopyEngine: true,
    });
  }

  /** The code reads each tensor's strides at the launch, so it serves every variant. */
  load(program: Operation): Executable {
    if (!program.is(block.Program)) throw new Refusal(`the cpu device runs a block.program, not ${program.name}`);
    return { report: this.#report(program), launch: compileProgram(program) };
  }

  #report(program: block.ProgramOp): Report {
    const describe = (grid: block.GridOp): KernelReport => ({
      name: program.symbol,
      registers: null,
      spillBytes: null,
      stackBytes: null,
      sharedBytes: grid
        .findAll(block.Allocate)
        .reduce((total, { result }) => total + block.sharedType(result).bytes, 0),
      threads: 1,
      blocksPerSm: null,
      warnings: [],
      notes: [],
    });
    return { target: this.target.name, scratchBytes: 0, kernels: program.findAll(block.Grid).map(describe) };
  }
}

/** The device that runs kernels as JavaScript, on any machine. It is exact and slow. */
export const cpu: Device = new CpuDevice();
