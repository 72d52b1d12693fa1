/** What holds of a blueprint's buffers at every shape, so that a new shape need not work it out. */
import type { Blueprint } from "../plan/blueprint.ts";
import { isNumber, type Size } from "../sizes/size.ts";

export interface BufferMap {
  /** For each buffer, the one whose memory it uses: itself, unless it is updated where it lies. */
  readonly owners: readonly number[];
  /** The lengths that decide where buffers lie in the arena, and among the tables. */
  readonly freeLengths: readonly Size[];
  /** The owners of inputs and outputs that lie in neither and are no weights, each with its slot of the workspace. */
  readonly portSlots: readonly { readonly buffer: number; readonly slot: string }[];
  /** The buffers that a step writes. */
  readonly written: ReadonlySet<number>;
  /** For each buffer of an output, the first such that has its type and its shape. */
  readonly alike: ReadonlyMap<number, number>;
}

const known = new WeakMap<Blueprint, BufferMap>();

export function bufferMapOf(blueprint: Blueprint): BufferMap {
  const map = known.get(blueprint) ?? mapped(blueprint);
  known.set(blueprint, map);
  return map;
}

function mapped(blueprint: Blueprint): BufferMap {
  const { buffers, inputs, outputs, steps } = blueprint;
  const aliases = new Map(blueprint.aliases);
  const owners = buffers.map((_, buffer) => aliases.get(buffer) ?? buffer);
  const stacked = [...blueprint.arena, ...blueprint.tables];
  const placed = new Set([...stacked, ...blueprint.weights].map(({ buffer }) => buffer));
  const results = outputs.map(({ buffer }) => buffer);
  const ports = [...new Set([...inputs, ...results].map((port) => owners[port]))].filter((port) => !placed.has(port));
  const slotNumber = (owner: number): number => [...inputs, ...results].findIndex((port) => owners[port] === owner);
  const types = results.map((buffer) => `${buffers[buffer].dtype.name} ${buffers[buffer].shape}`);
  return {
    owners,
    freeLengths: [...new Set(stacked.map(({ bytes }) => bytes))].filter((bytes) => !isNumber(bytes)),
    portSlots: ports.map((buffer) => ({ buffer, slot: `port ${slotNumber(buffer)}` })),
    written: new Set(steps.flatMap(({ writes }) => writes)),
    alike: new Map(results.map((buffer, at) => [buffer, results[types.indexOf(types[at])]])),
  };
}
