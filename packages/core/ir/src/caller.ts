/** The user's line for which work is being done, so that a refusal from any depth can quote it. */
import { type Location, Refusal } from "./diagnostic.ts";

/** Undefined while the user's own code runs. */
let caller: Location | undefined;

export const callerLocation = (): Location | undefined => caller;

/** Runs `work` for the user's line `location`. With none, `work` is the user's own code. */
export function onBehalfOf<Result>(location: Location | undefined, work: () => Result): Result {
  const outer = caller;
  caller = location;
  try {
    return work();
  } finally {
    caller = outer;
  }
}

export function refuse(reason: string, ...notes: readonly string[]): never {
  throw new Refusal(reason, { location: caller, notes });
}

/** Negative axes count from the end. */
export function checkAxis(axis: number, rank: number): number {
  if (!Number.isInteger(axis) || axis < -rank || axis >= rank) refuse(`there is no axis ${axis} among ${rank}`);
  return axis < 0 ? axis + rank : axis;
}
