/** Prints and assertions. */

import { refuse } from "@core/ir";
import { Assert, Print } from "@dialect/gpu-layout/block";
import { termOf } from "../values/arithmetic.ts";
import { checkPredicate, convert } from "../values/elementwise.ts";
import { commonType } from "../values/promotion.ts";
import { broadcast, commonShape, shapeOf } from "../values/shapes.ts";
import { here } from "../values/trace.ts";
import type { Operand } from "../values/traced.ts";

/** Prints a line with the grid point, the label and the values. Tiles broadcast together, and give a line an element. */
export function print(label: string, ...operands: readonly Operand[]): void {
  if (typeof label !== "string") refuse("print takes a label first", 'write T.print("sum", sum)');
  const values = operands.map(termOf).map((term) => convert(term, commonType([term])));
  const shape = commonShape(values.map(shapeOf));
  here().create(Print, { text: label, values: values.map((value) => broadcast(value, shape)) });
}

/** Makes the call an error unless every element of `condition` is true. A card's is thrown where the host next waits. */
export function assert(condition: Operand, message = "the condition is false"): void {
  if (typeof message !== "string") refuse("an assertion's message is a string", "to see a value, use T.print");
  here().create(Assert, { condition: checkPredicate(termOf(condition)), text: message });
}
