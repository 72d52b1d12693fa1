import type { DType } from "@core/ir";
import { checkUnclaimed, type Device, isClaimed, queueInTurn, type Report, Tensor } from "@core/runtime";
import { nextRandomInput, randomInput } from "../plan/random-input.ts";
import type { InputInfo, OutputInfo } from "../plan/source.ts";
import type { Queued, RunKind } from "../run/instance.ts";
import { directTransfers, RunTransfers, type Transfers } from "../run/transfers.ts";
import type { Shapes } from "../sizes/scope.ts";
import { checkInputs, checkKept, checkOutputNames, type NamedTensors } from "./arguments.ts";
import type { RunInput } from "./arrays.ts";
import { rehearse } from "./rehearsal.ts";

/** The options of `Model.run` and `Model.prepare`. */
export interface RunOptions {
  /** Contiguous tensors to write some outputs to. One may also be an input. With all given, nothing is copied that need not be. */
  readonly outputs?: NamedTensors;
  /** The outputs that stay on the model's device, such as a decoder's present keys and values, which feed its next run. */
  readonly onDevice?: readonly string[];
}

/** Queues one run, on the same tensors each time. */
export type Launcher = (kind: RunKind, transfers: Transfers) => Queued;

/** A model that is compiled for some inputs. It takes those in order, or their copies, and the outputs that are given. */
export type Compiled = (inputs: readonly Tensor[], outputs: NamedTensors) => Launcher;

/** A model in stages, or one that is drawn on another thread, reads its inputs long after the call. So it takes copies, runs all but its last stage, and gives that. */
export interface InStages {
  upToLast(inputs: readonly Tensor[]): Promise<Compiled>;
}

/** Resolves once a run has finished, and has passed its checks. If it fails, the tensors that were `made` for it are freed. */
export async function finish(
  { verdict }: Queued,
  made: readonly Tensor[],
  transfers: RunTransfers,
  device: Device,
): Promise<void> {
  try {
    await transfers.finished;
    device.drainWatched?.();
    if (verdict?.isSetAside) await verdict.copied;
    verdict?.drain();
  } catch (error) {
    for (const tensor of made) tensor.dispose();
    throw error;
  }
}

/** The element type of each output. */
export type OutputTypes = Readonly<Record<string, DType>>;
type Results<Types extends OutputTypes> = { -readonly [Name in keyof Types]: Tensor<Types[Name]> } & Record<
  string,
  Tensor
>;

/** A model on one device. Unless it was compiled ahead of time, it compiles what a request needs when that comes. */
export abstract class Model<Types extends OutputTypes = OutputTypes> implements Disposable {
  /** @internal */
  abstract readonly name: string;
  abstract readonly device: Device;
  abstract readonly inputs: readonly InputInfo[];
  /** Known beforehand only of a model from a file. */
  abstract readonly outputs: readonly string[] | undefined;
  /** Each output's type and shape, as its file declares them. */
  abstract readonly outputInfo: readonly OutputInfo[] | undefined;
  /** @internal Where arrays become tensors. */
  protected abstract readonly host: Device;

  /**
   * Runs on the inputs as they are at the call, and resolves once the device has finished. An output that is not given is made
   * on the device of the first input, which for an array is the cpu. An index out of range rejects the run, and so does a value that is too large for `fp16`.
   */
  async run(given: Readonly<Record<string, RunInput>>, options: RunOptions = {}): Promise<Results<Types>> {
    const inputs = checkInputs(this, this.#withRandomInput(given), { host: this.host, device: this.device });
    const outputs = checkOutputNames(this, options.outputs);
    const kept = checkKept(this, options.onDevice);
    const [first] = Object.keys(given);
    const home = inputs[this.inputs.findIndex(({ name }) => name === first)]?.device ?? this.device;
    const transfers = new RunTransfers(this.device, home, kept);
    const started = this.#start(inputs, outputs, transfers);
    const queued = started instanceof Promise ? await started : started;
    const { results } = queued;
    const made = Object.keys(results).filter((name) => results[name] !== outputs[name]);
    const astray = made.filter((name) => results[name].device !== home && !kept.has(name));
    await finish(
      queued,
      made.map((name) => results[name]),
      transfers,
      this.device,
    );
    for (const name of astray) {
      using tensor = results[name];
      Object.defineProperty(results, name, { value: tensor.to(home) });
    }
    return results as Results<Types>;
  }

  /**
   * Compiles for these inputs, and gives a function that queues a run on them, and does not wait for it. Their elements may
   * change between runs. What would reject a run is thrown where the host next waits for the device.
   */
  async prepare(inputs: NamedTensors, options: RunOptions = {}): Promise<() => Results<Types>> {
    const [own, outputs] = [checkInputs(this, inputs), checkOutputNames(this, options.outputs)];
    const launch = (await this.compileWhole(own))(own, outputs);
    const tensors = [...own, ...Object.values(outputs)];
    return () => {
      for (const tensor of tensors) checkUnclaimed(tensor);
      const { results, verdict } = launch("prepared", directTransfers);
      if (verdict && this.device.watch) this.device.watch(verdict);
      else verdict?.drain();
      return results as Results<Types>;
    };
  }

  /**
   * Runs on these inputs, and compiles all that a request needs whose free sizes are no larger, and not 0 unless they are here.
   * On a card it then runs smaller ones for up to a second.
   */
  async warmUp(largest: Readonly<Record<string, RunInput>>, options: Pick<RunOptions, "onDevice"> = {}): Promise<void> {
    const inputs = checkInputs(this, this.#withRandomInput(largest), { host: this.host, device: this.device });
    const run = async (given: readonly RunInput[], isRead = true): Promise<void> => {
      const named = Object.fromEntries(this.inputs.map(({ name }, at) => [name, given[at]]));
      const results = await this.run({ ...largest, ...named }, { onDevice: options.onDevice });
      for (const result of Object.values(results)) {
        // The collector gives an array's pinned memory back only late, so the pool must hold enough for many.
        if (isRead && result.device !== this.device) result.toBytes();
        result.dispose();
      }
    };
    await run(inputs, false);
    const smaller = await this.compileUpTo(inputs);
    const areArrays = this.inputs.map(({ name }) => !(largest[name] instanceof Tensor));
    if (this.device.capture) await rehearse(inputs, areArrays, smaller, run);
  }

  /** What a run on these inputs launches. */
  abstract report(inputs: NamedTensors): Promise<Report>;

  /** Frees the weights and all other memory on the device now. */
  abstract dispose(): void;

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal A promise only where there is something to wait for. */
  protected abstract compile(inputs: readonly Tensor[]): Compiled | Promise<Compiled | InStages>;

  /** @internal As one graph, which the host need not attend to. */
  protected abstract compileWhole(inputs: readonly Tensor[]): Compiled | Promise<Compiled>;

  /** @internal Gives the shapes of smaller requests that are worth rehearsing. */
  protected abstract compileUpTo(inputs: readonly Tensor[]): Promise<Iterable<Shapes>>;

  #withRandomInput<Given extends object>(given: Given): Given {
    const lacksIt =
      this.inputs.at(-1)?.name === randomInput.name && given?.constructor === Object && !(randomInput.name in given);
    return lacksIt ? { ...given, [randomInput.name]: nextRandomInput(this, this.host) } : given;
  }

  #start(inputs: readonly Tensor[], outputs: NamedTensors, transfers: RunTransfers): Queued | Promise<Queued> {
    const given = Object.values(outputs).filter((output) => output instanceof Tensor);
    const compiled = inputs.some(isClaimed) || given.some(isClaimed) ? undefined : this.compile(inputs);
    if (typeof compiled === "function") return transfers.around(() => compiled(inputs, outputs)("prompt", transfers));
    // Should the copies fail, nothing else would hear of a failed compile.
    compiled?.catch(() => {});
    return queueInTurn(inputs, given, async (taken) => {
      const found = await (compiled ?? this.compile(taken));
      const bind = typeof found === "function" ? found : await found.upToLast(taken);
      return () => transfers.around(() => bind(taken, outputs)("belated", transfers));
    });
  }
}
