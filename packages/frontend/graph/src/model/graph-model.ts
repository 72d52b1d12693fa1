import { setImmediate } from "node:timers/promises";
import { Refusal, refuse } from "@core/ir";
import type { Device, Report, Tensor } from "@core/runtime";
import type { Blueprint, Compiler } from "../plan/blueprint.ts";
import { checkRanges, checkSizeNames, rangesOf, type SizeRange } from "../plan/free-sizes.ts";
import type { CompileOptions } from "../plan/planner.ts";
import { Recent } from "../plan/recent.ts";
import { type GivenTensor, givenOf, type InputInfo, type ModelInfo, type OutputInfo } from "../plan/source.ts";
import { samplesUpTo } from "../sizes/samples.ts";
import type { Shapes, SizeValues } from "../sizes/scope.ts";
import { isSameShape } from "../sizes/shape.ts";
import { checkInputs, checkOutputs, checkUndisposed, type NamedTensors } from "./arguments.ts";
import { Instance } from "./instance.ts";
import { Kit, type Progress } from "./kit.ts";
import type { Fitting } from "./launcher.ts";
import { type Compiled, type Launcher, Model } from "./model.ts";
import { Weights } from "./weights.ts";
import { Workspace } from "./workspace.ts";

export interface ModelOptions extends CompileOptions {
  /** Is told how many of the kernels that a request waits for have been compiled. */
  readonly onProgress?: Progress;
}

/** How many shapes keep their launches. Another works them out again, which takes no compiler. */
const mostInstances = 64;
/** How many blueprints keep their kernels. Another is drawn again, and finds its binaries on disk. */
const mostKits = 64;

/** An input at another shape. It has no elements, unless that is its own. */
const resized = (given: GivenTensor, shape: readonly number[]): GivenTensor =>
  isSameShape(given.shape, shape)
    ? given
    : {
        dtype: given.dtype,
        shape,
        elements: () => refuse("the value of an input whose shape is free decides a shape"),
      };

/** A model that is one graph, with the blueprints that its requests have needed. */
export class GraphModel extends Model {
  readonly name: string;
  readonly device: Device;
  readonly inputs: readonly InputInfo[];
  readonly outputs: readonly string[] | undefined;
  readonly outputInfo: readonly OutputInfo[] | undefined;
  protected readonly host: Device;
  readonly #compiler: Compiler;
  readonly #ranges: ReadonlyMap<string, SizeRange>;
  readonly #progress: Progress | undefined;
  readonly #weights: Weights;
  readonly #workspace: Workspace;
  readonly #kits = new Recent<Blueprint, Kit>(mostKits, (kit) => {
    for (const instance of this.#instances.things) if (instance.kit === kit) this.#instances.drop(instance.key);
    kit.release();
  });
  readonly #instances = new Recent<string, Instance>(mostInstances, (instance) => instance.forget());
  #disposed = false;

  constructor(info: ModelInfo, compiler: Compiler, device: Device, options: ModelOptions = {}, host: Device = device) {
    super();
    this.name = info.name;
    this.device = device;
    this.inputs = info.inputs;
    this.outputs = info.outputs;
    this.outputInfo = info.outputInfo;
    this.host = host;
    this.#compiler = compiler;
    this.#ranges = rangesOf(options);
    checkSizeNames(info, this.#ranges.keys());
    this.#progress = options.onProgress;
    this.#weights = new Weights(device, () => this.#checkAlive());
    this.#workspace = new Workspace(device, () => {
      for (const instance of this.#instances.things) instance.forget();
    });
  }

  async report(inputs: NamedTensors): Promise<Report> {
    const { fitting, scratchBytes } = await this.instanceFor(inputs);
    const kernels = fitting.blueprint.steps.flatMap(({ kernel }) => fitting.builds[kernel].executable.report.kernels);
    return { target: this.device.target.name, scratchBytes, kernels };
  }

  instanceFor(inputs: NamedTensors): Instance | Promise<Instance> {
    return this.#instanceFor(checkInputs(this, inputs).map(givenOf));
  }

  protected async compileUpTo(inputs: NamedTensors): Promise<void> {
    const largest = checkInputs(this, inputs).map(givenOf);
    const { kit } = await this.#instanceFor(largest);
    const refused: number[][] = [];
    for (const shapes of samplesUpTo(
      kit.blueprint.scope,
      largest.map(({ shape }) => shape),
    )) {
      // What is too small for a model, as an image may be for its filters, stays so as it gets smaller.
      if (refused.some((extents) => shapes.flat().every((extent, at) => extent <= extents[at]))) continue;
      try {
        await this.#instanceFor(largest.map((given, at) => resized(given, shapes[at])));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.#checkAlive();
        refused.push(shapes.flat());
      }
      await setImmediate();
    }
  }

  dispose(): void {
    this.#disposed = true;
    for (const kit of this.#kits.things) kit.borrowers = 0;
    for (const held of [this.#instances, this.#kits, this.#weights, this.#workspace, this.#compiler]) held.dispose();
    this.device.releaseStaging?.();
  }

  protected compile(inputs: NamedTensors): Compiled | Promise<Compiled> {
    const instance = this.instanceFor(inputs);
    const compiled =
      (ready: Instance): Compiled =>
      (tensors, outputs) =>
        this.#launcher(ready, tensors, outputs);
    return instance instanceof Promise ? instance.then(compiled) : compiled(instance);
  }

  #checkAlive(): void {
    if (this.#disposed) throw new Refusal(`${this.name} has been disposed`);
  }

  /** A promise only where there is something to compile. */
  #instanceFor(given: readonly GivenTensor[]): Instance | Promise<Instance> {
    this.#checkAlive();
    checkRanges(this, this.#ranges, given);
    const shapes = given.map(({ shape }) => shape);
    for (const kit of this.#kits.things.reverse()) {
      const sizes = kit.blueprint.scope.admit(shapes);
      if (sizes && kit.firstChanged(given) === undefined) return this.#instanceAt(kit.blueprint, sizes, shapes);
    }
    const drawn = this.#compiler.draw(given);
    const fit = (blueprint: Blueprint): Instance | Promise<Instance> =>
      this.#instanceAt(blueprint, blueprint.scope.admit(shapes) as SizeValues, shapes);
    return drawn instanceof Promise ? drawn.then(fit) : fit(drawn);
  }

  #instanceAt(blueprint: Blueprint, sizes: SizeValues, shapes: Shapes): Instance | Promise<Instance> {
    this.#checkAlive();
    const kit = this.#kits.use(blueprint, () => new Kit(blueprint, this.device));
    kit.borrowers++;
    const key = `${kit.id} ${shapes.join(";")}`;
    const instanceOf = (fitting: Fitting): Instance =>
      this.#instances.use(key, () => new Instance(key, kit, fitting, this.device, this.#workspace));
    const fitting = this.#instances.get(key)?.fitting ?? kit.fitting(sizes);
    return fitting
      ? instanceOf(fitting)
      : kit.fit(sizes, this.#compiler, this.#weights, this.#progress).then(instanceOf);
  }

  #launcher(given: Instance, inputs: NamedTensors, outputs: NamedTensors): Launcher {
    const tensors = this.inputs.map(({ name }) => inputs[name]);
    const targets = checkOutputs(this.name, given.outputs, outputs);
    const binding = given.bind(tensors, targets);
    return (kind, transfers) => {
      this.#checkAlive();
      checkUndisposed(this.name, [...tensors, ...targets]);
      if (kind === "prepared") this.#checkSettled(given.kit, tensors);
      const instance = this.#instances.use(given.key, () => given);
      const { results, verdict } = instance.run(binding, kind, transfers);
      if (kind !== "prepared") instance.kit.borrowers--;
      // An assertion is thrown at whoever waits first, which might otherwise be another run.
      if (instance.kit.blueprint.asserts && kind !== "prepared") this.device.synchronize();
      return { results: Object.fromEntries(results.map((tensor, at) => [instance.outputs[at].name, tensor])), verdict };
    };
  }

  #checkSettled(kit: Kit, tensors: readonly Tensor[]): void {
    const changed = kit.firstChanged(tensors.map(givenOf));
    if (changed === undefined) return;
    const input = JSON.stringify(this.inputs[changed].name);
    throw new Refusal(
      `the input ${input} decides a shape or a branch of ${this.name}, and has changed since the run was prepared`,
      { notes: ["prepare it again for each value, or call run"] },
    );
  }
}
