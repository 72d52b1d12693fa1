/** Reductions and scans by a function of the author's, and what is made of them. */
import { checkAxis, elementOf, flow, i32, isFloat, Refusal, refuse, type Value, widened } from "@core/ir";
import { Fold, isScalarArithmetic, Scan, TileType } from "@dialect/gpu-layout/block";
import { callUsers } from "../calls/entry-points.ts";
import { termOf } from "../values/arithmetic.ts";
import { conform, numbers } from "../values/elementwise.ts";
import { iota } from "../values/iota.ts";
import { broadcast, commonShape, shapeOf } from "../values/shapes.ts";
import { currentTrace, here } from "../values/trace.ts";
import { checkTraced, type Operand, Tile, Traced } from "../values/traced.ts";

/** One tile, or a list of tiles that are combined together. */
export type Sources = Traced | readonly Traced[];
export type Each<S extends Sources, T> = S extends Traced ? T : { -readonly [At in keyof S]: T };
export type Combiner<S extends Sources> = (
  left: Each<S, Tile>,
  right: Each<S, Tile>,
) => S extends Traced ? Operand : readonly Operand[];

function combineAlong<const S extends Sources>(
  definition: typeof Fold | typeof Scan,
  given: S,
  along: number,
  combine: Combiner<S>,
): Each<S, Tile> {
  const values = [given]
    .flat()
    .map((source) => (source instanceof Traced ? source.toValue() : refuse("this takes a tile, or a list of tiles")));
  const shape = commonShape(values.map(shapeOf));
  const axis = checkAxis(along, shape.length);
  const dtypes = values.map(({ type }) => elementOf(type));
  const types = dtypes.map((dtype) => new TileType(dtype, definition === Fold ? shape.with(axis, 1) : shape));
  const op = here().insert(
    definition.create({ sources: values.map((value) => broadcast(value, shape)), axis }, types, here().location),
  );
  const shaped = (parts: readonly Value[]): Each<S, Tile> => {
    const tiles = parts.map((part) => new Tile(part, { mayGoUnused: parts.length > 1 || !part.producer }));
    return (given instanceof Traced ? tiles[0] : tiles) as Each<S, Tile>;
  };

  currentTrace().within({ region: op.combiner, kind: "combining function" }, () => {
    const [left, right] = [0, 1].map(() => shaped(dtypes.map((dtype) => op.combiner.addArgument(dtype))));
    const combined = [combine(left, right)].flat() as Operand[];
    if (combined.length !== dtypes.length)
      refuse(`the combining function must give ${dtypes.length} values, not ${combined.length}`);
    const stray = op.combiner.operations.find((inner) => !isScalarArithmetic(inner));
    if (stray)
      throw new Refusal("a combining function can only do arithmetic on single elements", { location: stray.location });
    here().create(flow.Yield, { values: combined.map((part, at) => conform(termOf(part), dtypes[at], [])) });
  });
  return shaped(op.results);
}

function usersOwn<S extends Sources>(combine: Combiner<S>): Combiner<S> {
  if (typeof combine !== "function")
    refuse("this takes a combining function", "write T.reduce(x, axis, (a, b) => a.add(b))");
  return (left, right) => callUsers("a combining function", combine, left, right);
}

/** Combines the elements along `axis`, which stays with extent 1. `combine` must be associative and commutative. */
export const reduce = <const S extends Sources>(sources: S, axis: number, combine: Combiner<S>): Each<S, Tile> =>
  combineAlong(Fold, sources, axis, usersOwn(combine));

/** Each element combined with all before it along `axis`, the earlier on the left. `combine` must be associative. */
export const scan = <const S extends Sources>(sources: S, axis: number, combine: Combiner<S>): Each<S, Tile> =>
  combineAlong(Scan, sources, axis, usersOwn(combine));

/** Running sums. 16-bit floats are summed in f32, and each sum is rounded once. */
export function cumsum(source: Traced, axis: number): Tile {
  checkTraced(source);
  const terms = new Tile(source.toValue());
  const dtype = numbers(terms.dtype);
  return combineAlong(Scan, terms.to(widened(dtype)), axis, (left, right) => left.add(right)).to(dtype);
}

/** Where the extreme is, as i32. A NaN beats every number, and of equals the first wins. */
function argExtreme(source: Traced, axis: number, beats: (a: Tile, b: Tile) => Tile): Tile {
  checkTraced(source);
  const positions = iota(source.shape, axis).to(i32);
  const [, position] = combineAlong(Fold, [source, positions], axis, ([a, i], [b, j]) => {
    const outranks = (x: Tile, y: Tile): Tile =>
      isFloat(source.dtype) ? beats(x, y).or(x.ne(x).and(y.eq(y))) : beats(x, y);
    const takesLeft = outranks(a, b).or(outranks(b, a).not().and(i.lt(j)));
    return [takesLeft.select(a, b), takesLeft.select(i, j)];
  });
  return new Tile(position.toValue());
}

export const argmax = (source: Traced, axis: number): Tile => argExtreme(source, axis, (a, b) => a.gt(b));
export const argmin = (source: Traced, axis: number): Tile => argExtreme(source, axis, (a, b) => a.lt(b));
