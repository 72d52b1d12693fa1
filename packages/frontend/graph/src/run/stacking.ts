/** Where a blueprint's buffers lie in the arena and among the tables, at all the shapes that give each the same room. */
import type { Storage } from "@core/runtime";
import { offsetsIn, roomFor } from "../plan/arena.ts";
import type { Blueprint } from "../plan/blueprint.ts";
import type { Place } from "../plan/places.ts";
import type { SizeValues } from "../sizes/scope.ts";
import { bufferMapOf } from "./buffer-map.ts";

/** By the buffers' numbers. */
type Known = readonly (Place | undefined)[];
type Slots<Each> = Readonly<Record<"arena" | "tables", Each>>;

export class Stacking {
  readonly bytes: Slots<number>;
  readonly #blueprint: Blueprint;
  readonly #rooms: readonly number[];
  readonly #offsets: Slots<readonly number[]>;
  #last: (Slots<Storage> & { readonly places: Known }) | undefined;

  constructor(blueprint: Blueprint, { of }: SizeValues) {
    const [arena, tables] = [offsetsIn(blueprint.arena, of), offsetsIn(blueprint.tables, of)];
    this.bytes = { arena: arena.bytes, tables: tables.bytes };
    this.#blueprint = blueprint;
    this.#rooms = bufferMapOf(blueprint).freeLengths.map((bytes) => roomFor(bytes, of));
    this.#offsets = { arena: arena.offsets, tables: tables.offsets };
  }

  serves({ of }: SizeValues): boolean {
    return bufferMapOf(this.#blueprint).freeLengths.every((bytes, at) => roomFor(bytes, of) === this.#rooms[at]);
  }

  /** Those of these buffers, and of the weights, which are the same each time. */
  placesIn(storages: Slots<Storage>, weights: Known): Known {
    if (this.#last?.arena === storages.arena && this.#last.tables === storages.tables) return this.#last.places;
    const places = weights.slice();
    for (const slot of ["arena", "tables"] as const)
      this.#blueprint[slot].forEach(({ buffer }, at) => {
        places[buffer] = { storage: storages[slot], offset: this.#offsets[slot][at] };
      });
    this.#last = { ...storages, places };
    return places;
  }
}
