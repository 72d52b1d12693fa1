/** Sizes as users bring them: mostly round, some just beside a round one, and some of any kind. */
import { elementCount } from "@core/runtime";
import type { Dice } from "./dice.ts";

/** Of one tensor. */
export const mostElements = 2 ** 23;

/** From 1 to `most`, with the larger magnitudes the more likely. */
export function anySize(dice: Dice, most: number): number {
  const size = most ** (Math.max(dice.below(1001), dice.below(1001)) / 1000);
  const step = dice.pick([1, 1, 8, 8, 16, 64, 64, 128]);
  const round = size < step ? Math.round(size) : Math.round(size / step) * step;
  return Math.max(1, Math.min(Math.floor(most), round + (dice.chance(12) ? dice.pick([-1, 1]) : 0)));
}

/** A size for each limit. Their product is at most `work`, and often near it. */
export function sizesWithin(dice: Dice, work: number, limits: readonly number[]): number[] {
  const sizes = limits.map(() => 1);
  for (const axis of dice.shuffled([...limits.keys()]))
    sizes[axis] = anySize(dice, Math.max(1, Math.min(limits[axis], work / elementCount(sizes))));
  return sizes;
}
