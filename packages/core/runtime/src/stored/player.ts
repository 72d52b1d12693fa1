import { Refusal } from "@core/ir";
import type { Device, Executable, Recording } from "../device.ts";
import { HostDevice } from "../host-device.ts";
import type { BuiltProgram, LaunchPlan } from "../launch-plan.ts";
import type { Storage } from "../storage.ts";
import { Tensor } from "../tensor.ts";
import { damaged, type StoredFile } from "./file.ts";
import type { Command, Script, StoredView } from "./script.ts";

/** A stored launch has chosen its kernel and its grid already. They come before its values. */
const runAsStored: LaunchPlan["run"] = ([kernel, blocks, ...values], launch) =>
  launch(Number(kernel), Number(blocks), values);

/** What loads machine code for that target on the device, which must be such a card. */
export function loaderFor(target: string, device: Device): (plan: LaunchPlan, built: BuiltProgram) => Executable {
  if (device.loadBuilt && (device.loads ?? [device.target.name]).includes(target)) return device.loadBuilt.bind(device);
  const isCard = device.loadBuilt && !(device instanceof HostDevice);
  const actual = isCard ? `is a card of ${device.target.name}` : "is no card";
  throw new Refusal(`the file holds machine code for ${target}, and ${device.name} ${actual}`, {
    notes: [isCard ? `compile it with --target ${device.target.name}` : "the original model runs anywhere"],
  });
}

/** A script on a card of its target: its code and weights are loaded, and a run is recorded. No compiler is needed. */
export class Player {
  readonly #device: Device;
  readonly #script: Script;
  readonly #modules: readonly Executable[];
  readonly #buffers = new Map<number, Storage>();
  readonly #recording: Recording;

  constructor(script: Script, blob: StoredFile["blob"], device: Device) {
    const { report } = script;
    const load = loaderFor(report.target, device);
    this.#device = device;
    this.#script = script;
    // A copy, since a loader may need the binary to start at an aligned address.
    this.#modules = script.modules.map((module) =>
      load({ kernels: module.kernels, run: runAsStored }, { binary: new Uint8Array(blob(module.blob)), report }),
    );
    const replay = (): void => {
      for (const command of script.run) this.#play(command, blob);
    };
    try {
      for (const command of script.setUp) this.#play(command, blob);
      this.#recording = (script.run.length > 0 && device.capture?.(replay)) || { replay, dispose() {} };
    } catch (error) {
      for (const storage of this.#buffers.values()) storage.dispose();
      throw error;
    }
  }

  tensorOf({ buffer, dtype, shape, strides, offset }: StoredView): Tensor {
    return new Tensor(this.#storage(buffer), dtype, shape, strides, offset);
  }

  /** Queues one run, from the script's inputs to its outputs. */
  run(): void {
    this.#recording.replay();
  }

  dispose(): void {
    for (const held of [this.#recording, ...this.#buffers.values()]) held.dispose();
  }

  #storage(buffer: number, end = 0): Storage {
    const storage = this.#buffers.get(buffer);
    if (storage && end <= storage.byteLength) return storage;
    throw damaged(storage ? `it reaches past the end of buffer ${buffer}` : `it has no buffer ${buffer}`);
  }

  #play(command: Command, blob: StoredFile["blob"]): unknown {
    const device = this.#device;
    switch (command.do) {
      case "allocate":
        return this.#buffers.set(command.buffer, device.allocate(command.bytes));
      case "free":
        this.#storage(command.buffer).dispose();
        return this.#buffers.delete(command.buffer);
      case "write": {
        const bytes = blob(command.blob);
        return device.write(this.#storage(command.buffer, command.offset + bytes.length), command.offset, bytes);
      }
      case "fill": {
        const { buffer, offset, bytes, byte } = command;
        return device.fill(this.#storage(buffer, offset + bytes), offset, bytes, byte);
      }
      case "copy": {
        const { buffer, offset, from, fromOffset, bytes } = command;
        const [target, source] = [this.#storage(buffer, offset + bytes), this.#storage(from, fromOffset + bytes)];
        return device.copy(target, offset, source, fromOffset, bytes);
      }
      case "launch": {
        const { module, kernel, blocks, values } = command;
        const parameters = this.#script.modules[module]?.kernels[kernel]?.parameters;
        const fits = parameters?.every(({ kind }, at) => (kind === "scalar") !== (typeof values[at] === "object"));
        if (!fits || parameters.length !== values.length) throw damaged("a launch does not fit its kernel");
        const args = values.map((value) => (typeof value === "object" ? this.tensorOf(value) : value));
        return this.#modules[module].launch([kernel, blocks, ...args]);
      }
      default:
        return command satisfies never;
    }
  }
}
