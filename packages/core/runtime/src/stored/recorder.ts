import { type Operation, Refusal } from "@core/ir";
import type { Toolchain } from "../card/card-device.ts";
import type { Device, Executable, MappedMemory, Recording, TargetInfo } from "../device.ts";
import type { BuiltProgram, LaunchPlan } from "../launch-plan.ts";
import type { Variant } from "../signature.ts";
import { Storage } from "../storage.ts";
import { Tensor } from "../tensor.ts";
import type { Command, Script, StoredView } from "./script.ts";

class NumberedStorage extends Storage {
  readonly number: number;
  protected readonly free: () => void;

  constructor(device: Device, byteLength: number, number: number, free: () => void) {
    super(device, byteLength);
    this.number = number;
    this.free = free;
  }
}

const numberOf = (storage: Storage): number => (storage as NumberedStorage).number;

export const viewOf = ({ storage, dtype, shape, strides, offset }: Tensor): StoredView => ({
  buffer: numberOf(storage),
  dtype,
  shape,
  strides,
  offset,
});

/** Stands in for a card that is not there. It compiles for one, runs nothing, and writes down what it is asked. */
export class Recorder<Target extends TargetInfo = TargetInfo> implements Device {
  readonly name: string;
  readonly target: Target;
  readonly modules: Script["modules"] = [];
  readonly blobs: Uint8Array[] = [];
  readonly #toolchain: Toolchain<Target>;
  #commands: Command[] = [];
  #buffers = 0;

  constructor(target: Target, toolchain: Toolchain<Target>) {
    this.name = target.name;
    this.target = target;
    this.#toolchain = toolchain;
  }

  /** The commands since this was last called. */
  take(): Command[] {
    return this.#commands.splice(0);
  }

  allocate(bytes: number): Storage {
    return this.#allocate({ bytes });
  }

  /** Nothing runs, so nothing is written there. */
  readonly mapped: MappedMemory = { allocate: (bytes) => this.#allocate({ bytes, mapped: true }), peek() {} };

  write(storage: Storage, offset: number, bytes: Uint8Array): void {
    this.#commands.push({ do: "write", buffer: numberOf(storage), offset, blob: this.#keep(bytes) });
  }

  read(): never {
    throw new Refusal("the value of an input decides a shape, so this model cannot be compiled ahead of time", {
      notes: ["make that input a constant of the model"],
    });
  }

  copy(to: Storage, offset: number, from: Storage, fromOffset: number, bytes: number): void {
    this.#commands.push({ do: "copy", buffer: numberOf(to), offset, from: numberOf(from), fromOffset, bytes });
  }

  fill(storage: Storage, offset: number, bytes: number, byte: number): void {
    this.#commands.push({ do: "fill", buffer: numberOf(storage), offset, bytes, byte });
  }

  load(program: Operation, variant: Variant): Executable {
    const generated = this.#toolchain.generate(program, variant, this.target);
    return this.#executable(generated.plan, this.#toolchain.build(generated, this.target));
  }

  async loadAsync(program: Operation, variant: Variant): Promise<Executable> {
    const generated = this.#toolchain.generate(program, variant, this.target);
    const built = await this.#toolchain.buildAsync(generated, this.target);
    return this.#executable(generated.plan, built);
  }

  capture(work: () => void): Recording {
    const before = this.take();
    work();
    const captured = this.take();
    this.#commands = before;
    return {
      replay: () => {
        this.#commands = this.#commands.concat(captured);
      },
      dispose() {},
    };
  }

  synchronize(): void {
    // Nothing runs.
  }

  time(): never {
    throw new Refusal("nothing can be timed ahead of time");
  }

  #allocate(memory: { readonly bytes: number; readonly mapped?: true }): Storage {
    const buffer = this.#buffers++;
    this.#commands.push({ do: "allocate", buffer, ...memory });
    return new NumberedStorage(this, memory.bytes, buffer, () => this.#commands.push({ do: "free", buffer }));
  }

  #keep(bytes: Uint8Array): number {
    return this.blobs.push(new Uint8Array(bytes)) - 1;
  }

  #executable({ kernels, journal, run }: LaunchPlan, { binary, report }: BuiltProgram): Executable {
    if (journal) throw new Refusal(`${kernels[0].name} prints or asserts, which a compiled model cannot`);
    // Modules are numbered as they are first launched, so that a model always gives the same file.
    let module: number | undefined;
    const launch: Executable["launch"] = (args, onAccepted) =>
      run(
        args,
        (kernel, blocks, given) => {
          module ??= this.modules.push({ blob: this.#keep(binary), kernels }) - 1;
          const values = given.map((value) => (value instanceof Tensor ? viewOf(value) : value));
          this.#commands.push({ do: "launch", module, kernel, blocks, values });
        },
        onAccepted,
      );
    return { report, launch };
  }
}
