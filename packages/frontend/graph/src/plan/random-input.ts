import { randomInt } from "node:crypto";
import { u32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import type { InputInfo } from "./source.ts";

/** The last input of a model that draws random numbers: the number of the run, and a seed. A caller may leave it out. */
export const randomInput: InputInfo = { name: "tilewright.random", dtype: u32, shape: [2] };

const runsOf = new WeakMap<object, number>();

export function nextRandomInput(model: object, device: Device): Tensor {
  const run = runsOf.get(model) ?? 0;
  runsOf.set(model, (run + 1) % 2 ** 32);
  return Tensor.from(u32, [2], [run, randomInt(2 ** 32)], device);
}
