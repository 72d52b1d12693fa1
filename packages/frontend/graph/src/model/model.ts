import type { Device, Report, Tensor } from "@core/runtime";
import type { InputInfo } from "../source.ts";
import type { NamedTensors } from "./arguments.ts";

/** The options of `Model.run` and `Model.prepare`. */
export interface RunOptions {
  /** Contiguous tensors to write some outputs to. One may also be an input. With all given, nothing is copied that need not be. */
  readonly outputs?: NamedTensors;
}

/** A model on one device. Unless it was compiled ahead of time, it is compiled for each shape of its inputs when it first meets that. */
export abstract class Model implements Disposable {
  abstract readonly device: Device;
  abstract readonly inputs: readonly InputInfo[];
  /** Known beforehand only of a model from a file. */
  abstract readonly outputs: readonly string[] | undefined;

  /**
   * Resolves once the device has finished, and until then the inputs must not change. An output that is not given is made on
   * the device of the first input.
   */
  async run(inputs: NamedTensors, options: RunOptions = {}): Promise<Record<string, Tensor>> {
    const results = (await this.prepare(inputs, options))();
    await this.device.idle?.();
    const home = Object.values(inputs)[0]?.device ?? this.device;
    for (const [name, tensor] of Object.entries(results)) {
      if (home === this.device || tensor === options.outputs?.[name]) continue;
      Object.defineProperty(results, name, { value: tensor.to(home) });
      tensor.dispose();
    }
    return results;
  }

  /**
   * Compiles for these inputs, and gives a function that queues a run on them, and does not wait for it. Their elements may
   * change between runs, but for those that decide a shape.
   */
  abstract prepare(inputs: NamedTensors, options?: RunOptions): Promise<() => Record<string, Tensor>>;

  /** What a run on these inputs launches. */
  abstract report(inputs: NamedTensors): Promise<Report>;

  /** Frees the weights and all other memory on the device now. */
  abstract dispose(): void;

  [Symbol.dispose](): void {
    this.dispose();
  }
}
