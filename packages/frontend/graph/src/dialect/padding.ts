import { arithmetic, type Builder, type Value, widened } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { pinned } from "../sizes/decisions.ts";
import { ceilDiv, isNumber, minus, plus, type Size, times } from "../sizes/size.ts";
import { Concat, type ReduceOp } from "./ops.ts";
import { ArrayType, arrayType } from "./types.ts";
import { reshaped } from "./views.ts";

/** With zeros at the end of its last axis, up to a multiple of so many bits. */
export function paddedTo(bits: number, builder: Builder, source: Value): Value {
  const { element, shape } = arrayType(source);
  const axis = shape.length - 1;
  const missing = -pinned(shape[axis]) & (bits / element.bits - 1);
  const zeros = arithmetic(builder).number(0, new ArrayType(element, shape.with(axis, missing)));
  return builder.value(Concat, { sources: [source, zeros], axis });
}

/** What a reduction reads, widened, as rows of `length` that its identity fills to a whole number of pieces. */
export function inWholePieces(
  builder: Builder,
  { source, kind }: Pick<ReduceOp, "source" | "kind">,
  [rows, length]: readonly [Size, Size],
  piece: number,
): { readonly whole: Value; readonly pieces: Size } {
  const { cast, number } = arithmetic(builder);
  const wide = widened(arrayType(source).element);
  // A free extent is never 0, so a free length always gets some filling.
  const pieces = ceilDiv(isNumber(length) ? length : plus(length, 1), piece);
  const filling = number(
    block.identityOf(kind, wide),
    new ArrayType(wide, [rows, minus(times(pieces, piece), length)]),
  );
  const sources = [reshaped(builder, cast(source, wide), [rows, length]), filling];
  return { whole: builder.value(Concat, { sources, axis: 1 }), pieces };
}
