import { Refusal } from "@core/ir";
import type { Device, Report, Tensor } from "@core/runtime";
import type { KernelLibrary } from "@dialect/gpu-layout/lang";
import type { GraphOp } from "../dialect/ops.ts";
import { Elements } from "../dialect/types.ts";
import { type GraphOptions, optimiseGraph } from "../passes/pipeline.ts";
import type { InputInfo, ModelSource } from "../source.ts";
import { checkInputs, checkOutputs, checkUndisposed, type NamedTensors, outputsOf, type Port } from "./arguments.ts";
import { Instance } from "./instance.ts";
import { Model, type RunOptions } from "./model.ts";
import { type Plan, planGraph } from "./plan.ts";
import { Programs, type Progress } from "./programs.ts";
import { Recent } from "./recent.ts";
import { Weights } from "./weights.ts";

export interface ModelOptions extends GraphOptions {
  /** Is told how many of a new shape's kernels have been compiled. */
  readonly onProgress?: Progress;
  /** Times each product's tilings when it is first compiled. The best is stored, and later used with or without this. */
  readonly tune?: boolean;
}

/** How many shapes keep their buffers. Another gets them anew when it next runs, and is not compiled again. */
const mostInstances = 16;

/** A plan, and the values of the inputs that decided its shapes. */
interface Specialisation {
  readonly settled: ReadonlyMap<number, Uint8Array>;
  readonly plan: Plan;
  compiling?: Promise<void>;
}

/** Compiles its source's graph for each shape of its inputs. */
export class GraphModel extends Model {
  readonly device: Device;
  readonly inputs: readonly InputInfo[];
  readonly outputs: readonly string[] | undefined;
  readonly #source: ModelSource;
  readonly #library: KernelLibrary;
  readonly #options: ModelOptions;
  readonly #programs: Programs;
  readonly #weights: Weights;
  readonly #specialisations = new Map<string, Specialisation[]>();
  readonly #instances = new Recent<Plan, Instance>(mostInstances);
  #disposed = false;

  constructor(source: ModelSource, device: Device, library: KernelLibrary, options: ModelOptions = {}) {
    super();
    this.device = device;
    this.inputs = source.inputs;
    this.outputs = source.outputs;
    this.#source = source;
    this.#library = library;
    this.#options = options;
    this.#programs = new Programs(device, options.tune);
    this.#weights = new Weights(device, this.#programs);
  }

  async prepare(inputs: NamedTensors, { outputs = {} }: RunOptions = {}): Promise<() => Record<string, Tensor>> {
    const tensors = checkInputs(this.#source, inputs);
    const plan = await this.#compiled(tensors);
    const targets = checkOutputs(this.#source.name, outputsOf(plan.graph), outputs);
    const launchers = new WeakMap<Instance, () => Tensor[]>();
    return () => {
      this.#checkAlive();
      checkUndisposed(this.#source.name, [...tensors, ...targets]);
      const instance = this.#instances.use(plan, () => new Instance(plan, this.device, this.#programs, this.#weights));
      const launch = launchers.get(instance) ?? instance.launcher(tensors, targets);
      launchers.set(instance, launch);
      return Object.fromEntries(launch().map((tensor, at) => [plan.graph.outputs[at], tensor]));
    };
  }

  async report(inputs: NamedTensors): Promise<Report> {
    const { steps, scratchBytes } = await this.#compiled(checkInputs(this.#source, inputs));
    const kernels = steps.flatMap((step) => this.#programs.executableOf(step).report.kernels);
    return { target: this.device.target.name, scratchBytes, kernels };
  }

  async outputsFor(inputs: NamedTensors): Promise<Port[]> {
    return outputsOf((await this.#compiled(checkInputs(this.#source, inputs))).graph);
  }

  dispose(): void {
    this.#disposed = true;
    this.#instances.dispose();
    this.#weights.dispose();
  }

  #checkAlive(): void {
    if (this.#disposed) throw new Refusal(`${this.#source.name} has been disposed`);
  }

  async #compiled(tensors: readonly Tensor[]): Promise<Plan> {
    this.#checkAlive();
    const specialisation = this.#specialisationFor(tensors);
    specialisation.compiling ??= this.#programs
      .compile(specialisation.plan, this.#options.onProgress)
      .catch((error) => {
        specialisation.compiling = undefined;
        throw error;
      });
    await specialisation.compiling;
    return specialisation.plan;
  }

  #specialisationFor(tensors: readonly Tensor[]): Specialisation {
    const key = tensors.map(({ shape }) => shape).join(";");
    const known = this.#specialisations.get(key) ?? [];
    const match = known.find(({ settled }) =>
      [...settled].every(([at, bytes]) => Buffer.compare(bytes, tensors[at].toBytes()) === 0),
    );
    if (match) return match;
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
    const plan = planGraph(graph, this.#library, this.device.target, this.#options);
    const made = { settled, plan };
    this.#specialisations.set(key, [...known, made]);
    return made;
  }
}
