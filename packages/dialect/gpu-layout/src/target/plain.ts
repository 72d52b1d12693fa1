/** `sm_80-plain` is `sm_80` with ordinary loads and arithmetic alone. It serves a card that has failed its self-test. */
import type { Target } from "./target.ts";

const suffix = "-plain";

export const plainName = (architecture: string): string => architecture + suffix;

export const architectureOf = (targetName: string): string =>
  targetName.endsWith(suffix) ? targetName.slice(0, -suffix.length) : targetName;

export function plainIfNamedSo(target: Target): Target {
  const { name, waveSize, multiprocessors, sharedBytes, limits, banks, chiplets, assembly } = target;
  if (architectureOf(name) === name) return target;
  return {
    ...{ name, waveSize, multiprocessors, sharedBytes, limits, banks, chiplets, assembly },
    ...{ largestCluster: 1, hasAsyncTensorCores: false, hasCopyEngine: false, mmaInstructions: [], matrixMoves: [] },
  };
}
