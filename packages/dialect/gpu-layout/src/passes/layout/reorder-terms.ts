/**
 * A product's terms may come in any order, if both factors agree on it. With 16-bit elements, one product's result lies just as the
 * next takes its left factor. With others it does not, and each element would change lanes:
 *
 *   column            0 1 2 3 4 5 6 7
 *   a result's lane   0 0 1 1 2 2 3 3
 *   a tf32 factor's   0 1 2 3 0 1 2 3
 *
 * So the terms are taken as 0 2 4 6 1 3 5 7, which only renames the left factor's registers. A right factor in registers has to change
 * its layout anyway, and takes the new order on its way.
 */
import { Builder, type Value } from "@core/ir";
import { Dot, type DotOp, Permute, Reshape } from "../../ir/block/tiles.ts";
import { isTile, TileType, tileType } from "../../ir/block/types.ts";
import { isPowerOfTwo, log2, range } from "../../layout/extent.ts";
import type { Layout } from "../../layout/layout.ts";
import type { MmaInstruction } from "../../target/target.ts";

/** The bits of a column's number that are bits of the lane's. */
const laneBits = (layout: Layout): number[] =>
  layout.digits("lane").flatMap(({ basis: [, step] }) => (step > 0 ? [log2(step)] : []));

function comesFromProduct(tile: Value): boolean {
  const reached = new Set([tile]);
  for (const { producer } of reached)
    if (producer?.definition.elementwise) for (const operand of producer.operands) reached.add(operand);
  return [...reached].some((value) => value.definedBy(Dot));
}

/** Bit i of a new position along the axis is bit `sources[i]` of the old one. */
function withBitsMoved(builder: Builder, tile: Value, axis: number, sources: readonly number[]): Value {
  const { element, shape } = tileType(tile);
  const apart = shape.toSpliced(axis, 1, shape[axis] >> sources.length, ...sources.map(() => 2));
  const bitAxes = sources.map((bit) => axis + sources.length - bit).reverse();
  const order = range(apart.length).toSpliced(axis + 1, sources.length, ...bitAxes);
  const source = builder.value(Reshape, { source: tile }, new TileType(element, apart));
  return builder.value(Reshape, { source: builder.value(Permute, { source, order }) }, new TileType(element, shape));
}

export function reorderTerms(dot: DotOp, mma: MmaInstruction): void {
  const { a, b, positions, aScales } = dot;
  if (positions || aScales || ![a, b].every((factor) => isTile(factor) && tileType(factor).shape.every(isPowerOfTwo)))
    return;
  const [held, wanted] = [mma.accumulator(mma.n.step), mma.a].map(laneBits);
  const bits = range(log2(mma.k));
  const canMove = held.length === wanted.length && [...held, ...wanted].every((bit) => bits.includes(bit));
  if (!canMove || `${held}` === `${wanted}` || !comesFromProduct(a)) return;
  const [from, to] = [held, wanted].map((lanes) => [...lanes, ...bits.filter((bit) => !lanes.includes(bit))]);
  const sources = bits.map((bit) => from[to.indexOf(bit)]);
  const builder = Builder.before(dot);
  for (const [side, factor] of [a, b].entries())
    dot.setOperand(side, withBitsMoved(builder, factor, 1 - side, sources));
}
