/** Models that are compiled ahead of time: for one target, and one shape of each input. */
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "@core/ir";
import {
  type Device,
  Player,
  type Recorder,
  type Report,
  type Script,
  type StoredScript,
  Tensor,
  viewOf,
} from "@core/runtime";
import { ArrayType } from "../dialect/types.ts";
import { bytesOf } from "../lowering/kernel-argument.ts";
import { checkInputs, checkOutputs, checkUndisposed, type NamedTensors, type Port } from "./arguments.ts";
import type { GraphModel } from "./graph-model.ts";
import { Model, type RunOptions } from "./model.ts";

/** Runs a model on its recorder twice. What it asks both times is a run, and the rest sets it up. */
export async function recordModel(
  name: string,
  model: GraphModel,
  recorder: Recorder,
  ports: readonly Port[],
): Promise<Script> {
  // With the padding of a model's own buffers, kernels use these where they lie.
  const allocate = (wanted: readonly Port[]): [string, Tensor][] =>
    wanted.map(({ name, dtype, shape }) => [
      name,
      new Tensor(recorder.allocate(bytesOf(new ArrayType(dtype, shape))), dtype, shape),
    ]);
  const inputs = allocate(ports);
  const given = Object.fromEntries(inputs);
  const outputs = allocate(await model.outputsFor(given));
  const launch = await model.prepare(given, { outputs: Object.fromEntries(outputs) });
  const [first, run] = [1, 2].map(() => {
    launch();
    return recorder.take();
  });
  const setUp: Script["setUp"] = [];
  let matched = 0;
  for (const command of first) {
    if (isDeepStrictEqual(command, run[matched])) matched++;
    else setUp.push(command);
  }
  if (matched < run.length) throw new Error(`the second run of ${name} is no part of its first`);
  const viewsOf = (tensors: [string, Tensor][]) => tensors.map(([name, tensor]) => ({ name, view: viewOf(tensor) }));
  return {
    name,
    report: await model.report(given),
    modules: recorder.modules,
    inputs: viewsOf(inputs),
    outputs: viewsOf(outputs),
    setUp,
    run,
  };
}

export const portsOf = (stored: Script["inputs"]): Port[] =>
  stored.map(({ name, view: { dtype, shape } }) => ({ name, dtype, shape }));

/** Each run copies the inputs to the model's own buffers, and the outputs from them. */
export class StoredModel extends Model {
  readonly device: Device;
  readonly inputs: readonly Port[];
  readonly outputs: readonly string[];
  readonly #script: Script;
  #player: Player | undefined;

  constructor(stored: StoredScript, device: Device) {
    super();
    this.device = device;
    this.inputs = portsOf(stored.script.inputs);
    this.outputs = stored.script.outputs.map(({ name }) => name);
    this.#script = stored.script;
    this.#player = new Player(stored, device);
  }

  async prepare(inputs: NamedTensors, { outputs = {} }: RunOptions = {}): Promise<() => Record<string, Tensor>> {
    const script = this.#script;
    const tensors = checkInputs({ name: script.name, inputs: this.inputs }, inputs);
    const targets = checkOutputs(script.name, portsOf(script.outputs), outputs);
    return () => {
      const player = this.#player;
      if (!player) throw new Refusal(`${script.name} has been disposed`);
      checkUndisposed(script.name, [...tensors, ...targets]);
      for (const [at, { view }] of script.inputs.entries()) player.tensorOf(view).set(tensors[at]);
      player.run();
      const results = script.outputs.map(({ name, view }, at) => {
        const target = targets[at] ?? Tensor.empty(view.dtype, view.shape, this.device);
        target.set(player.tensorOf(view));
        return [name, target];
      });
      return Object.fromEntries(results);
    };
  }

  async report(inputs: NamedTensors): Promise<Report> {
    checkInputs({ name: this.#script.name, inputs: this.inputs }, inputs);
    return this.#script.report;
  }

  dispose(): void {
    this.#player?.dispose();
    this.#player = undefined;
  }
}
