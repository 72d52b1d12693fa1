import { cpu, simulatorDevice } from "@backend/cpu";
import { Refusal } from "@core/ir";
import type { Device } from "@core/runtime";
import { backendFor, backends } from "./backends.ts";

const cards = new Map(backends.map(({ name, card }) => [name, card]));

const simulators = new Map<string, Device>();

function simulator(targetName: string): Device {
  const backend = backendFor(targetName);
  const target = backend.target(targetName);
  const found = simulators.get(targetName) ?? simulatorDevice(target, backend.instructionSet(target));
  simulators.set(targetName, found);
  return found;
}

/** Why `auto` is the cpu on this machine, in one line; or undefined if there is a card to run on. */
export function whyNoCard(): string | undefined {
  const reasons = [...cards.values()].map((card) => card.whyMissing());
  return reasons.includes(undefined) ? undefined : [...new Set(reasons)].join("; ");
}

/**
 * The device of a name, always the same object: `cpu`, `cuda`, `hip`, a simulated target such as `sim:sm_90a`, or `auto`,
 * which is a card if there is one and else the cpu.
 */
export function device(name = "auto"): Device {
  if (name === "auto") return [...cards.values()].find((card) => !card.whyMissing())?.open() ?? cpu;
  if (name === "cpu") return cpu;
  if (/^sim:/.test(name)) return simulator(name.slice("sim:".length));
  const card = cards.get(name);
  if (card) return card.open();
  throw new Refusal(`there is no device ${JSON.stringify(name)}`, {
    notes: [`the devices are auto, cpu, ${[...cards.keys()].join(", ")} and sim:ARCH`],
  });
}
