/** Where each primitive reads its operands, to give its element at one position. Fusion and lowering both ask this. */
import { arith, elementOf, i8, i32, isFloat, type Operation, u8, type Value } from "@core/ir";
import { Concat, type ConcatOp, Extent, Gather, Iota, Keep, Reduce, View } from "../dialect/ops.ts";
import { Position, ravel } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { mapOf, throughMap } from "../dialect/views.ts";
import { provesAtMost, provesBelow } from "../sizes/bounds.ts";
import { stridesOf } from "../sizes/shape.ts";
import { plus, productOf, type Size } from "../sizes/size.ts";

export const isWidening = (op: Operation | undefined): boolean =>
  op?.is(arith.Cast) === true && op.to.bits > elementOf(op.source.type).bits;

/** The steps from bytes to the numbers that they stand for, in their order. Any may be left out. */
const dequantising: readonly unknown[] = [arith.Sub, arith.Mul, arith.Add];

/** Such a step, by a zero point, a scale or an offset that is repeated. The bytes are less to store. */
function dequantises(op: Operation | undefined): boolean {
  const step = dequantising.indexOf(op?.definition);
  if (!op || step < 0) return false;
  const [{ producer: before }, parameter] = op.operands;
  const isOfBytes = before?.is(arith.Cast)
    ? isWidening(before) && [i8, u8].some((type) => type === elementOf(before.source.type))
    : dequantising.indexOf(before?.definition) < step && dequantises(before);
  return (
    isOfBytes &&
    (parameter.definedBy(arith.Splat) !== undefined || parameter.definedBy(View)?.strides.includes(0) === true)
  );
}

/** Whether each element is its own position, which a kernel knows without a load. */
export const counts = (op: Operation): boolean =>
  op.is(Iota) || (op.is(arith.Cast) && op.to === i32 && op.source.definedBy(Iota) !== undefined);

/** The ops that cost nothing, and so are repeated in each group that reads them. */
export const isFree = (op: Operation): boolean =>
  op.is(View) || op.is(arith.Splat) || counts(op) || op.is(Keep) || op.is(Extent) || isWidening(op) || dequantises(op);

export function beforeWidening(value: Value): Value {
  const cast = value.definedBy(arith.Cast);
  return cast && isFree(cast) && isFloat(elementOf(cast.source.type)) ? cast.source : value;
}

/** Of a value that is decoded from kept weights, how many codes share a byte. Undefined for any other. */
export function codesInByte(value: Value): number | undefined {
  const op = value.producer;
  if (op?.is(Keep)) return 1;
  const behind =
    op && (op.is(View) || op.is(Concat) || op.definition.elementwise) ? codesInByte(op.operands[0]) : undefined;
  return behind && op?.is(Concat) ? op.sources.length : behind;
}

/** A row's codes are taken in that many planes, unless some byte holds codes of two rows. */
export const planesOf = (length: number, codes: number): number => (length % codes === 0 ? codes : 1);

export type Read = readonly [operand: Value, position: Position];

export interface Segment {
  readonly source: Value;
  /** The coordinate on the concat's axis, counted from this segment's start. */
  readonly along: Position;
  readonly extent: Size;
  readonly position: Position;
}

/** The segments in which a position may lie. */
export function segmentsAt({ sources, axis, result }: ConcatOp, position: Position): Segment[] {
  const { shape } = arrayType(result);
  const inner = productOf(shape.slice(axis + 1));
  const [outer, coordinate, within] = position.unravel([productOf(shape.slice(0, axis)), shape[axis], inner]);
  let start: Size = 0;
  return sources.flatMap((source) => {
    const extent = arrayType(source).shape[axis];
    const along = coordinate.minus(start);
    start = plus(start, extent);
    if (extent === 0 || provesBelow(along.greatest, 0) || provesAtMost(extent, along.least)) return [];
    return {
      source,
      along,
      extent,
      position: ravel([outer, along.assumedBelow(extent), within], stridesOf([1, extent, inner])),
    };
  });
}

/** The name of the variable that stands for what a list of rows holds at a position. */
export const rowName = (rows: Value, position: Position): string => `row${rows.id}${position.key}`;

export function gatherReads(
  { table, rows }: { table: Value; rows: Value },
  position: Position,
): [rows: Read, table: Read] {
  const [height, width] = arrayType(table).shape;
  const which = position.div(width);
  const row = Position.variable(rowName(rows, which), height);
  return [
    [rows, which],
    [table, row.times(width).plus(position.mod(width))],
  ];
}

export const rowLength = (op: { source: Value }): Size => arrayType(op.source).shape.at(-1) ?? 1;

/** A reduction reads along the variable `column`. An op that reads whole buffers, such as a product, is not asked. */
export function readsOf(op: Operation, position: Position): Read[] {
  if (op.is(View)) return [[op.source, throughMap(mapOf(op), position)]];
  if (op.is(Concat)) return segmentsAt(op, position).map((segment) => [segment.source, segment.position]);
  if (op.is(Gather)) return gatherReads(op, position);
  if (op.is(Reduce))
    return [[op.source, position.times(rowLength(op)).plus(Position.variable("column", rowLength(op)))]];
  return op.is(arith.Splat) ? [] : op.operands.map((operand) => [operand, position]);
}
