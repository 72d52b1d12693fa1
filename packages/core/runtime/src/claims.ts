/**
 * Work that must wait, as a model's run does for its kernels, still does what it would have done at its call. It takes copies of its
 * inputs, and claims its outputs. Later work on a claimed tensor waits its turn, or is refused.
 */
import { setImmediate } from "node:timers/promises";
import { Refusal } from "@core/ir";
import { overlap } from "./overlap.ts";
import type { Tensor } from "./tensor.ts";

interface Claim {
  tensors: readonly Tensor[];
  /** Settles once its work has been queued on the device. */
  turn?: Promise<unknown>;
}

const claims = new Set<Claim>();
let isInTurn = false;

const claimsOn = (tensor: Tensor): Claim[] =>
  [...claims].filter(({ tensors }) => tensors.some((each) => overlap(each, tensor)));

export const isClaimed = (tensor: Tensor): boolean => claims.size > 0 && !isInTurn && claimsOn(tensor).length > 0;

export function checkUnclaimed(tensor: Tensor): void {
  if (!isClaimed(tensor)) return;
  throw new Refusal(`a run that is waiting for its kernels has yet to write this ${tensor}`, {
    notes: ["await that run first"],
  });
}

/** Later claims do not hold up work whose turn has come. */
function inTurn<Result>(work: () => Result): Result {
  isInTurn = true;
  try {
    return work();
  } finally {
    isInTurn = false;
  }
}

/** Calls `prepare` with copies of the inputs, once the work that claims any of these tensors has been queued, and then what that gives. */
export function queueInTurn<Queued>(
  inputs: readonly Tensor[],
  outputs: readonly Tensor[],
  prepare: (inputs: readonly Tensor[]) => Promise<() => Queued>,
): Promise<Queued> {
  const earlier = [...inputs, ...outputs].flatMap(claimsOn);
  const awaited = inputs.filter(isClaimed);
  const copies = new Map<Tensor, Tensor>();
  const copyOf = (input: Tensor): Tensor => {
    const copy = copies.get(input) ?? input.to(input.device);
    copies.set(input, copy);
    return copy;
  };
  const claim: Claim = { tensors: [...outputs, ...awaited] };

  async function take(): Promise<Queued> {
    try {
      for (const input of inputs) if (!awaited.includes(input)) copyOf(input);
      if (claim.tensors.length > 0) claims.add(claim);
      await Promise.allSettled(earlier.map(({ turn }) => turn));
      const taken = inTurn(() => inputs.map(copyOf));
      claim.tensors = outputs;
      return inTurn(await prepare(taken));
    } finally {
      claims.delete(claim);
      for (const copy of copies.values()) copy.dispose();
    }
  }

  const turn = take();
  claim.turn = turn;
  // What has waited only for this goes before the caller does.
  return turn.finally(setImmediate);
}
