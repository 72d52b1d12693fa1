/** Tuning for kernels: a factory's options become the engine's candidates, and its default is their oracle. */
import { createHash } from "node:crypto";
import { print, Refusal } from "@core/ir";
import {
  bucketOf,
  type CheckedCall,
  type Configuration,
  compareTensors,
  configurationsOf,
  type Device,
  type Progress,
  type Space,
  StandIns,
  search,
  Tensor,
  type Trial,
  type TuningKey,
  TuningStore,
} from "@core/runtime";
import {
  type Arguments,
  compareWithReference,
  type Declarations,
  type Kernel,
  type KernelOptions,
  sizesIn,
  toleranceOf,
} from "@frontend/tracer";
import { describeCall, deviceOf, onlyFor } from "./checked-calls.ts";
import { blankOutputs, type Call, exampleCall, faultIn } from "./example.ts";
import { flushFor } from "./flush.ts";

/** The options of every kernel that change its speed and not its results. A space may list them beside its factory's. */
type CompilerSettings = Pick<KernelOptions, "maxRegisters" | "registerHandOver" | "takeTurns">;

/** The options of `Tunable.tune`. */
export interface TuneOptions {
  /** Needed only where no tensor is passed. */
  readonly device?: Device;
  /** Searches even if a result is stored. */
  readonly force?: boolean;
  /** How many runs of each candidate are timed. */
  readonly runs?: number;
  onProgress?(progress: Progress): void;
}

/** What a search found. */
export interface Tuned<P extends Declarations> {
  /** The winner for calls with these sizes, scalars and strides, and the untuned kernel for any other. */
  readonly kernel: Kernel<P>;
  readonly configuration: Configuration;
  readonly milliseconds: number;
  /** From the fastest. There are none if a stored result served. */
  readonly trials: readonly Trial[];
  /** The file that holds the result, unless the cache cannot be written. */
  readonly path?: string;
}

/** A family of kernels that compute the same thing, and the memory of which is fastest where. */
export class Tunable<P extends Declarations = Declarations> {
  readonly configurations: readonly Configuration[];
  readonly #factory: (configuration: Configuration) => Kernel<P>;
  readonly #kernels = new Map<string, Kernel<P>>();

  /** @internal */
  constructor(factory: (configuration: Configuration) => Kernel<P>, configurations: readonly Configuration[]) {
    this.#factory = factory;
    this.configurations = configurations;
  }

  /** The kernel with every option at its default. */
  get untuned(): Kernel<P> {
    return this.#kernelOf({});
  }

  /** The same space, over kernels that have these options too. */
  withOptions(options: KernelOptions<P>): Tunable<P> {
    return new Tunable((configuration) => this.#factory(configuration).withOptions(options), this.configurations);
  }

  /** The kernel that `tune` has checked and stored for a call like this one, or else the untuned one. It runs nothing. */
  kernelFor(args: Arguments<P>, device?: Device): Kernel<P> {
    device ??= requireDevice(args as Call);
    const stored = new TuningStore().get(this.#keyFor(args as Call, device));
    const check = this.#findCheck(stored?.checked, args as Call, device);
    return check ? this.#serving(check.configuration, args as Call, device) : this.untuned;
  }

  /**
   * Finds the fastest kernel for a call like this one, and stores it. What won at nearby sizes is tried first, and saves
   * the search if it is right here too. No argument is changed.
   */
  async tune(args: Arguments<P>, options: TuneOptions = {}): Promise<Tuned<P>> {
    return await this.#tune(args as Call, options);
  }

  async #tune(args: Call, options: TuneOptions): Promise<Tuned<P>> {
    const { device = requireDevice(args), force } = options;
    const [store, key] = [new TuningStore(), this.#keyFor(args, device)];
    const stored = store.get(key);
    const answer = ({ configuration, milliseconds }: Result, trials: Trial[], isStored: boolean): Tuned<P> => {
      const kernel = this.#serving(configuration, args, device);
      return { kernel, configuration, milliseconds, trials, path: isStored ? store.pathOf(key) : undefined };
    };
    const known = force ? undefined : this.#findCheck(stored?.checked, args, device);
    if (known) return answer(known, [], true);

    const guesses = stored && !force ? await this.#search([stored.configuration], args, device, options) : [];
    const confirmed = guesses.find(isTimed);
    const trials = confirmed ? [] : await this.#search(this.configurations, args, device, options);
    const best = confirmed ?? trials.find(isTimed);
    if (!best) throw noneIsLeft(key.kernel, trials);
    const { configuration, milliseconds } = best;
    const call = describeCall(untyped(this.untuned), args);
    const check = { call, configuration, milliseconds, program: this.#hashOf(configuration, args, device) };
    const checked = [...(store.get(key)?.checked ?? []).filter((earlier) => earlier.call !== call), check];
    return answer(best, trials, store.put(key, { configuration, milliseconds, checked }));
  }

  /** The key has only the default's program, so a check also lapses if the winner's own has changed. */
  #findCheck(checked: readonly CheckedCall[] | undefined, args: Call, device: Device): CheckedCall | undefined {
    const call = describeCall(untyped(this.untuned), args);
    const check = checked?.find((each) => each.call === call);
    try {
      return check && check.program === this.#hashOf(check.configuration, args, device) ? check : undefined;
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  #hashOf(configuration: Configuration, args: Call, device: Device): string {
    const kernel = untyped(this.#kernelOf(configuration));
    return createHash("sha256")
      .update(print(kernel.program(device.target, sizesIn(kernel, args))))
      .digest("hex");
  }

  #serving(configuration: Configuration, args: Call, device: Device): Kernel<P> {
    const [winner, untuned] = [untyped(this.#kernelOf(configuration)), untyped(this.untuned)];
    return (winner === untuned ? winner : onlyFor(args, device, winner, untuned)) as unknown as Kernel<P>;
  }

  #kernelOf(configuration: Configuration): Kernel<P> {
    const name = JSON.stringify(configuration);
    const kernel = this.#kernels.get(name) ?? this.#factory(configuration);
    this.#kernels.set(name, kernel);
    return kernel;
  }

  #keyFor(args: Call, device: Device): TuningKey {
    const kernel = untyped(this.untuned);
    const { name, parameters, staticSizes } = kernel.signature;
    const sizes = sizesIn(kernel, args);
    const read = parameters.filter((parameter) => parameter.kind === "tensor" && parameter.role !== "output");
    const bucket = (size: string): number => (staticSizes.includes(size) ? sizes[size] : bucketOf(sizes[size]));
    return {
      kernel: name,
      source: print(kernel.program(device.target, sizes)) + JSON.stringify(this.configurations),
      card: device.info?.name ?? device.name,
      bucket: Object.fromEntries(kernel.signature.sizes.map((size) => [size, bucket(size)])),
      facts: read.flatMap((parameter) => (args[parameter.name] as Tensor | undefined)?.facts ?? []),
    };
  }

  async #search(
    configurations: readonly Configuration[],
    callerArgs: Call,
    device: Device,
    { runs, onProgress }: TuneOptions,
  ): Promise<Trial[]> {
    const oracle = untyped(this.untuned);
    checkAgainstReference(oracle, device);
    using standIns = new StandIns();
    const args = withStandIns(oracle, callerArgs, device, standIns);
    return await search({
      device,
      standIns,
      onProgress,
      configurations,
      timing: { runs, flush: flushFor(device) },
      findFault: recordOutputs(oracle, args, device),
      compile: async (configuration) => {
        const kernel = untyped(this.#kernelOf(configuration));
        return { report: (await kernel.executableAsync(args, device)).report, run: () => kernel(args, device) };
      },
    });
  }
}

/** Pairs a factory, all of whose options have defaults, with the values to try for some of them. */
export function tunable<Options extends object, P extends Declarations>(
  factory: (options: Partial<Options>) => Kernel<P>,
  space: NoInfer<Space<Partial<Options> & CompilerSettings>>,
): Tunable<P> {
  const build = ({ maxRegisters, registerHandOver, takeTurns, ...options }: CompilerSettings): Kernel<P> => {
    const kernel = factory(options);
    return kernel.withOptions({
      maxRegisters: maxRegisters ?? kernel.options.maxRegisters,
      registerHandOver: registerHandOver ?? kernel.options.registerHandOver,
      takeTurns: takeTurns ?? kernel.options.takeTurns,
    });
  };
  return new Tunable(build, configurationsOf(space));
}

const untyped = <P extends Declarations>(kernel: Kernel<P>): Kernel => kernel as unknown as Kernel;

type Result = Pick<CheckedCall, "configuration" | "milliseconds">;

const isTimed = (trial: Trial): trial is Extract<Trial, Result> => trial.outcome === "timed";

function requireDevice(args: Call): Device {
  const device = deviceOf(args);
  if (device) return device;
  throw new Refusal("no tensor was passed, so the device must be stated");
}

/** A reference in float64 is too slow at the sizes worth tuning, so it vouches for the oracle on a small example. */
function checkAgainstReference(oracle: Kernel, device: Device): void {
  const { reference, examples: [sizes] = [] } = oracle.options;
  if (!reference || !sizes) return;
  const comparisons = compareWithReference(oracle, exampleCall(oracle, sizes, device), device);
  const [fault] = Object.entries(comparisons).flatMap(([name, comparison]) => faultIn(name, comparison) ?? []);
  if (fault) throw new Refusal(`${oracle.signature.name} is wrong before any tuning: ${fault}`);
}

function withStandIns(kernel: Kernel, callerArgs: Call, device: Device, standIns: StandIns): Call {
  const args = { ...callerArgs };
  for (const parameter of kernel.signature.parameters) {
    const given = args[parameter.name];
    if (parameter.kind !== "tensor" || !(given instanceof Tensor)) continue;
    if (parameter.role === "inout") args[parameter.name] = standIns.keeping(given);
    if (parameter.role === "output") args[parameter.name] = standIns.blank(given);
  }
  // This refuses wrong arguments in the binder's words, before their sizes are trusted.
  kernel.executable(args, device);
  for (const [name, output] of Object.entries(blankOutputs(kernel, sizesIn(kernel, args), device))) {
    args[name] ??= standIns.blank(output);
    output.dispose();
  }
  return args;
}

/** Runs the oracle, and gives the function that compares the outputs, as they are later, with what it left in them. */
function recordOutputs(oracle: Kernel, args: Call, device: Device): () => string | undefined {
  const checks = Object.entries(oracle(args, device)).map(([name, output]) => {
    const [bytes, values] = [output.toBytes(), output.toArray()];
    // The oracle and a candidate may each be off by the tolerance.
    const { rtol = 0, atol = 0 } = toleranceOf(oracle.options, output.dtype);
    const tolerance = { rtol: 2 * rtol, atol: 2 * atol };
    // Most candidates give the same bits, which is far quicker to see.
    return () =>
      Buffer.compare(output.toBytes(), bytes) === 0
        ? []
        : (faultIn(name, compareTensors(output, values, tolerance)) ?? []);
  });
  return () => checks.flatMap((check) => check())[0];
}

function noneIsLeft(name: string, trials: readonly Trial[]): Refusal {
  const reasons = new Set(
    trials.flatMap((trial) => (trial.outcome === "timed" ? [] : `${trial.outcome}: ${trial.reason}`)),
  );
  return new Refusal(`none of the ${trials.length} candidates of ${name} can be used`, {
    notes: [...reasons].slice(0, 5),
  });
}
