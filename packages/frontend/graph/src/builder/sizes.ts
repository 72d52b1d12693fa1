import { refuse } from "@core/ir";
import { entryPoints } from "@frontend/tracer";
import { exampleOf, isBelow, quotientOf } from "../sizes/decisions.ts";
import { minus, plus, type Size, times } from "../sizes/size.ts";
import { isSize } from "./shapes.ts";

const checked = (size: Size): Size =>
  isSize(size) ? size : refuse(`expected a whole number or a free size, not ${size}`);

/** Arithmetic on what `x.sizes` gives: whole numbers, and sizes that are free. */
export const sizes = entryPoints({
  add: (a: Size, b: Size): Size => plus(checked(a), checked(b)),
  sub: (a: Size, b: Size): Size => minus(checked(a), checked(b)),
  mul: (a: Size, b: Size): Size => times(checked(a), checked(b)),
  /** A free divisor is fixed, unless it is a factor of `a`. */
  floorDiv: (a: Size, b: Size): Size =>
    isBelow(0, checked(b)) ? quotientOf(checked(a), b) : refuse(`a size's divisor is positive, not ${exampleOf(b)}`),
});
