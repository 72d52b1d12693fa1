/** Where a model's time goes on a card, kernel by kernel. */
import type { Argument, Executable } from "@core/runtime";
import { type GraphModel, type GraphOptions, givenOf, type NamedTensors, readOnnx } from "@frontend/graph";
import { type Device, type Model, Tensor } from "tilewright";
import { targetNamed } from "../../packages/tilewright/src/backends.ts";
import { explainModel } from "../../packages/tilewright/src/explain/model.ts";

type Launches = readonly (readonly Argument[])[];

/** A run on tensors that the model has not met, and the arguments of each kernel's launches in it. */
async function watchedRun(model: Model, inputs: NamedTensors): Promise<[() => unknown, Map<Executable, Launches>]> {
  const instance = await (model as GraphModel).instanceFor(inputs);
  const { blueprint, builds } = instance.fitting;
  const seen = new Map(blueprint.steps.map(({ kernel }) => [builds[kernel].executable, [] as Launches[number][]]));
  const outputs = instance.outputs.map(({ name, dtype, shape }) => [name, Tensor.empty(dtype, shape, model.device)]);
  const queue = await model.prepare(inputs, { outputs: Object.fromEntries(outputs) });
  const restorers = [...seen].map(([executable, launches]) => {
    const { launch } = executable;
    executable.launch = (args) => {
      launches.push(args);
      launch.call(executable, args);
    };
    return () => Object.assign(executable, { launch });
  });
  queue();
  for (const restore of restorers) restore();
  return [queue, seen];
}

/** So many launches at least are timed together, which hides the start of their graph. */
const fewestTogether = 12;

function microsecondsOf({ device }: Model, executable: Executable, launches: Launches): number {
  const repeats = Math.ceil(fewestTogether / launches.length);
  const queue = (): void => {
    for (let count = 0; count < repeats; count++) for (const args of launches) executable.launch(args);
  };
  const recording = device.capture?.(queue);
  const { median } = device.time(recording?.replay ?? queue, { runs: 5, warmups: 1 });
  recording?.dispose();
  return (1000 * median) / repeats;
}

function describe({ report }: Executable, args: readonly Argument[]): string {
  const kernels = report.kernels.map(
    ({ name, threads, registers, spillBytes }) => `${name} ${threads}t ${registers}r${spillBytes ? " spills" : ""}`,
  );
  const large = args.filter((each) => each instanceof Tensor).filter(({ size }) => size >= 1024);
  const tensors = new Set(large.map(({ dtype, shape }) => `${shape.join("x")}${dtype.name}`));
  return `${kernels.join(" + ")}: ${[...tensors].join(" ")}`;
}

/** A line for each kernel, in the order of their first launches. The model's own buffers are left with any contents. */
export async function profile(model: Model, inputs: NamedTensors): Promise<string[]> {
  const [queue, seen] = await watchedRun(model, inputs);
  const whole = 1000 * model.device.time(queue, { runs: 5, warmups: 1 }).median;
  const kernels = [...seen].filter(([, launches]) => launches.length > 0);
  const times = kernels.map(([executable, launches]) => microsecondsOf(model, executable, launches));
  const lines = kernels.map(([executable, launches], at) => {
    const figures = [times[at].toFixed(0), `${launches.length}`, (times[at] / launches.length).toFixed(1)];
    const [all, count, each] = figures.map((figure, column) => figure.padStart([7, 3, 6][column]));
    return `${all} µs = ${count} × ${each}  ${describe(executable, launches[0])}`;
  });
  const sum = times.reduce((total, time) => total + time, 0);
  return [...lines, `${sum.toFixed(0).padStart(7)} µs in all, and a whole run takes the card ${whole.toFixed(0)} µs`];
}

/** What `explain` lists, for a file at the sizes of those inputs. */
export async function floorsOf(
  file: string,
  inputs: NamedTensors,
  options: GraphOptions,
  device: Device,
): Promise<string[]> {
  const source = await readOnnx(file);
  const given = source.inputs.map(({ name }) => givenOf(inputs[name]));
  const { model } = explainModel(() => source.specialise(given), options, targetNamed(device.target.name), device);
  return (model.aboveFloor ?? []).map(({ launches, milliseconds, floor }) => {
    const [time, least] = [milliseconds, floor].map((each) => (1000 * each).toFixed(0).padStart(7));
    const { operations, writes } = model.launches[launches[0]];
    return `${time} µs for a floor of ${least}: ${launches.length} × ${[...new Set(operations)].join(" ")} → ${writes[0].type}`;
  });
}
