import { cpu } from "@backend/cpu";
import { Refusal } from "@core/ir";
import type { Device } from "@core/runtime";
import { backends } from "./backends.ts";

const cards = new Map(backends.flatMap(({ name, card }) => (card ? [[name, card] as const] : [])));

/** Why `auto` is the cpu on this machine, in one line; or undefined if there is a card to run on. */
export function whyNoCard(): string | undefined {
  const reasons = [...cards.values()].map((card) => card.whyMissing());
  return reasons.includes(undefined) ? undefined : [...new Set(reasons)].join("; ");
}

/**
 * The device of a name, always the same object: `cpu`, `cuda`, a simulated target such as `sim:sm_90a`, or `auto`,
 * which is a card if there is one and else the cpu.
 */
export function device(name = "auto"): Device {
  if (name === "auto") return [...cards.values()].find((card) => !card.whyMissing())?.open() ?? cpu;
  if (name === "cpu") return cpu;
  const card = cards.get(name);
  if (card) return card.open();
  throw new Refusal(`there is no device ${JSON.stringify(name)}`, {
    notes: [`the devices are auto, cpu, ${[...cards.keys()].join(", ")} and sim:ARCH`],
  });
}
