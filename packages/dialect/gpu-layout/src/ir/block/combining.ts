/** Reductions and scans by an author's own function, over several tiles of one shape at once. */
import {
  arith,
  attribute,
  type Builder,
  defineOp,
  elementOf,
  flow,
  type Operation,
  type OpOf,
  type Region,
  type Value,
} from "@core/ir";
import { TileType, tileType } from "./types.ts";

interface Combining {
  readonly sources: readonly Value[];
  readonly axis: number;
  readonly combiner: Region;
}

export const isScalarArithmetic = (op: Operation): boolean =>
  (op.definition.elementwise || op.definition === arith.Constant) && op.results[0].type.kind === "scalar";

function checkCombining({ sources, axis, combiner }: Combining): string | false {
  const types = sources.map(tileType);
  const names = (values: readonly Value[]): string =>
    `${values.map(({ type }) => type.kind === "scalar" && type.name)}`;
  const elements = types.map(({ element }) => element.name);
  if (
    types.length === 0 ||
    types.some(({ shape }) => `${shape}` !== `${types[0].shape}`) ||
    types[0].shape[axis] === undefined
  ) {
    return "it takes an axis of some tiles of one shape";
  }
  const isWellTyped =
    names(combiner.arguments) === `${elements},${elements}` &&
    combiner.last?.is(flow.Yield) &&
    names(combiner.last.operands) === `${elements}`;
  return (
    !(isWellTyped && combiner.operations.slice(0, -1).every(isScalarArithmetic)) &&
    "its combiner is scalar arithmetic, from an element of each tile twice to one of each"
  );
}

const declaration = {
  operands: { sources: "many" },
  attributes: { axis: attribute.integer },
  regions: ["combiner"],
  results: "stated",
} as const;

function checkResults(
  { sources, results }: { sources: readonly Value[]; results: readonly Value[] },
  shape: readonly number[],
): string | false {
  const fits = (result: Value, at: number): boolean =>
    `${tileType(result).shape}` === `${shape}` && elementOf(result.type) === elementOf(sources[at].type);
  return (
    !(results.length === sources.length && results.every(fits)) &&
    `it gives a tile of ${shape.join("×")} for each source`
  );
}

/** Combines along `axis`, which stays with extent 1, in any order: the combiner must be associative and commutative. */
export const Fold = defineOp("block.fold", {
  ...declaration,
  verify: (op) => checkCombining(op) || checkResults(op, tileType(op.sources[0]).shape.with(op.axis, 1)),
});
export type FoldOp = OpOf<typeof Fold>;

/** Each element combined with all before it along `axis`, the earlier on the left. The combiner must be associative. */
export const Scan = defineOp("block.scan", {
  ...declaration,
  verify: (op) => checkCombining(op) || checkResults(op, tileType(op.sources[0]).shape),
});
export type ScanOp = OpOf<typeof Scan>;

/** Applies a combiner to each element of tiles that share a shape and a layout. */
export function combineTiles(
  builder: Builder,
  combiner: Region,
  left: readonly Value[],
  right: readonly Value[],
): Value[] {
  const { shape, layout } = tileType(left[0]);
  const tiles = new Map([...left, ...right].map((tile, at) => [combiner.arguments[at], tile]));
  const typeFor = (scalar: Value): TileType => new TileType(elementOf(scalar.type), shape, layout);
  const tileOf = (scalar: Value): Value => tiles.get(scalar) ?? builder.value(arith.Splat, { scalar }, typeFor(scalar));
  for (const op of combiner.operations.slice(0, -1)) {
    const copy = builder.clone(op, new Map(op.operands.map((operand) => [operand, tileOf(operand)])));
    if (op.operands.length > 0) copy.result.type = typeFor(op.result);
    const isConstant = op.operands.length === 0;
    tiles.set(
      op.result,
      isConstant ? builder.value(arith.Splat, { scalar: copy.result }, typeFor(op.result)) : copy.result,
    );
  }
  return combiner.terminator.operands.map(tileOf);
}
