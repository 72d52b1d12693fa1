/** Numbers a kernel's layouts, and works out who holds each element of them. */
import type { Operation, Value } from "@core/ir";
import { rowMajorStrides } from "@core/runtime";
import { block, inputs, type Layout, product, range } from "@dialect/gpu-layout";
import type { LayoutPicture, Place } from "./explanation.ts";
import type { Sources } from "./sources.ts";

const mostCells = 2 ** 16;
const longestRow = 512;

interface Entry {
  readonly number: number;
  readonly layout: Layout;
  /** Set for a buffer in shared memory. */
  readonly elementBits?: number;
  readonly uses: Set<string>;
  readonly places: Set<Place>;
}

/** The values of an op that a user thinks of as tiles, with what to call each. */
function rolesIn(op: Operation): (readonly [Value, string])[] {
  const baseOf = (window: Value): string => block.windowOf(window).base.name ?? "a buffer";
  if (op.is(block.Dot))
    return [
      [op.result, "product"],
      [op.a, "left factor"],
      [op.b, "right factor"],
    ];
  if (op.is(block.Load)) return [[op.result, `loaded from ${baseOf(op.window)}`]];
  if (op.is(block.Store)) return [[op.value, `stored to ${baseOf(op.window)}`]];
  if (op.is(block.Gather)) return [[op.result, `loaded from ${op.base.name}`]];
  if (op.is(block.Scatter) || op.is(block.Atomic)) return [[op.value, `stored to ${op.base.name}`]];
  if (op.is(block.ConvertLayout)) return [[op.result, "converted"]];
  const isShared = (value: Value): boolean => value.type instanceof block.SharedType;
  return op.results.flatMap((value) =>
    value.name || isShared(value) ? [[value, value.name ?? "buffer"] as const] : [],
  );
}

function pictureOf({ layout, elementBits, uses, places }: Entry, waveSize: number): LayoutPicture {
  const { shape, text } = layout;
  const [size, strides] = [product(shape), rowMajorStrides(shape)];
  const last = shape[shape.length - 1];
  const columns = last > longestRow ? 128 : last;
  const positions = range(Math.min(size, mostCells)).map((at) =>
    layout.locate(strides.map((stride, axis) => Math.floor(at / stride) % shape[axis])),
  );
  const cells = elementBits
    ? { byteOffsets: positions.map(({ offset }) => (offset * elementBits) / 8) }
    : {
        threads: positions.map(({ warp, lane }) => warp * waveSize + lane),
        registers: positions.map(({ register }) => register),
        copies: product(inputs.map((input) => layout.size(input))) / size,
      };
  return { text, shape, isPrincipal: uses.size > 0, uses: [...uses], places: [...places], columns, cells };
}

export class LayoutGallery {
  readonly #entries = new Map<string, Entry>();
  readonly #sources: Sources;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  /** Notes the layouts of a program. Only the level at which they are assigned says what each is for. */
  collect(program: Operation, notesUses: boolean): void {
    for (const op of program.nested) {
      const place = this.#sources.placeOf(op.location);
      for (const value of op.results) if (place && notesUses) this.#entryOf(value)?.places.add(place);
      for (const value of op.results) this.#entryOf(value);
      for (const [value, role] of notesUses ? rolesIn(op) : []) this.#entryOf(value)?.uses.add(role);
    }
  }

  /** The same IR, with each layout that has been collected called by its number. */
  abbreviate(text: string): string {
    return text.replace(/layout<[^<>]*>/g, (layout) => {
      const entry = this.#entries.get(layout);
      return entry ? `#L${entry.number}` : layout;
    });
  }

  pictures(waveSize: number): LayoutPicture[] {
    return [...this.#entries.values()].map((entry) => pictureOf(entry, waveSize));
  }

  #entryOf({ type }: Value): Entry | undefined {
    if (!(type instanceof block.TileType || type instanceof block.SharedType) || !type.layout) return undefined;
    const { layout, element } = type;
    const elementBits = type instanceof block.SharedType ? element.bits : undefined;
    const number = this.#entries.size;
    if (!this.#entries.has(layout.text))
      this.#entries.set(layout.text, { number, layout, elementBits, uses: new Set(), places: new Set() });
    return this.#entries.get(layout.text);
  }
}
