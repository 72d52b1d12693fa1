/** Models that are compiled ahead of time: for one target, and one shape of each input. */
import { isDeepStrictEqual } from "node:util";
import { type i64, Refusal } from "@core/ir";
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
import { evaluatedSite } from "../dialect/checks.ts";
import { ArrayType } from "../dialect/types.ts";
import { bytesOf } from "../lowering/kernel-argument.ts";
import { pinned } from "../sizes/decisions.ts";
import { checkInputs, checkOutputs, checkUndisposed, type NamedTensors, type Port } from "./arguments.ts";
import { type Checked, CheckLog } from "./check-log.ts";
import type { GraphModel } from "./graph-model.ts";
import { type Compiled, type Launcher, Model } from "./model.ts";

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
      new Tensor(recorder.allocate(pinned(bytesOf(new ArrayType(dtype, shape)))), dtype, shape),
    ]);
  const inputs = allocate(ports);
  const given = Object.fromEntries(inputs);
  const instance = await model.instanceFor(given);
  const outputs = allocate(instance.outputs);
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
  const { log, blueprint } = instance.kit;
  return {
    name,
    report: await model.report(given),
    modules: recorder.modules,
    inputs: viewsOf(inputs),
    outputs: viewsOf(outputs),
    setUp,
    run,
    checks: log && { view: viewOf(log.words), sites: blueprint.checks.map((site) => evaluatedSite(site, pinned)) },
  };
}

export const portsOf = (stored: Script["inputs"]): Port[] =>
  stored.map(({ name, view: { dtype, shape } }) => ({ name, dtype, shape }));

/** Each run copies the inputs to the model's own buffers, and the outputs from them. */
export class StoredModel extends Model {
  readonly name: string;
  readonly device: Device;
  readonly inputs: readonly Port[];
  readonly outputs: readonly string[];
  readonly outputInfo: readonly Port[];
  protected readonly host: Device;
  readonly #script: Script;
  readonly #sites: Checked = { sites: () => this.#script.checks?.sites ?? [] };
  #player: Player | undefined;
  #log: CheckLog | undefined;

  constructor(stored: StoredScript, device: Device, host: Device) {
    super();
    this.name = stored.script.name;
    this.device = device;
    this.inputs = portsOf(stored.script.inputs);
    this.outputs = stored.script.outputs.map(({ name }) => name);
    this.outputInfo = portsOf(stored.script.outputs);
    this.host = host;
    this.#script = stored.script;
    this.#player = new Player(stored, device);
    const { checks } = stored.script;
    try {
      this.#log = checks && new CheckLog(this.#player.tensorOf(checks.view) as Tensor<typeof i64>);
      this.#log?.verify(this.#sites);
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  async report(inputs: NamedTensors): Promise<Report> {
    checkInputs(this, inputs);
    return this.#script.report;
  }

  dispose(): void {
    this.#log?.dispose();
    this.#player?.dispose();
    this.#player = undefined;
    this.device.releaseStaging?.();
  }

  protected async compileUpTo(): Promise<void> {
    // It has all the kernels that it ever will.
  }

  protected compileWhole(): Compiled {
    return this.compile();
  }

  protected compile(): Compiled {
    return (inputs, outputs) => this.#launcher(inputs, outputs);
  }

  #launcher(inputs: NamedTensors, outputs: NamedTensors): Launcher {
    const script = this.#script;
    const tensors = this.inputs.map(({ name }) => inputs[name]);
    const targets = checkOutputs(script.name, portsOf(script.outputs), outputs);
    return (kind, transfers) => {
      const player = this.#player;
      if (!player) throw new Refusal(`${script.name} has been disposed`);
      checkUndisposed(script.name, [...tensors, ...targets]);
      for (const [at, { view }] of script.inputs.entries()) transfers.copyIn(player.tensorOf(view), tensors[at]);
      const verdict = this.#log?.open(kind === "prepared", this.#sites);
      player.run();
      const results = script.outputs.map(({ name, view }, at) => [
        name,
        transfers.copyOut(player.tensorOf(view), targets[at], name),
      ]);
      return { results: Object.fromEntries(results), verdict };
    };
  }
}
