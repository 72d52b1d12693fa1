/** Operations that put a tile's elements in another order. */
import { checkAxis, refuse } from "@core/ir";
import { product } from "@dialect/gpu-layout";
import { readStored } from "../values/elements.ts";
import { iota } from "../values/iota.ts";
import { reshaped } from "../values/reshape.ts";
import { checkShape, formatShape, type Shape } from "../values/shapes.ts";
import { checkTraced, Tile, type Traced } from "../values/traced.ts";

/** The same elements, read row by row, in another shape. */
export function reshape(source: Traced, shape: Shape): Tile {
  checkTraced(source);
  const size = product(source.shape);
  if (product(checkShape(shape)) !== size)
    refuse(`${source} does not have the ${product(shape)} elements of ${formatShape(shape)}`);
  return new Tile(reshaped(readStored(source.toPlacement()), shape), { dtype: source.dtype });
}

/** Two tiles side by side, along a new last axis of extent 2. */
export function join(first: Traced, second: Traced): Tile {
  checkTraced(first, second);
  return iota([2]).eq(0).select(first.expand(-1), second.expand(-1));
}

/** The two halves of a last axis of extent 2, which goes. */
export function split(source: Traced): [Tile, Tile] {
  checkTraced(source);
  if (source.shape.at(-1) !== 2) refuse(`T.split takes a tile whose last axis has extent 2, not ${source}`);
  const whole = new Tile(source.toValue());
  const half = (at: number): Tile =>
    new Tile(whole.at(...source.shape.slice(1).map(() => ":" as const), at).toValue(), { mayGoUnused: true });
  return [half(0), half(1)];
}

/** Along `axis`, the elements that `positions` names. One that lies outside gives zero. */
export function gather(source: Traced, positions: Traced, axis: number): Tile {
  checkTraced(source, positions);
  const along = checkAxis(axis, source.shape.length);
  const { shape } = positions;
  if (shape.length !== source.shape.length)
    refuse(`the positions must have as many axes as ${source}, and are ${positions}`);
  return source.at(...shape.map((_, other) => (other === along ? positions : iota(shape, other)))).load();
}
