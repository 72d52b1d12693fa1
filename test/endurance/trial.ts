import { setImmediate } from "node:timers/promises";
import { CardDevice } from "@core/runtime";
import { type Device, f32, i32, kernel, T } from "tilewright";

export interface Trial {
  readonly name: string;
  /** Throws if the runtime fails it. What it prints is shown. */
  run(device: Device): void | Promise<void>;
}

/** Lets the collector take all that it can, and its finalisers run. One finaliser may free what the next round finds. */
export async function collect(): Promise<void> {
  for (let round = 0; round < 3; round++) {
    (globalThis.gc as () => void)();
    await setImmediate();
  }
}

export const mebibyte: number = 2 ** 20;

/** Of the whole card, whichever process holds it. */
export const usedBytes = (device: Device): number =>
  device instanceof CardDevice ? device.info.memoryBytes - device.freeBytes : 0;

/** y = x + 1 */
export const increment = kernel("increment", { x: T.input(i32, ["N"]), y: T.output(i32, ["N"]) }, ({ x, y }, { N }) => {
  for (const [at] of T.grid([N.ceilDiv(256)])) y.tile([at], [256]).set(x.tile([at], [256]).add(1));
});

/** Sums the rows of x, `rounds` times over, in one block. It lasts as long as one wants. */
export const slowSum = kernel(
  "slow_sum",
  { x: T.input(f32, ["R", 128]), y: T.output(f32, [1, 128]), rounds: T.scalar(i32) },
  ({ x, y, rounds }, { R }) => {
    for (const _ of T.grid([1])) {
      const sum = T.fragment(f32, [1, 128], 0);
      for (const at of T.serial(R.mul(rounds.to(R.dtype)))) sum.set(sum.add(x.tile([at.rem(R), 0], [1, 128])));
      y.set(sum);
    }
  },
);
