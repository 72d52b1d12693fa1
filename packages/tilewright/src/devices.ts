import { cpu, reference, simulatorDevice } from "@backend/cpu";
import { Refusal } from "@core/ir";
import { type Device, type Opened, once, onDevice, required } from "@core/runtime";
import { fillNormal } from "@library/kernels";
import { type Backend, backendFor, backends } from "./backends.ts";
import { openProven } from "./first-use.ts";

onDevice.fillNormal = fillNormal;

const simulators = new Map<string, Device>();

function simulator(targetName: string): Device {
  const backend = backendFor(targetName);
  const target = backend.target(targetName);
  const found = simulators.get(targetName) ?? simulatorDevice(target, backend.instructionSet(target));
  simulators.set(targetName, found);
  return found;
}

const cards = new Map(backends.map((backend) => [backend, once((ordinal: number) => openProven(backend, ordinal))]));
const cardOf = (backend: Backend, ordinal: number): Opened<Device> => cards.get(backend)?.(ordinal) as Opened<Device>;

export interface Card {
  readonly name: string;
  whyUnusable(): string | undefined;
  open(): Device;
}

/** A vendor with no card still has a first one here, which says what is missing. */
export function cardsOf(backend: Backend): Card[] {
  const [{ name }, count] = [backend, backend.cards.count()];
  return Array.from({ length: count.missing === undefined ? count.value : 1 }, (_, ordinal) => ({
    name: ordinal === 0 ? name : `${name}:${ordinal}`,
    whyUnusable() {
      const card = cardOf(backend, ordinal);
      return card.missing !== undefined ? card.missing : backend.cards.whyUnusable(ordinal, card.value.target.name);
    },
    open: () => required(cardOf(backend, ordinal)),
  }));
}

/** The first card that kernels can be compiled for and run on, or else what is wrong with each. */
export function firstUsableCard(): Opened<Device> {
  const reasons = new Set<string>();
  for (const backend of backends)
    for (const card of cardsOf(backend)) {
      const reason = card.whyUnusable();
      if (reason === undefined) return { value: card.open() };
      reasons.add(reason);
    }
  return { missing: [...reasons].join("; ") };
}

/** As `device`, for a caller that has its own way to say why `auto` is the cpu, or has no need to. */
export function chooseDevice(name: string, onFallback?: (message: string) => void): Device {
  if (name === "cpu") return cpu;
  if (name === "reference") return reference;
  if (name === "auto") {
    const card = firstUsableCard();
    if (card.missing === undefined) return card.value;
    onFallback?.(`running on the cpu, since ${card.missing}`);
    return cpu;
  }
  if (/^sim:/.test(name)) return simulator(name.slice("sim:".length));
  const [, vendor, ordinal = "0"] = /^(\w+)(?::(\d{1,9}))?$/.exec(name) ?? [];
  const backend = backends.find((each) => each.name === vendor);
  if (backend) return required(cardOf(backend, Number(ordinal)));
  throw new Refusal(`there is no device ${JSON.stringify(name)}`, {
    notes: [
      `the devices are auto, cpu, reference, ${backends.map((each) => `${each.name}, ${each.name}:N`).join(", ")} and sim:ARCH`,
    ],
  });
}

const warnOnce = once((message: string) =>
  process.emitWarning(message, { code: "TILEWRIGHT_NO_CARD", detail: 'The device "cpu" runs there with no warning.' }),
);

/**
 * The device of a name, always the same object: `cpu`, `reference`, a card such as `cuda`, `cuda:1` or `hip`, a simulated target such as
 * `sim:sm_90a`, or `auto`. That is the first card that can be used, or else the cpu, and a process warning then says why, once.
 */
export function device(name = "auto"): Device {
  return chooseDevice(name, warnOnce);
}
