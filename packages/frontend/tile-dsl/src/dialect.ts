/**
 * The tile dialect: what the tile language says that the block level does not. Its programs are otherwise made of
 * block-level ops, and of `flow.variable`s, which are its fragments.
 */
import { attribute, type Dialect, defineOp, ordered, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";

const { count, listOf, oneOf, optional, scalar } = attribute;

/** Between windows of one shape, in any memory and of any element types. */
export const Copy = defineOp("tile.copy", {
  operands: { source: "one", target: "one" },
  attributes: { fill: optional(scalar) },
  verify: ({ source, target }) =>
    `${block.windowType(source).shape}` !== `${block.windowType(target).shape}` && "its windows have one shape",
  effects: ({ source, target }) => [block.reads(source), block.writes(target)],
});

function productType(a: Value, b: Value): block.TileType {
  const [left, right] = [block.matrixType(a), block.matrixType(b)];
  return new block.TileType(block.accumulatorFor(left.element), [left.shape[0], right.shape[1]]);
}

/** a · b + addend. Each factor is a tile, or a window of any memory. */
export const Gemm = defineOp("tile.gemm", {
  operands: { a: "one", b: "one", addend: "optional" },
  attributes: { split: optional(oneOf("rows", "columns")), precision: optional(oneOf("tf32")) },
  results: ({ a, b }) => [productType(a, b)],
  verify({ a, b, addend }) {
    const [left, right] = [block.matrixType(a), block.matrixType(b)];
    const fits = left.shape.length === 2 && right.shape.length === 2 && left.shape[1] === right.shape[0];
    return (
      (!fits && `${left.shape.join("×")} cannot be multiplied by ${right.shape.join("×")}`) ||
      (left.element !== right.element && "its factors have one element type") ||
      (addend && !productType(a, b).equals(block.tileType(addend)) && "its addend has the type of its result")
    );
  },
  effects: ({ a, b }) => block.operandReads([a, b]),
});

/** A loop whose iterations all run at once, op by op: its variables are the `block.iota`s that open its body. */
export const Parallel = defineOp("tile.parallel", {
  attributes: { extents: listOf(count) },
  regions: ["body"],
  verify: ({ body }) =>
    (body.arguments.length > 0 || body.last?.definition.terminator) && "its body takes and yields nothing",
  effects: ordered,
});

export const tileDialect: Dialect = { ops: [Copy, Gemm, Parallel] };
