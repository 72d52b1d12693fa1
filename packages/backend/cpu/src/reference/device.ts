import { type Operation, Refusal } from "@core/ir";
import { type Device, type Executable, HostDevice, type KernelReport, type TargetInfo } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { compileProgram } from "./program.ts";

/** Nothing on the host is limited, so these are only for kernels that choose their tiles by the target. */
export const unlimitedTarget: TargetInfo = {
  name: "cpu",
  waveSize: 32,
  multiprocessors: 1,
  sharedBytes: 256 * 1024,
  largestCluster: 8,
  hasAsyncTensorCores: true,
  hasCopyEngine: true,
  hasMulticast: true,
};

/** The code reads each tensor's strides at the launch, so it serves every variant. */
export function asJavaScript(program: Operation, device: string, notes: readonly string[] = []): Executable {
  if (!program.is(block.Program)) throw new Refusal(`the ${device} device runs a block.program, not ${program.name}`);
  const describe = (grid: block.GridOp): KernelReport => ({
    name: program.symbol,
    registers: null,
    spillBytes: null,
    stackBytes: null,
    sharedBytes: grid.findAll(block.Allocate).reduce((total, { result }) => total + block.sharedType(result).bytes, 0),
    threads: 1,
    blocksPerSm: null,
    warnings: [],
    notes,
  });
  const report = { target: unlimitedTarget.name, scratchBytes: 0, kernels: program.findAll(block.Grid).map(describe) };
  return { report, launch: compileProgram(program) };
}

/**
 * Runs block programs as they are before any pass, one block after another. It knows nothing of layouts or schedules,
 * which makes it the oracle of the devices that do.
 */
export class ReferenceDevice extends HostDevice {
  readonly target: TargetInfo = unlimitedTarget;

  constructor() {
    super("reference");
  }

  load(program: Operation): Executable {
    return asJavaScript(program, this.name);
  }
}

/** The device that runs kernels as JavaScript, on any machine. It is exact and slow. */
export const reference: Device = new ReferenceDevice();
