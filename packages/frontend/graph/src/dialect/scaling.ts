import { arith, constantOf, elementOf, isFloat, type Value } from "@core/ir";

/** x · c or x / c, of floats, as x and its factor, which is finite and not zero. */
export function asScaling({ producer: op, type }: Value): readonly [scaled: Value, factor: number] | undefined {
  if (!(op?.definition === arith.Mul || op?.definition === arith.Div) || !isFloat(elementOf(type))) return undefined;
  const number = Number(constantOf(op.operands[1]));
  if (!Number.isFinite(number) || number === 0) return undefined;
  return [op.operands[0], op.definition === arith.Mul ? number : 1 / number];
}
