import { elementOf, Parser, Refusal, refuse } from "@core/ir";
import { Layout, product } from "@dialect/gpu-layout";
import { blockDialect, ConvertLayout, TileType } from "@dialect/gpu-layout/block";
import { readStored } from "../values/elements.ts";
import { formatShape, type Shape, sameShape } from "../values/shapes.ts";
import { here } from "../values/trace.ts";
import { checkTraced, Tile, type Traced } from "../values/traced.ts";

function parseLayout(text: string): Layout {
  const advice = "write it as tw-layout prints it, such as layout<[32], lane = [[1], [2], [4], [8], [16]]>";
  try {
    const parser = new Parser(String(text), [blockDialect], "<layout>");
    const layout = parser.attribute();
    if (layout instanceof Layout && parser.atEnd) return layout;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refuse(`this is no layout: ${error.reason}, at its column ${error.location?.column}`, advice);
  }
  return refuse("this is no layout", advice);
}

export function sharedLayout(text: string, shape: Shape): Layout {
  const stated = parseLayout(text);
  if (
    !sameShape(stated.shape, shape) ||
    !stated.coversTile ||
    stated.size("offset") !== product(shape) ||
    stated.placed("register", "lane", "warp", "block").length > 0
  )
    refuse(`this layout does not give each element of ${formatShape(shape)} one offset in shared memory`);
  return stated;
}

/** The same tile, held as `layout` says. That is kept, and the layouts of the tiles around it are inferred to suit. */
export function convertLayout(source: Traced, layout: string): Tile {
  checkTraced(source);
  const stated = parseLayout(layout);
  if (!sameShape(stated.shape, source.shape) || !stated.coversTile)
    refuse(`this layout does not hold each element of ${source}`);
  const stored = readStored(source.toPlacement());
  const type = new TileType(elementOf(stored.type), source.shape);
  const held = here().value(ConvertLayout, { source: stored }, type.withLayout(stated));
  // Tiles meet in arithmetic only if their types are equal, so the result's type says no more than theirs do.
  return new Tile(here().value(ConvertLayout, { source: held }, type), { dtype: source.dtype });
}
