/** Tuning for kernels: a factory's options become the engine's candidates, and its default is their oracle. */
import { print, Refusal } from "@core/ir";
import {
  bucketOf,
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
} from "@dialect/gpu-layout/lang";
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
  readonly kernel: Kernel<P>;
  readonly configuration: Configuration;
  readonly milliseconds: number;
  /** From the fastest. There are none if the result was stored already. */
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

  /** The kernel that is stored as the fastest for arguments like these, or else the untuned one. It runs nothing. */
  kernelFor(args: Arguments<P>, device?: Device): Kernel<P> {
    const key = this.#keyFor(args as Call, device ?? deviceOf(args as Call));
    return this.#kernelOf(new TuningStore().get(key)?.configuration ?? {});
  }

  /** Finds the fastest kernel for arguments like these, unless it is stored, and stores it. No argument is changed. */
  async tune(args: Arguments<P>, options: TuneOptions = {}): Promise<Tuned<P>> {
    const { device = deviceOf(args as Call), force } = options;
    const [store, key] = [new TuningStore(), this.#keyFor(args as Call, device)];
    const stored = force ? undefined : store.get(key);
    const trials = stored ? [] : await this.#search(args as Call, device, options);
    const best = stored ?? trials.find((trial) => trial.outcome === "timed");
    if (!best) throw noneIsLeft(key.kernel, trials);
    const { configuration, milliseconds } = best;
    const path = stored || store.put(key, best) ? store.pathOf(key) : undefined;
    return { kernel: this.#kernelOf(configuration), configuration, milliseconds, trials, path };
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

  async #search(callerArgs: Call, device: Device, { runs, onProgress }: TuneOptions): Promise<Trial[]> {
    const oracle = untyped(this.untuned);
    checkAgainstReference(oracle, device);
    using standIns = new StandIns();
    const args = withStandIns(oracle, callerArgs, device, standIns);
    return await search({
      device,
      standIns,
      onProgress,
      configurations: this.configurations,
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

function deviceOf(args: Call): Device {
  const tensor = Object.values(args).find((argument) => argument instanceof Tensor);
  if (tensor) return tensor.device;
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
