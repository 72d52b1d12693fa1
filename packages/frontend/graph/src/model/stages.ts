/** Runs a model whose shapes or control depend on what it computes: one stage after another, with the host between them. */
import { setImmediate } from "node:timers/promises";
import { bool, i64, Refusal } from "@core/ir";
import { type Device, formatShape, Tensor } from "@core/runtime";
import type { Loop, Sequel, Stage } from "../plan/source.ts";
import type { NamedTensors } from "./arguments.ts";

const mostIterations = 100_000;

/** One stage, compiled for its inputs. */
export interface Step {
  readonly sequel: Sequel<Stage> | undefined;
  /** Resolves to new tensors on the device, once it has finished. */
  run(): Promise<NamedTensors>;
}

export interface Stepper<Compiled extends Step> {
  readonly device: Device;
  /** Where the host's own counts are made. */
  readonly host: Device;
  stepFor(stage: Stage, inputs: NamedTensors): Promise<Compiled>;
}

const only = (tensor: Tensor): number => Number(tensor.toArray()[0]);

/** The tensors that one run has made. It frees those that are no longer named. */
export class Held implements Disposable {
  readonly #tensors = new Set<Tensor>();

  add<Named extends NamedTensors>(tensors: Named): Named {
    for (const tensor of Object.values(tensors)) this.#tensors.add(tensor);
    return tensors;
  }

  keepOnly(kept: readonly Tensor[]): void {
    const wanted = new Set(kept);
    for (const tensor of this.#tensors) if (!wanted.has(tensor) && this.#tensors.delete(tensor)) tensor.dispose();
  }

  [Symbol.dispose](): void {
    this.keepOnly([]);
  }
}

const inputsOf = ({ inputs }: Stage, named: NamedTensors): NamedTensors =>
  Object.fromEntries(inputs.map(({ name }) => [name, named[name]]));

/** Runs every stage but the last, and gives that, ready to run. `held` has its inputs. */
export async function runUpToLast<Compiled extends Step>(
  stepper: Stepper<Compiled>,
  first: Stage,
  given: NamedTensors,
  held: Held,
): Promise<Compiled> {
  for (let [stage, inputs] = [first, given]; ; ) {
    const step = await stepper.stepFor(stage, inputs);
    if (!step.sequel) return step;
    const { loop, next } = step.sequel;
    const named = { ...inputs, ...held.add(await step.run()) };
    [stage, inputs] = [next, inputsOf(next, { ...named, ...(loop && held.add(await repeat(stepper, loop, named))) })];
    held.keepOnly(Object.values(inputs));
  }
}

async function runAll(stepper: Stepper<Step>, first: Stage, given: NamedTensors): Promise<NamedTensors> {
  using held = new Held();
  return await (await runUpToLast(stepper, first, given, held)).run();
}

function stackOf(items: readonly Tensor[], { subject }: Loop<Stage>, device: Device): Tensor {
  const [{ dtype, shape }] = items;
  const other = items.find((item) => `${item.shape}` !== `${shape}`);
  if (other)
    throw new Refusal(
      `${subject}: it stacks a value that is ${formatShape(shape)} in one iteration, and ${formatShape(other.shape)} in another`,
    );
  const stack = Tensor.empty(dtype, [items.length, ...shape], device);
  for (const [at, item] of items.entries())
    stack
      .slice(0, at, at + 1)
      .reshape(shape)
      .set(item);
  return stack;
}

/** Gives new tensors, by the names of the loop's results. */
async function repeat(stepper: Stepper<Step>, loop: Loop<Stage>, named: NamedTensors): Promise<NamedTensors> {
  const { subject, body, condition, carried, scanned, stacked } = loop;
  const limit = loop.limit === undefined ? Infinity : only(named[loop.limit]);
  const tooLong = new Refusal(`${subject}: it runs more than ${mostIterations} times`);
  if (!condition && limit > mostIterations) throw tooLong;
  using latest = new Held();
  using items = new Held();
  let [values, goesOn] = [carried.map(({ initial }) => named[initial]), condition ? only(named[condition.initial]) : 1];
  const stacks = stacked.map((): Tensor[] => []);
  for (let turn = 0; turn < limit && goesOn; turn++) {
    if (turn === mostIterations) throw tooLong;
    const own: Record<string, Tensor> = { ...named };
    if (loop.turn !== undefined) own[loop.turn] = Tensor.full(i64, [], turn, stepper.host);
    if (loop.goesOn !== undefined) own[loop.goesOn] = Tensor.full(bool, [], true, stepper.host);
    for (const [at, { input }] of carried.entries()) own[input] = values[at];
    for (const { whole, input } of scanned)
      own[input] = named[whole].slice(0, turn, turn + 1).reshape(named[whole].shape.slice(1));
    const outputs = await runAll(stepper, body, inputsOf(body, own));
    const isStacked = (name: string): boolean => stacked.some(({ output }) => output === name);
    for (const [name, tensor] of Object.entries(outputs)) (isStacked(name) ? items : latest).add({ tensor });
    for (const [at, { output }] of stacked.entries()) stacks[at].push(outputs[output]);
    const changed = carried.findIndex(({ output }, at) => outputs[output].dtype !== values[at].dtype);
    if (changed >= 0)
      throw new Refusal(
        `${subject}: its body makes ${outputs[carried[changed].output]} of the ${values[changed]} that it carries`,
      );
    values = carried.map(({ output }) => outputs[output]);
    if (condition) goesOn = only(outputs[condition.output]);
    latest.keepOnly(values);
    // A device that has always finished would otherwise keep the event loop.
    if (!stepper.device.idle) await setImmediate();
  }
  const copy = (tensor: Tensor): Tensor => tensor.to(stepper.device);
  return Object.fromEntries([
    ...stacked.map(({ result, empty }, at) => [
      result,
      stacks[at].length > 0 ? stackOf(stacks[at], loop, stepper.device) : copy(named[empty]),
    ]),
    ...carried.map(({ result }, at) => [result, copy(values[at])]),
  ]);
}
