/**
 * Reading and writing the elements of any placement. The IR holds no coded type, so this is where codes are unpacked and
 * converted. An element *as stored* is its code if its type is coded, and else the element itself.
 */
import {
  arithmetic,
  bitsOf,
  type DType,
  decoded,
  encoded,
  isCoded,
  refuse,
  type Scalar,
  u8,
  Value,
  widened,
} from "@core/ir";
import { Gather } from "@dialect/gpu-layout/block";
import {
  allocateShared,
  buildWindow,
  checkWritable,
  coordinatesOf,
  fillFor,
  hasWindow,
  load,
  store,
} from "./access.ts";
import { merged, parted } from "./bits.ts";
import { conform, convert } from "./elementwise.ts";
import { bytesOf, type Placement, packed, packedAxis, shapeOfPlacement, unpacked, whole } from "./placement.ts";
import { type Literal, scalarOf, type Term } from "./promotion.ts";
import { broadcast, rearrange, type Shape } from "./shapes.ts";
import { here } from "./trace.ts";

/** As stored. */
export function converted(term: Term, dtype: DType, shape: Shape): Value {
  if (!isCoded(dtype)) return conform(term, dtype, shape);
  if (term instanceof Value) return broadcast(encoded(here(), term, dtype), shape);
  return conform(Number(bitsOf(scalarOf(term, dtype), dtype)), u8, shape);
}

/** Of a coded view, a byte that is full of the fill's code. */
function storedFill(placement: Placement, fill: Literal | undefined): Scalar | undefined {
  const [scalar, { coding }] = [fillFor(placement, fill), placement];
  if (!coding || scalar === undefined) return scalar;
  const { dtype, perByte } = coding;
  return Number(bitsOf(scalar, dtype)) * (perByte === 1 ? 1 : 255 / (2 ** dtype.bits - 1));
}

interface Coordinates {
  readonly indices: readonly Value[];
  readonly mask: Value;
  readonly flat?: true;
}

/** Single elements of a placement's base in memory, as stored. Each code comes from a byte that is read for it alone. */
export function gathered(placement: Placement, { indices, ...others }: Coordinates, fill?: Literal): Value {
  const { base, coding } = placement;
  const gather = (at: readonly Value[]): Value =>
    here()
      .value(Gather, { ...others, base, indices: at, fill: storedFill(placement, fill) })
      .named(base.name && `${base.name}_value`);
  if (!coding || coding.perByte === 1) return gather(indices);
  const { and, cast, mul, shiftRight } = arithmetic(here());
  const [{ dtype, perByte }, position] = [coding, indices[indices.length - 1]];
  const bytes = gather(indices.with(-1, shiftRight(position, Math.log2(perByte))));
  return and(shiftRight(bytes, mul(cast(and(position, perByte - 1), u8), dtype.bits)), 2 ** dtype.bits - 1);
}

export function readStored(placement: Placement, fill?: Literal): Value {
  const { coding } = placement;
  if (!coding) return load(placement, fill);
  const bytes = bytesOf(placement);
  if (bytes)
    return parted(load(bytes, storedFill(placement, fill)), coding.perByte, coding.dtype.bits, packedAxis(placement));
  const shape = shapeOfPlacement(placement);
  const codes = gathered(placement, coordinatesOf(placement, shape.length > 0 ? shape : [1]), fill);
  return shape.length > 0 ? codes : rearrange(codes, []);
}

/** Codes come as the i32 or f32 that they stand for. */
export function read(placement: Placement, fill?: Literal): Value {
  const [stored, dtype] = [readStored(placement, fill), placement.coding?.dtype];
  return dtype ? convert(decoded(here(), stored, dtype), widened(dtype)) : stored;
}

export function refuseSplitByte({ name, bits }: DType): never {
  return refuse(
    `this may write part of a byte, which holds ${8 / bits} elements of ${name}`,
    `write to a view whose last axis plainly starts and ends at a multiple of ${8 / bits}, as a tile(…) of such a shape does`,
  );
}

/** Converts and broadcasts `term` to fit. */
export function write(placement: Placement, term: Term): void {
  checkWritable(placement);
  if (placement.coding) {
    const { dtype, perByte } = placement.coding;
    const bytes = bytesOf(placement) ?? refuseSplitByte(dtype);
    const codes = converted(term, dtype, shapeOfPlacement(placement));
    store(bytes, merged(codes, perByte, dtype.bits, packedAxis(placement)));
  } else {
    store(placement, term);
  }
}

/** Its codes are packed, if its rows are whole bytes. */
export function sharedBuffer(dtype: DType, shape: Shape, source?: string): Placement {
  if (!isCoded(dtype)) return whole(allocateShared(dtype, shape, source));
  const row = (shape[shape.length - 1] * dtype.bits) / 8;
  return Number.isInteger(row)
    ? packed(allocateShared(u8, shape.with(-1, row), source), dtype)
    : unpacked(allocateShared(u8, shape, source), dtype);
}

/** The operands of a copy from memory to memory, if one will do. Codes move as the bytes that they fill. */
export function copyWindows(
  source: Placement,
  target: Placement,
  fill?: Literal,
): { source: Value; target: Value; fill: Scalar | undefined } | undefined {
  const [codes, same] = [source.coding, target.coding];
  if (codes?.dtype !== same?.dtype || codes?.perByte !== same?.perByte) return undefined;
  if (codes && codes.perByte > 1 && packedAxis(source) !== packedAxis(target)) return undefined;
  const [from, to] = [bytesOf(source), bytesOf(target)];
  if (!(from && to && hasWindow(from) && hasWindow(to))) return undefined;
  return { source: buildWindow(from), target: buildWindow(to), fill: storedFill(source, fill) };
}
