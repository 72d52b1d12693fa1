/** What the schedule of a packed GEMV asks of a way to multiply codes. */
import { arith, type Builder, type Value } from "@core/ir";
import { block, type Layout, range } from "@dialect/gpu-layout";
import type { TileElements } from "./elements.ts";

/** (code − zero) · scale, as tiles with a row for each row of the weights and a column for each vector. Codes that share one get the same tile. */
export interface Quantiser {
  readonly scale: Value;
  readonly zero?: Value;
}

/** A chunk of some rows of the weights. */
export interface Vectors {
  /** A tile of u32 for each word of a vector. A signed code has its top bit flipped, and so is unsigned and greater by `bias`. */
  readonly words: readonly Value[];
  readonly bias: number;
  /** For each code of a vector. */
  readonly quantisers: readonly Quantiser[];
  readonly hasWholeZeros: boolean;
}

/** Gives what each vector adds to its row's sum. */
export type Multiply = (vectors: Vectors) => Value;

export interface Multiplier {
  /** How many neighbouring terms a thread should compute. */
  readonly run: number;
  /** What a thread needs for the left factor, and to multiply. */
  readonly registers: number;
  /** `terms` has a row for each vector. `layoutOf` lays a tile of that kind out so that each thread has the row of its own vector. */
  take(elements: TileElements, terms: Value, layoutOf: (columns: number) => Layout): Multiply;
}

/** A tile at each position of its last axis, with the other axes in that order. */
export function unstacked(builder: Builder, whole: Value, order: readonly number[]): Value[] {
  const { element, shape } = block.tileType(whole);
  const type = new block.TileType(element, shape.with(-1, 1));
  return range(shape[shape.length - 1]).map((at) => {
    const source = builder.value(block.Slice, { source: whole, origin: shape.map(() => 0).with(-1, at) }, type);
    return builder.value(block.Permute, { source, order });
  });
}

/** The sum of the products of some pairs of tiles. */
export function sumOfProducts(elements: TileElements, pairs: Iterable<readonly [Value, Value]>): Value {
  const [[left, right], ...others] = [...pairs].map((pair) => elements.together(pair));
  return others.reduce(
    (addend, [left, right]) => elements.builder.value(arith.Fma, { left, right, addend }),
    elements.builder.value(arith.Mul, { left, right }),
  );
}
