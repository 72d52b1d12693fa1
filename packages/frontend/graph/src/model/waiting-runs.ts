/**
 * A run that must wait for its kernels still does what it would have done at its call. So it takes copies of its inputs, but for
 * those that an earlier run has yet to write: it keeps its place behind that one, and reads what that leaves.
 */
import { overlap, Storage, type Tensor } from "@core/runtime";
import type { NamedTensors } from "./arguments.ts";

interface WaitingRun {
  readonly outputs: readonly Tensor[];
  /** Those, and the inputs that it has not copied. */
  readonly held: readonly Tensor[];
  readonly calledAt: number;
  readonly turn: Promise<unknown>;
}

/** Of every model, since one's output may be another's input. Only those that hold a caller's tensors are here. */
const waiting = new Set<WaitingRun>();

const meets = (some: readonly Tensor[], tensor: Tensor): boolean => some.some((other) => overlap(other, tensor));

export const runsHolding = (tensors: readonly Tensor[]): WaitingRun[] =>
  [...waiting].filter(({ held }) => tensors.some((tensor) => meets(held, tensor)));

/** Calls `compile` once the runs that hold its tensors have been queued, and then what that gives. Both get the inputs as they are now. */
export async function queueInTurn<Queued>(
  inputs: NamedTensors,
  outputs: readonly Tensor[],
  compile: (inputs: NamedTensors) => Promise<() => Queued>,
): Promise<Queued> {
  const earlier = runsHolding([...Object.values(inputs), ...outputs]);
  // What the caller has written since takes the place of what an earlier run will write.
  const isAwaited = (input: Tensor): boolean =>
    earlier.some(({ outputs, calledAt }) => meets(outputs, input) && input.storage.writtenAt <= calledAt);
  const awaited = Object.values(inputs).filter(isAwaited);
  const taken = Object.fromEntries(
    Object.entries(inputs).map(([name, input]) => [name, awaited.includes(input) ? input : input.to(input.device)]),
  );
  const take = async (): Promise<Queued> => {
    await Promise.allSettled(earlier.map(({ turn }) => turn));
    const queue = await compile(taken);
    // Its writes belong to the time of its call.
    const times = outputs.map(({ storage }) => storage.writtenAt);
    const queued = queue();
    for (const [at, { storage }] of outputs.entries()) storage.writtenAt = times[at];
    return queued;
  };
  const run = { outputs, held: [...outputs, ...awaited], calledAt: Storage.clock, turn: take() };
  if (run.held.length > 0) waiting.add(run);
  try {
    return await run.turn;
  } finally {
    waiting.delete(run);
    for (const tensor of Object.values(taken)) if (!awaited.includes(tensor)) tensor.dispose();
  }
}
