import type { Argument, Storage } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { SimulatorDevice } from "../device.ts";
import { SimulationFault } from "../finding.ts";
import type { InstructionSet } from "../instruction-set.ts";
import type { SimulatedKernel, SimulatorOptions } from "../kernel.ts";
import { attached } from "../machine.ts";
import { Checker } from "./checker.ts";
import { type CheckResults, Ledger } from "./results.ts";

const written = attached(({ byteLength }: Storage) => new Uint8Array(byteLength));

/** A simulator that checks each launch. A fault is not thrown: it ends its launch, and is one of the findings. */
export class CheckingDevice extends SimulatorDevice {
  readonly #ledger = new Ledger();

  /** Of all the launches so far. */
  get results(): CheckResults {
    return this.#ledger.results;
  }

  override write(storage: Storage, offset: number, bytes: Uint8Array): void {
    super.write(storage, offset, bytes);
    written(storage).fill(1, offset, offset + bytes.length);
  }

  override fill(storage: Storage, offset: number, byteLength: number, byte: number): void {
    super.fill(storage, offset, byteLength, byte);
    written(storage).fill(1, offset, offset + byteLength);
  }

  override copy(to: Storage, toOffset: number, from: Storage, fromOffset: number, byteLength: number): void {
    super.copy(to, toOffset, from, fromOffset, byteLength);
    written(to).set(written(from).subarray(fromOffset, fromOffset + byteLength), toOffset);
  }

  protected override run(kernel: SimulatedKernel, blocks: number, values: readonly Argument[]): void {
    const { geometry } = this.instructionSet;
    const checker = new Checker({ ledger: this.#ledger, geometry, outputs: kernel.outputs(values), written });
    try {
      kernel.run(blocks, values, this.options, checker);
    } catch (error) {
      if (!(error instanceof SimulationFault)) throw error;
      this.#ledger.add(error.finding);
    }
  }
}

export const checkingDevice = (
  target: Target,
  instructionSet: InstructionSet,
  options?: SimulatorOptions,
): CheckingDevice => new CheckingDevice(target, instructionSet, options);
