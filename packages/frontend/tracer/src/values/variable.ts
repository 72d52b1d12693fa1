import { type DType, flow } from "@core/ir";
import { termOf } from "./arithmetic.ts";
import { converted, readStored } from "./elements.ts";
import { unpacked } from "./placement.ts";
import { checkDType } from "./promotion.ts";
import { checkShape, type Shape } from "./shapes.ts";
import { here } from "./trace.ts";
import { type Operand, Traced, View } from "./traced.ts";

/** A variable in registers that starts as a copy of `initial`. */
export function variable(initial: Traced): View;
/** A variable in registers. With the shape [] it is a scalar. */
export function variable(dtype: DType, shape: Shape, initial?: Operand): View;
export function variable(first: Traced | DType, shape: Shape = [], given: Operand = 0): View {
  const [dtype, initial] =
    first instanceof Traced
      ? [first.dtype, readStored(first.toPlacement())]
      : [first, converted(termOf(given), checkDType(first), checkShape(shape))];
  return new View(unpacked(here().value(flow.Variable, { initial }).named("fragment"), dtype));
}
