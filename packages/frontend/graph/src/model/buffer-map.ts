/** What holds of a blueprint's buffers at every shape, so that a new shape need not work it out. */
import type { Blueprint } from "../plan/blueprint.ts";

export interface BufferMap {
  /** For each buffer, the one whose memory it uses: itself, unless a user's kernel updates it where it lies. */
  readonly owners: readonly number[];
  /** For each buffer that lies in the arena or among the tables, its place in that list. */
  readonly stacked: readonly ({ readonly slot: "arena" | "tables"; readonly at: number } | undefined)[];
  /** The other owners of inputs and outputs, each with its slot of the workspace. */
  readonly portSlots: ReadonlyMap<number, string>;
  /** The buffers that a step writes. */
  readonly written: ReadonlySet<number>;
  /** For each output, the first that has its type and its shape. */
  readonly alike: readonly number[];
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
  const stacked = buffers.map((): BufferMap["stacked"][number] => undefined);
  for (const slot of ["arena", "tables"] as const)
    for (const [at, { buffer }] of blueprint[slot].entries()) stacked[buffer] = { slot, at };
  const portSlots = new Map<number, string>();
  for (const [at, port] of [...inputs, ...outputs.map(({ buffer }) => buffer)].entries()) {
    const owner = owners[port];
    if (!stacked[owner] && !portSlots.has(owner)) portSlots.set(owner, `port ${at}`);
  }
  const types = outputs.map(({ buffer }) => `${buffers[buffer].dtype.name} ${buffers[buffer].shape}`);
  const alike = types.map((type) => types.indexOf(type));
  return { owners, stacked, portSlots, written: new Set(steps.flatMap(({ writes }) => writes)), alike };
}
