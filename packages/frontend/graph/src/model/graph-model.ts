import { Refusal } from "@core/ir";
import type { Device, Report, Tensor } from "@core/runtime";
import type { KernelLibrary } from "@frontend/tracer";
import type { GraphOp } from "../dialect/ops.ts";
import { Elements } from "../dialect/types.ts";
import { type GraphOptions, halfTypeOf, optimiseGraph } from "../passes/pipeline.ts";
import { checkInputs, checkOutputs, checkUndisposed, type NamedTensors, outputsOf } from "./arguments.ts";
import { Instance } from "./instance.ts";
import { type Compiled, type Launcher, Model } from "./model.ts";
import { type Plan, planGraph } from "./plan.ts";
import { Programs, type Progress } from "./programs.ts";
import { Recent } from "./recent.ts";
import type { InputInfo, ModelSource, OutputInfo } from "./source.ts";
import { Weights } from "./weights.ts";

export interface ModelOptions extends GraphOptions {
  /** Is told how many of a new shape's kernels have been compiled. */
  readonly onProgress?: Progress;
  /** Times each product's tilings when it is first compiled. The best is stored, and later used with or without this. */
  readonly tune?: boolean;
}

/** How many shapes keep their buffers. Another gets them anew when it next runs, and is not compiled again. */
const mostInstances = 16;
/** How many keep their kernels. Another is planned again, and finds its binaries on disk. */
const mostPlans = 64;

/** A plan, and the values of the inputs that decided its shapes. */
interface Specialisation {
  readonly shapes: string;
  readonly settled: ReadonlyMap<number, Uint8Array>;
  readonly plan: Plan;
  compiled?: Compiled | Promise<Compiled>;
}

const firstChanged = (settled: Specialisation["settled"], tensors: readonly Tensor[]): number | undefined =>
  [...settled].find(([at, bytes]) => Buffer.compare(bytes, tensors[at].toBytes()) !== 0)?.[0];

/** Compiles its source's graph for each shape of its inputs. */
export class GraphModel extends Model {
  readonly name: string;
  readonly device: Device;
  readonly inputs: readonly InputInfo[];
  readonly outputs: readonly string[] | undefined;
  readonly outputInfo: readonly OutputInfo[] | undefined;
  protected readonly host: Device;
  readonly #source: ModelSource;
  readonly #library: KernelLibrary;
  readonly #options: ModelOptions;
  readonly #programs: Programs;
  readonly #weights: Weights;
  readonly #specialisations = new Recent<Plan, Specialisation>(mostPlans);
  readonly #instances = new Recent<Plan, Instance>(mostInstances, (instance) => instance.dispose());
  #disposed = false;

  constructor(
    source: ModelSource,
    device: Device,
    library: KernelLibrary,
    options: ModelOptions = {},
    host: Device = device,
  ) {
    super();
    halfTypeOf(options);
    this.name = source.name;
    this.device = device;
    this.inputs = source.inputs;
    this.outputs = source.outputs;
    this.outputInfo = source.outputInfo;
    this.host = host;
    this.#source = source;
    this.#library = library;
    this.#options = options;
    this.#programs = new Programs(device, options.tune);
    this.#weights = new Weights(device, this.#programs);
  }

  async report(inputs: NamedTensors): Promise<Report> {
    const { steps, scratchBytes } = await this.planFor(inputs);
    const kernels = steps.flatMap((step) => this.#programs.executableOf(step).report.kernels);
    return { target: this.device.target.name, scratchBytes, kernels };
  }

  /** Resolves once its kernels are compiled. */
  async planFor(inputs: NamedTensors): Promise<Plan> {
    const specialisation = this.#specialisationFor(inputs);
    await this.#compile(specialisation);
    return specialisation.plan;
  }

  instanceOf(plan: Plan): Instance {
    this.#checkAlive();
    return this.#instances.use(plan, () => new Instance(plan, this.device, this.#programs, this.#weights));
  }

  dispose(): void {
    this.#disposed = true;
    for (const held of [this.#instances, this.#specialisations, this.#programs]) held.dispose();
    this.device.releaseStaging?.();
  }

  protected compile(inputs: NamedTensors): Compiled | Promise<Compiled> {
    return this.#compile(this.#specialisationFor(inputs));
  }

  #checkAlive(): void {
    if (this.#disposed) throw new Refusal(`${this.name} has been disposed`);
  }

  #compile(specialisation: Specialisation): Compiled | Promise<Compiled> {
    specialisation.compiled ??= this.#programs.compile(specialisation.plan, this.#options.onProgress).then(
      () => {
        specialisation.compiled = (inputs, outputs) => this.#launcher(specialisation, inputs, outputs);
        return specialisation.compiled;
      },
      (error) => {
        specialisation.compiled = undefined;
        throw error;
      },
    );
    return specialisation.compiled;
  }

  #launcher({ plan, settled }: Specialisation, inputs: NamedTensors, outputs: NamedTensors): Launcher {
    const tensors = this.inputs.map(({ name }) => inputs[name]);
    const targets = checkOutputs(this.name, outputsOf(plan.graph), outputs);
    const asserts = plan.steps.some((step) => step.asserts);
    const launchers = new WeakMap<Instance, ReturnType<Instance["launcher"]>>();
    return (kind, transfers) => {
      const instance = this.instanceOf(plan);
      checkUndisposed(this.name, [...tensors, ...targets]);
      if (kind === "prepared") this.#checkSettled(settled, tensors);
      const launch = launchers.get(instance) ?? instance.launcher(tensors, targets);
      launchers.set(instance, launch);
      const { results, verdict } = launch(kind, transfers);
      // An assertion is thrown at whoever waits first, which might otherwise be another run.
      if (asserts && kind !== "prepared") this.device.synchronize();
      return { results: Object.fromEntries(results.map((tensor, at) => [plan.graph.outputs[at], tensor])), verdict };
    };
  }

  #checkSettled(settled: Specialisation["settled"], tensors: readonly Tensor[]): void {
    const changed = firstChanged(settled, tensors);
    if (changed === undefined) return;
    const input = JSON.stringify(this.inputs[changed].name);
    throw new Refusal(
      `the input ${input} decides a shape or a branch of ${this.name}, and has changed since the run was prepared`,
      {
        notes: ["prepare it again for each value, or call run"],
      },
    );
  }

  #specialisationFor(inputs: NamedTensors): Specialisation {
    this.#checkAlive();
    const tensors = checkInputs(this.#source, inputs);
    const shapes = tensors.map(({ shape }) => shape).join(";");
    const specialisation =
      this.#specialisations.find(
        (known) => known.shapes === shapes && firstChanged(known.settled, tensors) === undefined,
      ) ?? this.#specialise(shapes, tensors);
    return this.#specialisations.use(specialisation.plan, () => specialisation);
  }

  #specialise(shapes: string, tensors: readonly Tensor[]): Specialisation {
    const settled = new Map<number, Uint8Array>();
    const given = tensors.map((tensor, at) => ({
      shape: tensor.shape,
      elements() {
        const bytes = tensor.toBytes();
        settled.set(at, bytes);
        return new Elements(tensor.dtype, bytes);
      },
    }));
    const specialise = (): GraphOp => this.#source.specialise(given);
    const graph = optimiseGraph(specialise(), this.#options, specialise);
    return { shapes, settled, plan: planGraph(graph, this.#library, this.device.target, this.#options) };
  }
}
